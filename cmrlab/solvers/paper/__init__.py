"""ADMM and smoothed APG as the paper's appendix has them, and two baselines."""
