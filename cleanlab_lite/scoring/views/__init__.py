"""The views of the images from which classes are scored."""
