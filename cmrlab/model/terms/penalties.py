"""The penalties that are sums over rows, or over groups of rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.inputs import EPS, Array, Indices
from cmrlab.model.labels import Labels, is_numbering, order, row_labels
from cmrlab.model.norms import conjugate, divide, row_norms, without_overflow
from cmrlab.model.prox import prox_penalty
from cmrlab.model.terms.built_in import BuiltIn, as_setting, as_settings
from cmrlab.model.terms.term import MAX_NEWTON_STEPS, OVERSHOOT, Norm


class _OverRows(BuiltIn):
    separable = True


class _NormOverRows(_OverRows, Norm):
    def gauge(self, W: Array) -> float:
        return float(self.strengths(W).max(initial=0))


@dataclass(frozen=True, eq=False, repr=False)
class Rows(_NormOverRows):
    """Σ_j w_j‖B_j·‖_p, the penalty of CMR. It keeps or drops a feature for all responses at once.

    weights      w_j > 0, one for each column of X
    nonnegative  adds the constraint B ≥ 0
    """

    p: float = 2.0
    weights: Any = None
    nonnegative: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.nonnegative, bool | np.bool_):
            raise TypeError(f"nonnegative must be True or False, got {self.nonnegative!r}.")
        self._set(_index=row_labels(self.weights))
        weights = None if self.weights is None else _as_weights(self.weights)
        self._set(p=inputs.as_exponent(self.p), weights=weights, nonnegative=bool(self.nonnegative))
        self._set(plain_rows=weights is None and not self.nonnegative)

    @property
    def unweighted(self) -> "Rows":
        return self if self.weights is None else replace(self, weights=None)

    @property
    def row_weights(self) -> float | Array:
        return 1.0 if self.weights is None else self.weights

    def _allowed(self, A: Array) -> Array:
        return np.maximum(A, 0) if self.nonnegative else A

    def value(self, A: Array) -> float:
        if self.nonnegative and A.min(initial=0) < 0:
            return math.inf
        w = self.row_weights
        return without_overflow(lambda A: float((w * row_norms(A, self.p)).sum()), A)

    def prox(self, A: Array, t: float) -> Array:
        return prox_penalty(self._allowed(A), t * self.row_weights, self.p)

    def strengths(self, W: Array) -> Array:
        return without_overflow(row_norms, self._allowed(W), conjugate(self.p)) / self.row_weights

    def sensitivity(self, sizes: Array, m: int) -> Array:
        return sizes * (m ** (1 / conjugate(self.p)) / self.row_weights)

    def restricted(self, rows: Indices) -> "Rows":
        return self if self.weights is None else replace(self, weights=self.weights[rows])

    def require_shape(self, d: int, m: int) -> None:
        if self.weights is not None:
            _require_features("weights", self.weights, d)


@dataclass(frozen=True, eq=False, repr=False)
class Groups(_NormOverRows):
    """Σ_G w_G‖B_G‖_F. It keeps or drops a whole group of features.

    labels   a number or a name for each column of X; equal labels make a group
    weights  w_G > 0: one for each column of X, equal within a group; or one number; or a dict or
             a Series by label; or one for each group, in the order of the sorted labels. By
             default w_G is the square root of the number of its rows that are not free.
    """

    labels: Any
    weights: Any = None
    _group: Indices = field(init=False)  # these three have an entry for each row
    _size: Indices = field(init=False)
    _w: Array = field(init=False)

    def __post_init__(self) -> None:
        labels, index = _as_labels(self.labels), row_labels(self.labels)
        names, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        weights = self.weights
        if weights is not None:
            weights = _weight_by_row(_by_label_or_in_step(weights, names, index), names, group)
        self._set(_index=index)
        self._set(labels=labels, weights=weights, relative_error=EPS * sizes.max())
        self._set(_group=group, _size=sizes[group])
        self._set(_w=np.sqrt(self._size) if weights is None else weights)

    def _norms(self, A: Array) -> Array:
        """For each row, the norm of its group."""
        return np.sqrt(np.bincount(self._group, np.einsum("jk,jk->j", A, A)))[self._group]

    def value(self, A: Array) -> float:
        return float((without_overflow(self._norms, A) * (self._w / self._size)).sum())

    def prox(self, A: Array, t: float) -> Array:
        norms = self._norms(A)
        return A * divide(np.maximum(norms - t * self._w, 0), norms)[:, None]

    def strengths(self, W: Array) -> Array:
        return without_overflow(self._norms, W) / self._w

    def restricted(self, rows: Indices) -> "Groups":
        return Groups(self._group[rows], None if self.weights is None else self.weights[rows])

    def whole_blocks(self, rows: Indices) -> Indices:
        return np.flatnonzero(np.isin(self._group, self._group[rows]))

    def require_shape(self, d: int, m: int) -> None:
        _require_features("labels", self.labels, d)


@dataclass(frozen=True, eq=False, repr=False)
class SparseGroup(_NormOverRows):
    """a·Σ_j ‖B_j·‖₂ + (1 − a)·Σ |B_jk|, for 0 ≤ a ≤ 1. It drops rows, and entries within rows."""

    a: float

    def __post_init__(self) -> None:
        if not 0 <= (a := inputs.as_number("a", self.a)) <= 1:
            raise ValueError(f"a must be between 0 and 1, got {self.a}.")
        self._set(a=a)

    def _row_values(self, A: Array) -> Array:
        return self.a * row_norms(A, 2) + (1 - self.a) * row_norms(A, 1)

    def value(self, A: Array) -> float:
        return float(without_overflow(self._row_values, A).sum())

    def prox(self, A: Array, t: float | Array) -> Array:
        return prox_penalty(prox_penalty(A, (1 - self.a) * t, 1), self.a * t, 2)  # in this order

    def strengths(self, W: Array) -> Array:
        """`Norm.gauge`'s climb, for all rows at once."""
        unit = row_norms(W, math.inf)
        t, Z = np.zeros(len(W)), (W := divide(W, unit[:, None]))
        for _ in range(MAX_NEWTON_STEPS):
            step = divide(np.einsum("jk,jk->j", Z, Z), self._row_values(Z))
            if not step.any():
                return unit * t
            t = np.where(step > 0, (t + step) * OVERSHOOT, t)
            Z = self.prox(W, t)
        return np.full(len(W), math.inf)


