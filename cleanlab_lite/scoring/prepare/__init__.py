"""Prepare a set for fitting."""
