"""The maths of sample selection, for any model that has a loss. Imports no torch."""
