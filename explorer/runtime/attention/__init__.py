"""Attention: recorded as the model runs, then computed a few rows at a time."""
