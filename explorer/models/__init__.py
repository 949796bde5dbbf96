"""Finds, downloads, loads and places a model."""
