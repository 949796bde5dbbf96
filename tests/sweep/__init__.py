"""A sweep over tiny random models of every text architecture in transformers."""
