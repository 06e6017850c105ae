"""The user's own features and probabilities."""
