"""Measure a set's true error rate from a small sample that a reviewer has judged."""
