"""The Python API: one typed method for each question."""
