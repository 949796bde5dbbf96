"""Times the product against the tools that people use today. Run with `make bench`."""