@dataclass(frozen=True, eq=False, repr=False)
class ElasticNet(_OverRows):
    """Σ_j ‖B_j·‖_p + (ridge/2)‖B‖²_F. The ridge makes B unique, and shares it among twins."""

    ridge: float
    p: float = 2.0
    _rows: Rows = field(init=False)

    def __post_init__(self) -> None:
        rows = Rows(self.p)
        self._set(ridge=as_setting("ridge", self.ridge), p=rows.p, _rows=rows)

    def value(self, A: Array) -> float:
        return self._rows.value(A) + self.ridge / 2 * float((row_norms(A, 2) ** 2).sum())

    def prox(self, A: Array, t: float) -> Array:
        return self._rows.prox(A, t) / (1 + t * self.ridge)

    def gauge(self, W: Array) -> float:
        return 0.0

    def conjugate(self, W: Array) -> float:
        """The squared distance from W to the dual ball of the rows' norm, over twice the ridge."""
        return float((row_norms(self._rows.prox(W, 1.0), 2) ** 2).sum()) / (2 * self.ridge)

    def strengths(self, W: Array) -> Array:
        return self._rows.strengths(W)

    def sensitivity(self, sizes: Array, m: int) -> Array:
        return self._rows.sensitivity(sizes, m)


def _as_weights(weights: Any) -> Array:
    if np.ndim(weights) == 1 and 0 in list(weights):
        raise ValueError("weights must be positive. To leave a column unpenalised, put it in free.")
    return as_settings("weights", weights)


def _as_labels(given: Any) -> Any:
    if isinstance(given, list | tuple) and any(np.ndim(entry) for entry in given):
        raise ValueError(
            "labels needs one label for each column of X, not a list of columns for each group. "
            "For the groups [0, 1, 2] and [3, 4], write Groups([0, 0, 0, 1, 1])."
        )
    if np.ndim(given) != 1 or not len(given):
        raise ValueError(f"labels must be a list, but its shape is {np.shape(given)}.")
    labels = np.asarray(given)
    if labels.dtype == object:  # as pandas holds names
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biufU" or "nan" in labels.astype(str):
        raise ValueError("labels must be numbers or names, and none may be missing.")
    return inputs.read_only(labels.copy())


def _by_label_or_in_step(weights: Any, names: Any, features: Labels | None) -> Any:
    """A Series of weights as a dict by the groups' names, or else in the order of the features."""
    if (index := row_labels(weights)) is None:
        return weights
    known = _also_by_text(weights)
    if len(set(index)) == len(index) and all(x in known or str(x) in known for x in names.tolist()):
        return known
    if features is not None and len(features) == len(index):
        places = order("weights", index, features, "features")
        return weights if places is None else weights.iloc[places]
    if is_numbering(index):
        return weights
    raise ValueError(
        f"A Series of weights must be labelled by the groups, such as {names[0].item()!r}, or as "
        f"the Series of labels is, but its labels begin {list(index[:3])}. To go by position, "
        "pass weights.to_numpy()."
    )


def _also_by_text(weights: Any) -> dict[Any, Any]:
    return {str(key): value for key, value in weights.items()} | dict(weights.items())


def _weight_by_row(weights: Any, names: Any, group: Indices) -> Array:
    if isinstance(weights, Mapping):
        known = _also_by_text(weights)
        found = [known.get(name, known.get(str(name))) for name in names.tolist()]
        if None in found:
            raise ValueError(
                f"weights has no entry for the label {names[found.index(None)].item()!r}."
            )
        weights = np.array(found)[group]
    w = _as_weights([weights] * len(group) if np.ndim(weights) == 0 else weights)
    if len(w) not in (len(group), len(names)):
        raise ValueError(
            f"weights needs {len(group)} entries, one per label, or {len(names)}, one per group, "
            f"but it has {len(w)}."
        )
    if len(w) != len(group):
        return inputs.read_only(w[group])
    by_group = np.empty(len(names))
    by_group[group] = w
    if len(unequal := np.flatnonzero(by_group[group] != w)):
        label = names[group[unequal[0]]].item()
        raise ValueError(f"weights must be equal within a group, but those of {label!r} differ.")
    return w


def _require_features(name: str, values: Array, d: int) -> None:
    if len(values) != d:
        raise ValueError(
            f"{name} needs {d} entries, one per column of X, free ones included, "
            f"but it has {len(values)}."
        )
