"""What each question returns: the same values in Python, between processes and in JSON."""
