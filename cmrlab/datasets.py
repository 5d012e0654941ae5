"""Data to try things on: real images, and the paper's simulation."""

import math

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.inputs import Array


def digits(n: int = 200) -> tuple[Array, Array]:
    """The upper halves X and lower halves Y of the first n handwritten digits, 32 pixels each.

    Y is centred. X is centred, with columns of norm √n or, where a pixel never varies, zero.
    The images are Alpaydin and Kaynak's (UCI, 1998), as scikit-learn ships them.
    """
    from sklearn.datasets import load_digits
    from sklearn.preprocessing import scale

    images = load_digits().data
    if inputs.as_count("n", n, least=2) > len(images):
        raise ValueError(f"n must be at most {len(images)}, the number of images; got {n}.")
    X, Y = np.hsplit(images[:n], 2)
    return scale(X), Y - Y.mean(axis=0)


def simulated(
    n: int = 200,
    d: int = 800,
    m: int = 13,
    sigma: Array | float | None = None,
    seed: int | np.random.Generator = 0,
) -> tuple[Array, Array]:
    """X and Y = X·true_coefficients(d, m) + noise, as in the paper's simulation.

    The rows of X are Gaussian, with variances 1 and all correlations 1/2. `sigma` holds each
    response's noise level; by default these fall geometrically from 1 to 2^(−3/2).
    """
    B, rng = true_coefficients(d, m), np.random.default_rng(seed)
    X = rng.standard_normal((inputs.as_count("n", n, least=1), d))
    X += rng.standard_normal((n, 1))
    X *= math.sqrt(1 / 2)
    if sigma is None:
        sigma = np.geomspace(1, 2**-1.5, m)
    return X, X[:, :4] @ B[:4] + sigma * rng.standard_normal((n, m))


def true_coefficients(d: int = 800, m: int = 13) -> Array:
    """B⁰ of the simulation: rows 0, 1 and 3 are 3, 2 and 1.5 for every response."""
    B = np.zeros((inputs.as_count("d", d, least=4), inputs.as_count("m", m, least=1)))
    B[[0, 1, 3]] = np.array([[3], [2], [1.5]])
    return B


def lambda_0(d: int = 800, m: int = 13) -> float:
    """√(log d) + √m: the scale of lam that the theory suggests for p = 2 and columns of norm √n."""
    return math.sqrt(math.log(d)) + math.sqrt(m)
