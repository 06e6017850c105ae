"""Boxes in a table: a row for each box, or a list of them for each image."""
