"""What a model's head gives: predictions, scores, generation and the lens."""
