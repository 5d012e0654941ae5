"""Hunt for a failure in one family of cases, and make it as small as possible."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, configuration, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from cmrlab.model.problem import Problem
from cmrlab.verification.families import LEAST_FRACTION
from cmrlab.verification.trial import Case, Outcome, Referee, Trial

# Further cases once one has failed: for hypothesis, and then for trimming what it leaves.
SHRINK_BUDGET, TRIM_BUDGET = 45, 35


class _Enough(BaseException):
    """Ends a search from inside. Hypothesis would take an Exception for a finding."""


class Search:
    def __init__(self, referee: Referee) -> None:
        self.referee, self.budget = referee, SHRINK_BUDGET
        self.seen: set[Trial] = set()
        self.smallest: Trial | None = None

    def run(self, cases: st.SearchStrategy[Case], n_cases: int, rng: Random) -> None:
        options = settings(
            settings.get_profile("default"),  # whatever profile the caller has loaded
            max_examples=n_cases,
            phases=[Phase.generate, Phase.shrink],
            database=None,
            deadline=None,
            derandomize=False,
            verbosity=Verbosity.quiet,
            suppress_health_check=list(HealthCheck),
        )
        with suppress(NoSuchExample, _Enough), _scratch_home():
            find(cases, self._fails, settings=options, random=rng)
        self.budget, trimmed = TRIM_BUDGET, None
        with suppress(_Enough):
            while (trial := self.smallest) and trial is not trimmed:
                trimmed = trial
                if trial.outcome is not Outcome.TIMED_OUT:
                    any(map(self._fails, _smaller(trial.case)))

    def _fails(self, case: Case) -> bool:
        trial = self.referee(case)
        if self.smallest is not None and trial not in self.seen:
            self.budget -= 1
        self.seen.add(trial)
        if trial.failed and (self.smallest is None or _size(trial) < _size(self.smallest)):
            self.smallest = trial
        if self.budget <= 0 or trial.outcome is Outcome.TIMED_OUT:  # more would each take as long
            raise _Enough
        return trial.failed


def _smaller(case: Case) -> Iterator[Case]:
    """Without some samples, features or responses, or with rounder numbers.

    Hypothesis shrinks the choices behind a case, and a change of shape redraws every entry.
    """
    if case.after is not None:
        yield replace(case, after=None)
        return
    X, Y, lam, p = case.problem.X, case.problem.Y, case.problem.lam, case.problem.p
    versions = [(X[:, kept], Y, lam) for kept in _parts(X.shape[1])]
    versions += [(X, Y[:, kept], lam) for kept in _parts(Y.shape[1])]
    versions += [(X[kept], Y[kept], lam) for kept in _parts(len(X))]
    versions.sort(key=lambda version: version[0].size + version[1].size)
    for digits in 1, 3:
        rounded = np.vectorize(lambda x, digits=digits: float(f"{x:.{digits}g}"))
        versions.append((rounded(X), rounded(Y), float(rounded(lam))))
    for version in versions:
        problem = Problem(*version, p)
        if problem.lam >= LEAST_FRACTION * problem.lambda_max:
            smaller = replace(case, problem=problem, U=None)
            if smaller.key != case.key:
                yield smaller


def _parts(size: int) -> Iterator[list[int]]:
    """The indices that remain when a half, or a single one, is left out."""
    everything = list(range(size))
    if size > 2:
        yield from (everything[: size // 2], everything[size // 2 :])
    if size > 1:
        yield from (everything[:i] + everything[i + 1 :] for i in everything)


def _size(trial: Trial) -> tuple[int, bool, int]:
    """The number of entries, then whether it takes two calls, then the length of its text."""
    X, Y, lam = trial.problem.X, trial.problem.Y, trial.problem.lam
    return X.size + Y.size, trial.case.after is not None, len(str([X.tolist(), Y.tolist(), lam]))


@contextmanager
def _scratch_home() -> Iterator[None]:
    """Keep hypothesis from leaving a folder of caches where the user happens to be."""
    home = configuration.storage_directory(intent_to_write=False).path
    with TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(home)
