"""The mathematics for images that have no labels: junk, coverage and words."""
