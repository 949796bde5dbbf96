"""Where a model lives, and how much room there is."""
