"""The named families of checks that `verify` runs. Each is a strategy of cases for one p."""

from collections.abc import Callable
from itertools import cycle
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from hypothesis import strategies as st

from cmrlab import strategies
from cmrlab.model.norms import conjugate
from cmrlab.model.problem import Problem
from cmrlab.verification.trial import Case

LEAST_FRACTION = 2e-3  # of lambda_max


class Sizes(NamedTuple):
    """The largest that the solver claims to handle."""

    n: int
    d: int
    m: int

    def admit(self, problem: Problem) -> bool:
        return problem.n <= self.n and problem.d <= self.d and problem.m <= self.m

    def clip(self, shape: tuple[int, int, int]) -> "Sizes":
        return Sizes(*map(min, self, shape))


Family: TypeAlias = Callable[[float, Sizes], st.SearchStrategy[Case]]


def closed_forms(p: float, sizes: Sizes) -> st.SearchStrategy[Case]:
    """Optima that can be worked out by hand, each with its U."""
    X, y, u = np.eye(3, 2), np.array([10, 2.4, 3.2]), np.array([0.6, 0.48, 0.64])
    twice = 2 ** (1 / conjugate(p))  # what two equal responses do to ‖X_jᵀU‖_q
    known: list[tuple[Any, Any, float, Any]] = [
        ([1], [2], 0.5, [0.5]),  # B = 2
        ([1], [2], 2.0, [1]),  # past lambda_max, B = 0
        (np.eye(2), [3, 4], 0.5, [0.5, 0.5]),  # B = Y, so U is not the residual's direction
        (X, y, 0.6, u),  # B = (7, 0)
        (X, [1000, 2.4, 3.2], 0.6, u),  # a small residual
        (X, 0 * y, 0.6, 0 * u),
        (X * [1, 0], y, 0.6, u),
        (X, np.c_[y, 0 * y], 0.6, np.c_[u, 0 * u]),
        (X, np.c_[y, -y], 0.6 * twice, np.c_[u, -u]),
        (X, np.c_[y, y[[1, 0, 2]]], 0.6, np.c_[u, u[[1, 0, 2]]]),  # this U is for p = 1
        (np.eye(3, 1) * np.ones(30), y, 0.6, u),  # unit columns, but ‖X‖₂² = 30
    ]
    cases = [
        Case(Problem(X, Y, lam, p), np.reshape(np.asarray(U, float), (len(U), -1)))
        for X, Y, lam, U in known
    ]
    return st.sampled_from([case for case in cases if sizes.admit(case.problem)])


def every_shape(p: float, sizes: Sizes) -> st.SearchStrategy[Case]:
    """Tall, wide and square, with each size at 1 and at its limit. None is left to chance."""
    shapes = (5, 1, 1), (6, 3, 1), (5, 1, 3), (1, 3, 2), (7, 3, 3), (4, 4, 2), (3, 6, 1), (4, 7, 3)
    lams = cycle([0.5, 0.1])
    cases = [Case(generic(sizes.clip(shape), p, next(lams))) for shape in shapes]
    return st.sampled_from([*cases, Case(generic(sizes.clip((200, 200, 20)), p, 0.3))])


def small_problems(p: float, sizes: Sizes) -> st.SearchStrategy[Case]:
    """Nothing special: small integers and Gaussians."""
    return _problems(p, sizes, (), most=0).map(Case)


def planted_optima(p: float, sizes: Sizes) -> st.SearchStrategy[Case]:
    """Larger problems, with ill conditioning, vanishing residuals and rows about to enter."""
    drawn = strategies.planted_problems(st.just(p), *sizes)
    in_range = drawn.filter(lambda x: x.problem.lam >= LEAST_FRACTION * x.problem.lambda_max)
    return in_range.map(lambda x: Case(x.problem, x.U))


