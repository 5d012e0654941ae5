"""A linear map is known by its two products. It need not be stored as a matrix."""

from abc import ABC, abstractmethod

from cmrlab.model.inputs import Array, ReadOnlyArrays
from cmrlab.model.linear_algebra import product


class LinearMap(ReadOnlyArrays, ABC):
    shape: tuple[int, int]

    @abstractmethod
    def times(self, B: Array) -> Array:
        """X B."""

    @abstractmethod
    def transpose_times(self, U: Array) -> Array:
        """Xᵀ U."""

    @property
    @abstractmethod
    def n_stored(self) -> int:
        """How many entries a product has to read."""


class Matrix(LinearMap):
    """A NumPy array in either order, in memory or mapped from a file."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.shape = matrix, (matrix.shape[0], matrix.shape[1])

    def times(self, B: Array) -> Array:
        return product(self.matrix, B)

    def transpose_times(self, U: Array) -> Array:
        return product(self.matrix.T, U)

    @property
    def n_stored(self) -> int:
        return self.matrix.size

    def dense(self) -> Array:
        return self.matrix
