"""The problem: data, a model and lam. The model is CMR unless another is named."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cmrlab.model import inputs, labels
from cmrlab.model.data import Data, as_design
from cmrlab.model.design import Design
from cmrlab.model.inputs import Array, Indices
from cmrlab.model.model import Model
from cmrlab.model.norms import conjugate
from cmrlab.model.terms.term import Term

LEAST_LAM = inputs.SMALLEST**2


class Problem(inputs.ReadOnlyArrays):
    """Calibrated multivariate regression, with X n×d, Y n×m, B d×m and 1/p + 1/q = 1.

        primal:  minimise  F(B) = Σ_k ‖Y_k − X B_k‖₂ + lam Σ_j ‖B_j·‖_p
        dual:    maximise  ⟨Y, U⟩  subject to  ‖U_k‖₂ ≤ 1,  ‖(XᵀU)_j·‖_q ≤ lam

    Or any other model, F(B) = f(Y − XB) + lam·g(B):

    loss      f, from `cmrlab.losses` or your own `Norm` or `Term`
    penalty   g, likewise from `cmrlab.penalties`; p is short for penalty=Rows(p)
    free      columns of X that g does not see; an intercept is a free column of ones
    observed  an n×m boolean; where it is false, Y may hold anything

    Nothing is centred or scaled. X may be sparse or memory-mapped. A float64 X is not copied, and
    once it has been changed the problem is refused. Arguments that come with labels are put in the
    order of the columns of X and Y.

    >>> Problem(X=[[1, 0], [0, 1], [0, 0]], Y=[10, 2.4, 3.2], lam=0.6).objective([7, 0])
    9.2
    """

    data: Data
    design: Design
    model: Model
    lam: float
    Y: Array  # zero where it is not observed
    f: Term  # the loss, with the mask
    g: Term  # the penalty, blind to the free rows
    n: int
    d: int
    m: int

    def __init__(
        self,
        X: ArrayLike | Design,
        Y: ArrayLike,
        lam: float,
        p: float = 2,
        *,
        loss: Term | None = None,
        penalty: Term | None = None,
        free: ArrayLike = (),
        observed: ArrayLike | None = None,
    ) -> None:
        lam = inputs.as_positive("lam", lam)
        self._hold(Data.of(X, Y, p, loss=loss, penalty=penalty, free=free, observed=observed), lam)
        self._require_range()

    @classmethod
    def on(cls, data: Data, lam: float) -> Self:
        """Without the limits on magnitudes. Bounds hold beyond those; only solvers need them."""
        problem = cls.__new__(cls)
        problem._hold(data, lam)
        return problem

    def _hold(self, data: Data, lam: float) -> None:
        vars(self).update(data=data, lam=lam, design=data.design, Y=data.Y, model=data.model)
        vars(self).update(f=data.f, g=data.g, n=data.n, d=data.d, m=data.m)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Problem cannot be changed. For another {name}, make another.")

    def __init_subclass__(cls) -> None:
        raise TypeError(
            "Problem cannot be subclassed: its proof would not follow what you replace. To change "
            "the model, pass loss= or penalty=, from cmrlab.losses or cmrlab.penalties, "
            "or a subclass of cmrlab.Norm."
        )

    @property
    def X(self) -> Any:
        """A read-only array or, if X was given sparse, a SciPy array of compressed columns."""
        return self.design.matrix

    @property
    def p(self) -> float:
        """The penalty's exponent, and 2 if it has none."""
        return self.model.penalty.p

    @property
    def q(self) -> float:
        return conjugate(self.p)

    @property
    def lambda_max(self) -> float:
        """The least lam at which B = 0 is optimal."""
        require_problem(self)
        if len(self.model.free):
            raise ValueError("Free columns must be fitted first, which cmrlab.lambda_max does.")
        return float(self.data.strengths_at_start.max())

    @property
    def gamma(self) -> float:
        """γ = ‖X‖₂², and 1 if X is 0. It is found once, by a factorisation."""
        self.design.require_unchanged()
        return self.design.gamma

    def times(self, B: ArrayLike) -> Array:
        """XB, for a vector or a matrix with d rows. A race counts this as one product."""
        B = labels.arranged("B", B, self.data.names, "features")
        return _product(self.design.times, "B", B, self.d, "feature")

    def transpose_times(self, U: ArrayLike) -> Array:
        """XᵀU, for a vector or a matrix with n rows. A race counts this as one product."""
        U = labels.arranged("U", U, self.data.names, "samples")
        return _product(self.design.transpose_times, "U", U, self.n, "sample")

    def objective(self, B: ArrayLike) -> float:
        """F(B)."""
        B = self.as_coefficients("B", B)
        return self.loss(self.residual(B)) + self.penalty(B)

    def residual(self, B: Array) -> Array:
        """Y − XB."""
        if type(B) is not np.ndarray or B.shape != (self.d, self.m):  # NumPy would broadcast it
            B = self.as_coefficients("B", B)
        return self.Y - self.design.times(B)

    def loss(self, R: Array) -> float:
        """f(R)."""
        return float(self.f.value(R))

    def penalty(self, B: Array) -> float:
        """lam·g(B)."""
        return self.lam * float(self.g.value(B))

    def prox_penalty(self, B: Array, step: float | Array) -> Array:
        """The prox of step·lam·g."""
        return self.g.prox(B, step * self.lam)

    def into_dual_domain(self, U: Array) -> Array:
        """U, moved to where f* is finite, and off the span of the free columns."""
        return self.data.into_dual_domain(U)

    def with_lam(self, lam: float) -> "Problem":
        """The same data at another lam. Factorisations of X are shared."""
        other = Problem.on(self.data, inputs.as_positive("lam", lam))
        other._require_range()
        return other

    def afresh(self) -> "Problem":
        """The same problem with nothing kept, so that a timed run pays for its factorisations."""
        return Problem.on(Data(as_design(self.X), self.Y, self.model, self.data.free), self.lam)

    def restricted(self, rows: Indices) -> "Problem":
        """The problem in which only these rows of B may be non-zero."""
        return self if len(rows) == self.d else Problem.on(self.data.restricted(rows), self.lam)

    def least_squares(self, Y: Array, lam: float) -> "Problem":
        """Minimise ½‖Y − XB‖²_F + lam·g(B), for this X and this penalty."""
        return Problem.on(Data(self.design, Y, self.model.least_squares()), lam)

    def as_coefficients(self, name: str, B: ArrayLike) -> Array:
        layout = "one row per feature and one column per response"
        B = labels.arranged(name, B, self.data.names, "features")
        return inputs.as_shaped(name, B, (self.d, self.m), layout)

    def as_dual_point(self, name: str, U: ArrayLike) -> Array:
        layout = "one row per sample and one column per response"
        U = labels.arranged(name, U, self.data.names, "samples")
        return inputs.as_shaped(name, U, (self.n, self.m), layout)

    def _require_range(self) -> None:
        """Refuse what would make a solver overflow or underflow."""
        sizes, norms = self.data.response_sizes, self.design.stored_norms
        if sizes.min() < inputs.SMALLEST:
            for k, size in enumerate(sizes):
                inputs.require_workable_size(f"column {k} of Y", size)
        if norms.min() < inputs.SMALLEST:  # such a column does no harm if lam keeps it out
            length = float(np.linalg.norm(self.data.guess_at_start))  # about the most that U has
            can_enter = norms * self.m * max(length, 1) > self.lam
            can_enter[self.model.free] = True
            for j in np.flatnonzero(can_enter & (norms > 0) & (norms < inputs.SMALLEST)):
                raise inputs.out_of_range(f"column {j} of X", norms[j])
        if self.lam < LEAST_LAM:
            raise ValueError(f"lam must be at least {LEAST_LAM:g}, got {self.lam:g}.")

    def __repr__(self) -> str:
        return f"Problem(n={self.n}, d={self.d}, m={self.m}, lam={self.lam:.6g}, {self.model})"


def _product(by: Callable[[Array], Array], name: str, A: ArrayLike, rows: int, each: str) -> Array:
    A = np.asarray(A)
    if A.ndim not in (1, 2) or len(A) != rows:
        raise ValueError(f"{name} needs {rows} rows, one per {each}, but its shape is {A.shape}.")
    return by(A) if A.ndim == 2 else by(A[:, None])[:, 0]


def require_problem(problem: object) -> None:
    """What every public function asks first."""
    if not isinstance(problem, Problem):
        kind = type(problem)
        if kind.__name__ == "Problem" and kind.__module__.startswith("cvxpy"):
            raise TypeError(
                "problem must be a cmrlab.Problem, but this one is CVXPY's. State it as "
                "cmrlab.Problem(X, Y, lam, loss=..., penalty=...)."
            )
        raise TypeError(f"problem must be a cmrlab.Problem, got {kind.__name__}.")
    problem.design.require_unchanged()
    problem.data.follow_own_terms()


def require_cmr(problem: Problem, who: str) -> None:
    require_problem(problem)
    if not problem.model.is_cmr:
        raise ValueError(f"{who} is for CMR alone, and cannot take {problem.model}.")
