"""What a model's head gives: ranked candidates, and each token's loss."""
