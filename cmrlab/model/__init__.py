"""The problem and its certificate.

To follow a solve, read problem.py, terms/term.py, duality.py, points.py and certificate.py. The
error analysis that makes the bounds hold in floating point is apart, in rounding.py.
"""
