"""Real data to try things on."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

from cmrlab.model import inputs
from cmrlab.model.inputs import Array


def digits(n: int = 200) -> tuple[Array, Array]:
    """The upper halves X and lower halves Y of the first n handwritten digits, 32 pixels each.

    Y is centred. X is centred, with columns of norm √n or, where a pixel never varies, zero.
    The images are Alpaydin and Kaynak's (UCI, 1998), as scikit-learn ships them.
    """
    images = load_digits().data
    if inputs.as_count("n", n, least=2) > len(images):
        raise ValueError(f"n must be at most {len(images)}, the number of images; got {n}.")
    X, Y = np.hsplit(images[:n], 2)
    return scale(X), Y - Y.mean(axis=0)
