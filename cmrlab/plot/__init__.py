"""Figures. Each function draws on the axes `ax`, or on new ones, and returns them."""

from cmrlab.plot.convergence import convergence

__all__ = ["convergence"]
