"""Pictures of two models side by side."""
