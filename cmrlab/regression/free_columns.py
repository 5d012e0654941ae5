"""The columns that the penalty does not see, as far as rounding lets them be told apart.

A column is left out only if it is a combination of earlier ones to within the rounding of its
entries, like a category's last level. One that is merely near to that, like the cube of a year
beside its square, still changes the fit. Solvers get what the earlier columns leave of it, which
has the same span and a small condition number.
"""

from typing import NamedTuple

import numpy as np

from cmrlab.model.free import MAX_CONDITION
from cmrlab.model.inputs import Array, Indices, Mask
from cmrlab.model.norms import column_norms
from cmrlab.regression.sample import patterns

NEARLY_DEPENDENT = 1e3  # a column is replaced if orthogonalising divides its norm by this


class Orthonormal(NamedTuple):
    """Q = A·T has orthonormal columns, one for each column of A that is kept."""

    kept: Indices
    Q: Array
    T: Array  # with a row of zeros for each column that is left out


def orthonormal(A: Array, errors: Array) -> Orthonormal:
    """Gram–Schmidt with reorthogonalisation (Björck, 1994), given each column's rounding error."""
    count = A.shape[1]
    Q, T = np.zeros(A.shape, order="F"), np.zeros((count, count))
    for j in range(count):
        left, combination = A[:, j], np.eye(1, count, j)[0]
        for _ in range(2):
            along = left @ Q[:, :j]
            left, combination = left - Q[:, :j] @ along, combination - T[:, :j] @ along
        if (size := np.linalg.norm(left)) > abs(combination) @ errors:
            Q[:, j], T[:, j] = left / size, combination / size
    kept = np.flatnonzero(T.diagonal())
    return Orthonormal(kept, Q[:, kept], T[:, kept])


class FreeColumns:
    """The free columns A, with a well-conditioned `basis` of their span for solvers to use.

    `rounding` bounds the error of each entry of A. A response does without any column that adds
    nothing on its own observed rows, such as that of a batch in which it was never measured.
    """

    def __init__(self, A: Array, rounding: Array, observed: Mask) -> None:
        errors, norms = column_norms(rounding), column_norms(A)
        self.kept, self.Q, self.T = orthonormal(A, errors)
        is_replaced = norms @ abs(self.T) > NEARLY_DEPENDENT
        self.basis = np.where(is_replaced, self.Q * norms[self.kept], A[:, self.kept])
        relative_errors = errors @ abs(self.T)
        self._tolerance = min(relative_errors.max(initial=0), 1 / MAX_CONDITION)

        # For each pattern of rows: its responses, and the map from the basis to the columns of A.
        self._maps: list[tuple[Indices, Array]] = []
        self.ranks = np.zeros(observed.shape[1], int)  # the rank of A on each response's rows
        for rows, responses in patterns(observed):
            kept, Q, T = self.kept, self.Q, self.T
            if len(rows) < len(A):
                kept, Q, T = orthonormal(A[rows], column_norms(rounding[rows]))
            self._maps.append((responses, T @ (Q.T @ self.basis[rows])))
            self.ranks[responses] = len(kept)

    def spanning(self, part: Array) -> Indices:
        """The columns that span `part`, which holds some rows of the basis."""
        return orthonormal(part, self._tolerance * column_norms(part)).kept

    def coefficients(self, C: Array) -> Array:
        """The coefficients of A that give the same fit as the basis with C, or a stack of C."""
        B = np.zeros((*C.shape[:-2], len(self.T), C.shape[-1]))
        for responses, to_columns in self._maps:
            B[..., responses] = to_columns @ C[..., responses]
        return B
