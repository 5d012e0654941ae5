"""Notebook 7: ADMM, which needs no smoothing."""
