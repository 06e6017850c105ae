"""Detection sets: their annotations, and each box as a picture of its own."""
