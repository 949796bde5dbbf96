"""A view reads the scene, names the questions that it needs answered, and draws the answers."""
