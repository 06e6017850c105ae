"""Images: their sources, decoding, the cache, and duplicates. Imports no torch."""
