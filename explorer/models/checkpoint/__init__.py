"""Find a model, download its files and read them, without torch."""
