"""Semantic segmentation: each row is an image with its mask."""
