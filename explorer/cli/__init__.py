"""The `explorer` command: arguments to questions to printed records."""
