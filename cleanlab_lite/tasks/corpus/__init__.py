"""Unlabeled images, from which `ilfb filter` removes the junk."""
