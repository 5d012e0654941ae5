"""The methods of "auto", in the order in which they take over from each other.

1. Sweeps, for as long as they gain digits more cheaply than the next method would.
2. A method that factorises, which collinear features and vanishing residuals do not slow: the
   homotopy for p = 1, Newton's for p = 2, and then the interior-point method for any p.
3. The tuned ADMM or APG, which take every model.

The first two work on the plain form of a problem that has weights or free columns.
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
from cmrlab.solvers.fast.in_plain_form import InPlainForm
from cmrlab.solvers.fast.interior_point import InteriorPoint
from cmrlab.solvers.fast.newton import Newton
from cmrlab.solvers.fast.quiet_admm import QuietADMM
from cmrlab.solvers.fast.sweeps import MultiplierSweeps, Sweeps
from cmrlab.solvers.method import Method
from cmrlab.solvers.tuned.apg import TunedAPG

SMALL = 50_000  # of n·d·m: solved in less time than it takes to load numba
CROWDED = 0.6  # active rows for each sample, from which residuals are about to vanish
HEAVY = 0.1  # of a sparse X: once its active columns hold so much, a working set saves little
SMALL_GRAM = 10  # entries for each sample: quicker to sweep than sparse columns and residuals
MOST_PATIENCE = 2000  # sweeps for one digit, even if nothing better is to follow
SVD = 6  # times n·d·min(n, d): what one costs

LAST_RESORTS = "ADMM", "APG"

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
    is_dense = isinstance(X, DenseDesign)
    is_fast = FastMethod.takes(problem) or (is_dense and InPlainForm.takes(problem))
    if not (is_fast and (has_stalled or has_round_rows(problem))):
        return False
    is_heavy = not is_dense and X.columns(rows).n_stored > HEAVY * X.n_stored
    return is_heavy or _is_crowded(point)


def methods(
    whole: Problem, part: Problem, start: Certificate, is_lopsided: bool
) -> Iterator[tuple[str, Method]]:
    """Those that suit `part`, each with its name. `is_lopsided` if a response is hidden."""
    (n, d), is_dense = part.design.shape, isinstance(part.design, DenseDesign)
    may_factorise = n * d <= MAX_DENSE_ENTRIES and SVD * n * d * min(n, d) <= LONGEST_WAIT
    may_factorise |= is_dense and part is whole  # however long it takes, it is done once
    if FastMethod.takes(part):
        yield from ((x.name, x) for x in _fast_methods(whole, start, may_factorise, is_lopsided))
    elif may_factorise and InPlainForm.takes(part):
        plain_start = InPlainForm.forward(start)
        for method in _fast_methods(whole, plain_start, may_factorise, is_lopsided):
            yield method.name, InPlainForm(method, plain_start)
    yield ("ADMM", QuietADMM()) if may_factorise else ("APG", TunedAPG())


def _fast_methods(
    whole: Problem, start: Certificate, may_factorise: bool, is_lopsided: bool
) -> list[FastMethod]:
    """Sweeps have as much patience for a digit as their successor needs, the hand-over included."""
    part, active = start.primal.problem, len(start.primal.support[0])
    by_response = is_lopsided and Homotopy.takes(part)  # it solves each in its own units
    first = (
        Homotopy() if by_response or (Homotopy.takes(part) and not is_small(whole)) else Newton()
    )
    kinds: list[Factorising] = [first, InteriorPoint()] if part.n <= part.d or may_factorise else []
    exact = [x for x in kinds if x.takes(part) and x.price_of_digit(part, active) < math.inf]
    expected = max(active, int(np.count_nonzero(start.dual.pressure > 1)))
    digit = exact[0].price_of_digit(part, expected) if exact else math.inf
    if is_small(whole) or (by_response and exact) or not (kind := _sweeps(start, bool(exact))):
        return [*exact]
    patience = (digit + whole.design.n_stored * whole.m) / kind.price(part, expected)
    return [kind(patience=clipped(patience, 1, MOST_PATIENCE)), *exact]


def _sweeps(start: Certificate, has_successor: bool) -> type[Sweeps | MultiplierSweeps] | None:
    part = start.primal.problem
    (n, d), is_dense = part.design.shape, isinstance(part.design, DenseDesign)
    has_gram = d * d <= MAX_DENSE_ENTRIES and part.design.n_stored * d <= LONGEST_WAIT
    has_gram &= is_dense or d * d <= SMALL_GRAM * n
    is_crowded, is_round = _is_crowded(start.primal), has_round_rows(part)
    if has_gram and not (is_crowded and is_round):
        return Sweeps
    if is_crowded and not is_round and has_successor:
        return None  # with corners in the loss and in the penalty, the others are slow to settle
    return MultiplierSweeps


def _is_crowded(point: PrimalPoint) -> bool:
    return len(point.support[0]) > CROWDED * point.problem.n
