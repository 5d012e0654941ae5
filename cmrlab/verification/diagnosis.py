"""Why a solver fails, where experiments on it support an explanation.

A shrunken failure is too small to tell causes apart: with one coefficient, any wrong answer is
optimal for some lam. So each explanation must also predict the solver's answers to *probes*, which
are generic problems of several sizes.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from cmrlab.model.certificate import PrimalPoint
from cmrlab.model.norms import column_norms
from cmrlab.model.problem import Problem
from cmrlab.verification import other_problems
from cmrlab.verification.certify import certify
from cmrlab.verification.families import LEAST_FRACTION, Sizes
from cmrlab.verification.judgement import Verdict
from cmrlab.verification.trial import Case, Outcome, Referee, Trial

EXPLAINED = 0.01  # an explanation may leave this share of an error unexplained

NOISY = (13, 5, 3), (8, 3, 2), (19, 4, 4)  # n, d, m
WIDE = (5, 9, 3), (4, 7, 2)  # where residuals vanish at small lam


class Diagnosis(NamedTuple):
    kind: str
    text: str


class Doctor:
    def __init__(self, referee: Referee, sizes: Sizes) -> None:
        self.referee, self.sizes, self.tol = referee, sizes, referee.tol
        self.failures = [trial for trial in referee.trials.values() if trial.failed]
        # What the probes show is the same for every failure at one p.
        self.other_problem = cache(self._other_problem)

    def diagnose(self, trial: Trial) -> Diagnosis | None:
        if trial.case.guard_inputs or trial.outcome is Outcome.TIMED_OUT:
            return None
        explanations: list[Callable[[Trial], Diagnosis | None]] = [
            self.transposed,
            self.solves_another_problem,
            self.smoothing,
            self.zero_column,
            self.units,
            self.vanishing,
            self.unconverged,
        ]
        with suppress(TimeoutError), np.errstate(all="ignore"):
            return next(filter(None, (explain(trial) for explain in explanations)), None)
        return None

    def transposed(self, trial: Trial) -> Diagnosis | None:
        def right_once_transposed(trial: Trial) -> bool:
            try:
                found = certify(trial.problem, np.transpose(trial.returned), tol=self.tol)
            except Exception:  # whatever was returned is not a matrix of that shape
                return False
            return found.verdict is Verdict.OPTIMAL

        if right_once_transposed(trial) and all(map(right_once_transposed, self.noisy(trial))):
            return Diagnosis(
                "transposed", "B is transposed. It should be d by m, a row per feature."
            )
        return None

    def solves_another_problem(self, trial: Trial) -> Diagnosis | None:
        other = trial.B is not None and self.other_problem(trial.problem.p)
        return Diagnosis(other.kind, other.text) if other and self._fits(other, trial) else None

    def smoothing(self, trial: Trial) -> Diagnosis | None:
        def mu_of(trial: Trial) -> float | None:
            mu = None if trial.B is None else other_problems.smoothing_of(trial.problem, trial.B)
            return mu if mu and fits(trial, mu) else None

        def fits(trial: Trial, mu: float) -> bool:
            if trial.B is None:
                return False
            excess = other_problems.smoothed_excess(trial.problem, trial.B, mu)
            return excess <= 5 * EXPLAINED * trial.error

        if trial.B is None:
            return None
        wide = [self._run(_in_units_of(trial.problem, x.problem)) for x in self.wide(trial)]
        # Unless mu is large, noisy data have no bias. That sets smoothing apart from the rest.
        if not all(x.failed for x in wide) or not all(mus := [mu_of(x) for x in wide]):
            return None
        if any(x.failed and not mu_of(x) for x in self.noisy(trial)):
            return None
        if mu := mu_of(trial) or (mus[0] and fits(trial, mus[0]) and mus[0]):
            text = "the answer has the bias of smoothing: it is optimal for the smoothed loss with"
            return Diagnosis(
                "smoothing", f"{text} mu = {mu:.2g}, and a residual is shorter than that."
            )
        return None

    def zero_column(self, trial: Trial) -> Diagnosis | None:
        problem, used = trial.problem, trial.problem.X.any(axis=0)
        if used.all() or not self._sound(trial):
            return None
        probe = self.noisy(trial)[0].problem
        blanked = probe.X * (np.arange(probe.d) < probe.d - 1)
        if self._run(Problem(blanked, probe.Y, probe.lam, probe.p)).failed and not (
            used.any() and self._run(problem.restricted(np.flatnonzero(used))).failed
        ):
            return Diagnosis("zero column", "it fails when a column of X is all zero.")
        return None

    def units(self, trial: Trial) -> Diagnosis | None:
        if _has_unit_scale(trial.problem) or not self._sound(trial):
            return None
        probes = [x.problem for x in self.noisy(trial)]
        if not self._run(_in_units_of(probes[0], trial.problem)).failed and any(
            self._run(_in_units_of(trial.problem, probe)).failed for probe in probes
        ):
            text = "the result depends on the data's units. The same input at unit scale is solved"
            return Diagnosis("units", f"{text}, so look for an absolute threshold or step.")
        return None

    def vanishing(self, trial: Trial) -> Diagnosis | None:
        if not _residual_vanishes(trial) or not self._sound(trial):
            return None
        ordinary = [
            x for x in self.failures if _has_unit_scale(x.problem) and not x.case.guard_inputs
        ]
        sample = ordinary[:: len(ordinary) // 30 + 1]  # each costs a solve
        if any(x.failed for x in self.wide(trial)) and all(map(_residual_vanishes, sample)):
            text = "it fails only when a residual vanishes, or nearly. Look for a division by its"
            return Diagnosis("vanishing residual", f"{text} norm, or a step that shrinks with it.")
        return None

    def unconverged(self, trial: Trial) -> Diagnosis | None:
        """Nearly right on easy problems, with an error that depends on the route taken."""
        noisy, problem = self.noisy(trial), trial.problem
        if trial.B is None or not _has_unit_scale(problem) or max(x.error for x in noisy) > 0.03:
            return None
        if min(x.error for x in noisy) > 1e-3 or trial.error > 0.3:
            return None
        wrong = [x for x in noisy + self.wide(trial) if x.failed]
        if len(wrong) < 2 or any(x.B is None or x.error > 0.3 for x in wrong):
            return None
        if all(map(self._depends_on_route, wrong[:4])):
            text = "it is unconverged: close to the optimum, but where it ends depends on the"
            return Diagnosis(
                "unconverged", f"{text} order and conditioning of X. Run it for longer."
            )
        return None

    def noisy(self, trial: Trial) -> list[Trial]:
        return self._probes(trial.problem.p, NOISY, (0.3, 0.05))

    def wide(self, trial: Trial) -> list[Trial]:
        return self._probes(trial.problem.p, WIDE, (0.05,))

    def _sound(self, trial: Trial) -> bool:
        """Whether the solver is right on ordinary data."""
        return not any(x.failed for x in self.noisy(trial))

    def _other_problem(self, p: float) -> other_problems.OtherProblem | None:
        probes = self._probes(p, NOISY, (0.3, 0.05))
        if not any(
            x.B is not None and x.B.any() for x in probes[::2]
        ):  # lam may be n times too large
            probes += self._probes(p, NOISY, (0.02, 2 * LEAST_FRACTION))
        answers = [(x.problem, x.B) for x in probes if x.B is not None]
        telling = [x for x in probes if x.failed and x.B is not None and x.B.any()]
        if len(answers) < len(probes) or len(telling) < 2:
            return None
        for other in other_problems.candidates(answers):
            explains = all(self._fits(other, x, strictly=True) for x in telling[:2])
            if explains and all(self._fits(other, x) for x in probes):
                return other
        return None

    def _fits(
        self, other: other_problems.OtherProblem, trial: Trial, strictly: bool = False
    ) -> bool:
        allowed = max(EXPLAINED * trial.error, 0 if strictly else self.tol)
        return trial.B is not None and other.error(trial.problem, trial.B) <= allowed

    def _depends_on_route(self, trial: Trial) -> bool:
        """Reverse the features, and add a strong one that lives on a sample of its own.

        The optimum stays as it is, and so does the answer of a solver that has come to rest.
        """
        problem = trial.problem
        X = np.pad(problem.X[:, ::-1], (0, 1))
        X[-1, -1] = 1.5 * np.linalg.norm(problem.X, 2)
        twin = Problem(X, np.pad(problem.Y, ((0, 1), (0, 0))), problem.lam, problem.p)
        if not self.sizes.admit(twin) or (B := self._run(twin).B) is None or trial.B is None:
            return False
        moved = np.linalg.norm(B[-2::-1] - trial.B)
        return bool(moved >= 0.2 * np.linalg.norm(trial.B - trial.optimum.B))

    def _probes(
        self, p: float, shapes: tuple[tuple[int, int, int], ...], fractions: tuple[float, ...]
    ) -> list[Trial]:
        return [self._run(x) for shape in shapes for x in _generic(shape, self.sizes, p, fractions)]

    def _run(self, problem: Problem) -> Trial:
        if (trial := self.referee(Case(problem))).outcome is Outcome.TIMED_OUT:
            raise TimeoutError
        return trial


def _generic(
    shape: tuple[int, int, int], sizes: Sizes, p: float, fractions: tuple[float, ...]
) -> Iterator[Problem]:
    n, d, m = np.minimum(shape, sizes)
    rng = np.random.default_rng(shape)
    X = rng.normal(size=(n, d))
    Y = X @ (rng.normal(size=(d, m)) * np.geomspace(1, 0.3, d)[:, None])
    problem = Problem(X, Y + rng.normal(size=(n, m)) * np.geomspace(2, 0.5, m), 1.0, p)
    return (problem.with_lam(fraction * problem.lambda_max) for fraction in fractions)


def _units(problem: Problem) -> tuple[float, float]:
    """The powers of 100 that are nearest to the largest entries of X and Y."""
    x, y = (100.0 ** round(np.log10(abs(A).max() or 1) / 2) for A in (problem.X, problem.Y))
    return x, y


def _has_unit_scale(problem: Problem) -> bool:
    return _units(problem) == (1, 1)


def _in_units_of(model: Problem, problem: Problem) -> Problem:
    a, b = np.divide(_units(model), _units(problem))
    return Problem(a * problem.X, b * problem.Y, a * problem.lam, problem.p)


def _residual_vanishes(trial: Trial) -> bool:
    R = PrimalPoint(trial.problem, trial.optimum.B).residual
    return bool((column_norms(R) <= 0.02 * column_norms(trial.problem.Y)).any())
