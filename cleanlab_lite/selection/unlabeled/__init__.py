"""Selection for images that have no labels: a density, a mixture over its scores, and clusters."""
