"""ilfb review: the review page, served to whoever has its token."""
