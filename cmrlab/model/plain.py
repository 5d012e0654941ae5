"""Weights and free columns are only a change of X, if the loss sees just the residuals' lengths.

With C_j· = w_j·B_j·, the penalty has no weights, and column j of X is divided by w_j. The free rows
are the least-squares fit of what the others leave, so the span of X₀ can be taken out of X and Y.
For an intercept, that is centring. Both problems have the same dual points.
"""

import numpy as np

from cmrlab.model.design import DenseDesign, Design
from cmrlab.model.free import Free
from cmrlab.model.inputs import EPS, Array
from cmrlab.model.model import Model
from cmrlab.model.norms import column_norms


class Plain:
    """The changed X, which is a dense copy, with its model."""

    def __init__(self, design: Design, model: Model, free: Free | None, free_rows: Array) -> None:
        """`free_rows` is the least-squares fit of Y itself."""
        self._given, self._free_rows, rows = model, free_rows, model.penalised
        self._w = (model.penalty.row_weights * np.ones(model.d))[rows, None]
        X = design.columns(rows).dense()
        self._overlap: Array = np.zeros((0, len(rows)))  # what X₀ fits of each other column
        if free is not None:
            X, self._overlap = free.project(X), free.fit(X)
            X *= column_norms(X) > len(X) * EPS * design.stored_norms[rows]  # any less is rounding
        X = X / self._w.T
        self.design = DenseDesign(X, column_norms(X))
        self.model = Model(model.loss, model.penalty.unweighted, rows[:0], None, len(rows))

    def forward(self, B: Array) -> Array:
        return self._w * B[self._given.penalised]

    def back(self, C: Array) -> Array:
        B = np.empty((self._given.d, C.shape[1]))
        B[self._given.penalised] = B_1 = C / self._w
        B[self._given.free] = self._free_rows - self._overlap @ B_1
        return B
