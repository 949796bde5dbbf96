"""Pictures of what a head gives."""
