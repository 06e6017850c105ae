"""COCO: JSON files that list images, categories, and annotations with a `bbox` or a polygon."""