def degenerate_inputs(p: float, sizes: Sizes) -> st.SearchStrategy[Case]:
    """d > n, d = m, zero, repeated and collinear columns, zero responses, exact fits."""
    kinds = tuple(kind for kind in strategies.KINDS if kind not in _OF_SCALE)
    return _problems(p, sizes, kinds, most=4).map(Case)


def extreme_scales(p: float, sizes: Sizes) -> st.SearchStrategy[Case]:
    """X and Y in units from 1e-8 to 1e8, and columns of very different size."""
    base = generic(sizes.clip((6, 3, 2)), p, 0.3)
    ends = st.sampled_from([1e-8, 1e8, 1.0])
    # Hypothesis favours exponents near 0, so half of the cases go straight to the ends.
    far = st.builds(lambda a, b: Problem(a * base.X, b * base.Y, a * base.lam, p), ends, ends)
    return (far | _problems(p, sizes, _OF_SCALE[1:], most=1, always=("scaled",))).map(Case)


@st.composite
def invariances(draw: st.DrawFn, p: float, sizes: Sizes) -> Case:
    """A problem and then its twin: reordered, with signs flipped, in other units and layout."""
    first = draw(_problems(p, sizes, (), most=0))
    rng = np.random.default_rng(draw(strategies.seeds()))
    samples, features, responses = (
        np.eye(size)[rng.permutation(size)] * rng.choice([-1, 1], size)
        for size in (first.n, first.d, first.m)
    )
    a, b = (draw(st.sampled_from([1, 2, 0.5])) for _ in "XY")
    twin = Problem(
        a * samples @ first.X @ features, b * samples @ first.Y @ responses, a * first.lam, p
    )
    return Case(twin, order=draw(st.sampled_from("CF")), after=Case(first))


def inputs_unchanged(p: float, sizes: Sizes) -> st.SearchStrategy[Case]:
    """The caller's X and Y keep their values, in either layout."""
    problems, orders = _problems(p, sizes, (), most=0), st.sampled_from("CF")
    return st.builds(Case, problems, order=orders, guard_inputs=st.just(True))


# name: the family, and the number of cases that it draws over all p
FAMILIES: dict[str, tuple[Family, int]] = {
    "closed forms": (closed_forms, 60),
    "every shape": (every_shape, 50),
    "small problems": (small_problems, 50),
    "planted optima": (planted_optima, 70),
    "degenerate inputs": (degenerate_inputs, 70),
    "extreme scales": (extreme_scales, 50),
    "invariances": (invariances, 20),
    "inputs unchanged": (inputs_unchanged, 20),
}

_OF_SCALE = "scaled", "uneven_features", "uneven_responses"


def generic(
    shape: Sizes, p: float, fraction: float, noise: float = 1, shared: float = 0
) -> Problem:
    """Gaussian data at lam = fraction·lambda_max. `shared` weighs a part common to all features."""
    n, d, m = shape
    rng = np.random.default_rng([*shape, round(1000 * fraction)])
    X = rng.normal(size=(n, d))
    Y = X @ (rng.normal(size=(d, m)) * np.geomspace(1, 0.3, d)[:, None])
    Y += noise * rng.normal(size=(n, m)) * np.geomspace(2, 0.5, m)
    problem = Problem((X + shared * rng.normal(size=(n, 1))) / (1 + shared), Y, 1.0, p)
    return problem.with_lam(fraction * problem.lambda_max)


def _problems(
    p: float, sizes: Sizes, kinds: tuple[str, ...], most: int, always: tuple[str, ...] = ()
) -> st.SearchStrategy[Problem]:
    fraction = strategies.fractions().map(lambda value: max(value, LEAST_FRACTION))
    n, d, m = sizes.clip((8, 10, 4))
    some = st.tuples(*(st.sampled_from([None, *kinds]) for _ in range(most)))
    return some.flatmap(
        lambda chosen: strategies.problems(
            [*always, *filter(None, chosen)], st.just(p), fraction, n, d, m
        )
    )
