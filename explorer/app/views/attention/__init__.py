"""The Attention view and its pages."""
