"""The methods of "auto", in the order in which they take over from each other.

1. Sweeps, for as long as they gain digits more cheaply than the next method would.
2. A method that factorises, which collinear features and vanishing residuals do not slow: the
   homotopy for p = 1, Newton's for p = 2, and then the interior-point method for any p.
3. The tuned ADMM or APG, which take every model.
"""

import math
from collections.abc import Iterator

import numpy as np

from cmrlab.model.certificate import Certificate
from cmrlab.model.design import MAX_DENSE_ENTRIES, DenseDesign
from cmrlab.model.points import PrimalPoint
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.fast_method import LONGEST_WAIT, FastMethod, clipped, has_round_rows
from cmrlab.solvers.fast.homotopy import Homotopy
from cmrlab.solvers.fast.interior_point import InteriorPoint
from cmrlab.solvers.fast.newton import Newton
from cmrlab.solvers.fast.sweeps import MultiplierSweeps, Sweeps
from cmrlab.solvers.method import Method
from cmrlab.solvers.tuned.admm import TunedADMM
from cmrlab.solvers.tuned.apg import TunedAPG

SMALL = 50_000  # of n·d·m: solved in less time than it takes to load numba
CROWDED = 0.6  # active rows for each sample, from which residuals are about to vanish
HEAVY = 0.1  # of a sparse X: once its active columns hold so much, a working set saves little
SMALL_GRAM = 10  # entries for each sample: quicker to sweep than sparse columns and residuals
MOST_PATIENCE = 2000  # sweeps for one digit, even if nothing better is to follow
SVD = 6  # times n·d·min(n, d): what one costs

Factorising = Homotopy | Newton | InteriorPoint


def is_small(problem: Problem) -> bool:
    """Such a problem has no need of working sets either."""
    return problem.n * problem.d * problem.m <= SMALL


def wants_every_row(point: PrimalPoint, has_stalled: bool) -> bool:
    """Whether the time of working sets is over, and the methods should choose their own rows.

    As the rows come near to fitting Y, a part of X is a poor guide to the whole. But where the
    penalty has corners within a row, plain sweeps on a part are the best start while they last.
    """
    problem = point.problem
    X, rows = problem.design, point.support[0]
    if not (FastMethod.takes(problem) and (has_stalled or has_round_rows(problem))):
        return False
    is_heavy = not isinstance(X, DenseDesign) and X.columns(rows).n_stored > HEAVY * X.n_stored
    return is_heavy or _is_crowded(point)


def methods(whole: Problem, part: Problem, start: Certificate) -> Iterator[tuple[str, Method]]:
    """Those that suit `part`, each with its name."""
    (n, d), is_dense = part.design.shape, isinstance(part.design, DenseDesign)
    may_factorise = n * d <= MAX_DENSE_ENTRIES and SVD * n * d * min(n, d) <= LONGEST_WAIT
    may_factorise |= is_dense and part is whole  # however long it takes, it is done once
    if FastMethod.takes(part):
        first = Homotopy() if Homotopy.takes(part) and not is_small(whole) else Newton()
        kinds: list[Factorising] = [first, InteriorPoint()] if n <= d or may_factorise else []
        active = len(start.primal.support[0])
        exact = [x for x in kinds if x.takes(part) and x.price_of_digit(part, active) < math.inf]
        if not is_small(whole) and (sweeps := _sweeps(whole, start, exact)):
            yield sweeps.name, sweeps
        yield from ((method.name, method) for method in exact)
    yield ("ADMM", TunedADMM()) if may_factorise else ("APG", TunedAPG())


def _sweeps(whole: Problem, start: Certificate, successors: list[Factorising]) -> FastMethod | None:
    """With as much patience for one digit as their successor needs, the hand-over included."""
    part = start.primal.problem
    (n, d), is_dense = part.design.shape, isinstance(part.design, DenseDesign)
    has_gram = d * d <= MAX_DENSE_ENTRIES and part.design.n_stored * d <= LONGEST_WAIT
    has_gram &= is_dense or d * d <= SMALL_GRAM * n
    is_crowded, is_round = _is_crowded(start.primal), has_round_rows(part)
    kind = Sweeps if has_gram and not (is_crowded and is_round) else MultiplierSweeps
    if kind is MultiplierSweeps and is_crowded and not is_round and successors:
        return None  # with corners in the loss and in the penalty, they are slow to settle

    expected = max(len(start.primal.support[0]), int(np.count_nonzero(start.dual.pressure > 1)))
    digit = successors[0].price_of_digit(part, expected) if successors else math.inf
    patience = (digit + whole.design.n_stored * whole.m) / kind.price(part, expected)
    return kind(patience=clipped(patience, 1, MOST_PATIENCE))


def _is_crowded(point: PrimalPoint) -> bool:
    return len(point.support[0]) > CROWDED * point.problem.n
