"""The steps of `export`: where it may write, how it appears there, and its list of changes."""
