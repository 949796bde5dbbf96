"""A picture or a record as the content of a file."""
