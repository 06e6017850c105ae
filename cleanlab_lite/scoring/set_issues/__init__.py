"""Look for faults of the whole set, and doubt the suspects that those explain."""
