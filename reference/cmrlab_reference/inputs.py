"""Turn what the caller gave into floats, or say what is wrong with it."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.floating[Any]]


def checked(
    X: ArrayLike, Y: ArrayLike, lam: float, p: float
) -> tuple[Matrix, Matrix, float, float]:
    """Copies of X (n, d) and Y (n, m) in double precision, lam > 0 and p ≥ 1."""
    X, Y = _finite_array("X", X), _finite_array("Y", Y)
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, got shape {X.shape}.")
    if Y.ndim not in (1, 2):
        raise ValueError(f"Y must be 1-D or 2-D, got shape {Y.shape}.")
    if len(X) != len(Y):
        raise ValueError(f"X and Y need one row per sample, but X is {X.shape} and Y is {Y.shape}.")
    return X, Y.reshape(len(Y), -1), positive("lam", lam), exponent(p)


def positive(name: str, value: float) -> float:
    if not 0 < (value := _real(name, value)) < np.inf:
        raise ValueError(f"{name} must be positive and finite, got {value}.")
    return value


def exponent(p: float) -> float:
    if not (p := _real("p", p)) >= 1:
        raise ValueError(f"p must be at least 1 (infinity is allowed), got {p}.")
    return p


def _real(name: str, value: object) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:  # how an .npz stores a number
        value = value.item()
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a real number, got {value!r}.")
    return float(value)


def _finite_array(name: str, value: ArrayLike) -> Matrix:
    try:
        # A complex array would lose its imaginary part in a cast to float, so look first.
        array = np.asarray(value).astype(complex)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a dense array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if array.imag.any():
        raise TypeError(f"{name} must be real, but has complex entries.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    return array.real.copy()
