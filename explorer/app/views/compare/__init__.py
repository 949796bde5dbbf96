"""The Compare view and its pages."""
