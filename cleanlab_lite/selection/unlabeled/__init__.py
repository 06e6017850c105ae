"""The mathematics for images that have no labels: junk, coverage, words, and first labels."""
