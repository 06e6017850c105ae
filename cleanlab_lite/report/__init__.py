"""What a run found, and the files made from it. Imports no torch."""
