"""Score labels: views of the images, folds, fitting and feedback."""
