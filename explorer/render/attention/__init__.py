"""The pictures of attention."""
