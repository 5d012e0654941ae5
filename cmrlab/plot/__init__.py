"""Figures. Each function draws on the axes `ax`, or on new ones, and returns them."""

from cmrlab.plot.convergence import convergence
from cmrlab.plot.fit import coefficients, validation_curve
from cmrlab.plot.path import path
from cmrlab.plot.profile import performance_profile
from cmrlab.plot.smoothing import (
    error_split,
    smoothed_norm,
    smoothing_bias,
    smoothing_error,
    smoothing_iterations,
)

__all__ = [
    "coefficients",
    "convergence",
    "error_split",
    "path",
    "performance_profile",
    "smoothed_norm",
    "smoothing_bias",
    "smoothing_error",
    "smoothing_iterations",
    "validation_curve",
]
