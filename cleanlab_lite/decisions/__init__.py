"""A reviewer's decisions: the files that hold them, and the rows that they apply to."""
