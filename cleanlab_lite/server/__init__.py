"""ilfb review: the review page, served on loopback."""
