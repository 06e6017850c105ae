"""Robust scikit-learn estimators, and the search that they share."""
