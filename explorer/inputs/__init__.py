"""Text to tokens, step by step, without torch."""
