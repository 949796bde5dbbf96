"""Load a model, watch it run and answer questions about the run. The only package that imports torch."""
