"""The product and the SVD, in the forms that NumPy does quickly and reliably."""

import numpy as np

from cmrlab.model.inputs import Array


def product(A: Array, B: Array) -> Array:
    """AB, laid out by columns. NumPy is slow on short rows, and on arrays of mixed layout."""
    return (B.T @ A.T).T


def svd(A: Array) -> tuple[Array, Array, Array]:
    """The thin SVD. NumPy's quick method fails on rare matrices, which QR iteration can take."""
    try:
        return np.linalg.svd(A, full_matrices=False)
    except np.linalg.LinAlgError:
        import scipy.linalg  # slow to import

        return scipy.linalg.svd(A, full_matrices=False, lapack_driver="gesvd")
