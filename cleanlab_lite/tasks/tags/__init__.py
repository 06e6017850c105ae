"""Multi-label classification: each image has a list of tags."""
