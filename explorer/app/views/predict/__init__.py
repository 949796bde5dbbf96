"""The Predict view and its pages."""
