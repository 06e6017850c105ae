"""Find the bad samples in an image data set, and train well despite them."""
