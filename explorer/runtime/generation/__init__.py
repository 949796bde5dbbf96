"""Generation. transformers runs its own loop, and we record each step and draw its token."""
