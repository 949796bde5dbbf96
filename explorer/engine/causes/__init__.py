"""Which parts of a model make its answer what it is."""
