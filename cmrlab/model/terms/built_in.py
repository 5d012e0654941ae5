"""What the built-in terms have in common: they are their settings, and nothing can change them."""

import dataclasses
from typing import Any, Self

import numpy as np

from cmrlab.model import inputs, labels
from cmrlab.model.inputs import Array
from cmrlab.model.labels import Axis, Labels, Names
from cmrlab.model.terms.term import Term


class BuiltIn(inputs.ReadOnlyArrays, Term):
    """A frozen dataclass. Solvers, the reference and saved certificates know it by its name."""

    built_in = True
    relative_error = 0.0
    _axis: Axis = "features"  # of the data, along which its lists of settings run
    _index: Labels | None = None  # the labels of those lists, if they came as a Series

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("cmrlab."):
            raise TypeError(
                "A built-in term cannot be subclassed: the formulas that you did not replace would "
                "prove the wrong problem. Subclass cmrlab.Norm or cmrlab.Term."
            )

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that make this term again."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields if field.init}

    def aligned(self, names: Names) -> Self:
        """The same term, with settings that came with labels in the order of the data's."""
        if self._index is None:
            return self
        lists = {name: x for name, x in self.settings.items() if isinstance(x, np.ndarray)}
        places = labels.order(
            " and ".join(lists), self._index, getattr(names, self._axis), self._axis
        )
        moved = {name: x if places is None else x[places] for name, x in lists.items()}
        return type(self)(**self.settings | moved)

    def _set(self, **settings: Any) -> None:
        for name, value in settings.items():
            object.__setattr__(self, name, value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BuiltIn) or type(self) is not type(other):
            return False
        if self._index != other._index:
            return False
        return all(np.array_equal(x, other.settings[name]) for name, x in self.settings.items())

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        shown = [
            f"{name}={_text(value)}"
            for name, value in self.settings.items()
            if value is not None and value is not False
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def as_setting(name: str, value: object) -> float:
    """A positive number in the range that the data must keep to."""
    number = inputs.as_positive(name, value)
    inputs.require_workable_size(name, number)
    return number


def as_settings(name: str, values: Any) -> Array:
    """A vector of them, which the caller can no longer change."""
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must be a list of numbers, but its shape is {np.shape(values)}.")
    vector = inputs.as_matrix(name, values)[:, 0].copy()
    for extreme in vector.min(), vector.max():
        as_setting(f"each of {name}", extreme)
    return inputs.read_only(vector)


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"[{len(value)} values]" if len(value) > 6 else str(value.tolist())
    return f"{value:g}" if isinstance(value, float) else str(value)
