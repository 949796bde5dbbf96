"""Runs a model: batches, edits, what a pass records, its attention and its outputs."""
