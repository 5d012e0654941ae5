"""The tuned ADMM as a method of "auto", where nobody looks at its steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from cmrlab.model.certificate import Certificate
from cmrlab.model.problem import Problem
from cmrlab.solvers.fast.fast_method import FastMethod, Progress
from cmrlab.solvers.method import State
from cmrlab.solvers.tuned.admm import TunedADMM

LONGEST_PAUSE = 50  # steps between two certificates
FIRST_UNREST = 0.3  # of tol: the gap is mostly some times larger than the movement
HOPE = 1.5  # a certificate is formed once the gap should be within this factor of tol


@dataclass(frozen=True, kw_only=True)
class QuietADMM(FastMethod):
    """A certificate costs more than a step, so one is formed only when it is likely to pass.

    The gap falls about in proportion to the movement of ADMM's state, which is known for free.
    """

    name = "ADMM"

    patience: int = 20_000

    @classmethod
    def takes(cls, problem: Problem) -> bool:
        return True

    def iterate(self, problem: Problem, start: Certificate) -> Iterator[State]:
        progress, target, pause = Progress(start, self.patience), FIRST_UNREST * self.goal.tol, 0
        # The first step takes the start's B on trust, so its movement says nothing.
        for unrest, answer in islice(TunedADMM().steps(problem, start), 1, None):
            pause += 1
            if unrest < target or pause >= LONGEST_PAUSE or self.goal.is_overdue:
                yield (point := Certificate.within_run(problem, *answer()))
                progress.note(point, pause)
                if progress.has_stalled:
                    return
                target, pause = unrest * min(HOPE * self.goal.tol / point.gap, 1 / 2), 0
