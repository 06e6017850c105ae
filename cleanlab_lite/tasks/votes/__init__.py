"""Classification with several annotators for each image."""
