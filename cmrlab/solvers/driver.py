"""The one loop that runs every solver. It owns the certificate, the limits and the trace."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import TypeAlias

import numpy as np

from cmrlab.model import hidden_responses
from cmrlab.model.certificate import Certificate
from cmrlab.model.problem import Problem
from cmrlab.solvers.method import Goal, Method, State
from cmrlab.solvers.solution import Solution, Status, Step

Callback: TypeAlias = Callable[[Solution], object]

# A check costs about as much as a step, so most steps go without. The pause between checks is a
# third of the steps so far, up to ten, and in a long run half a percent of them.
EARLY_PAUSE, USUAL_PAUSE, LATE_PAUSE = 1 / 3, 10, 1 / 200
NOTICEABLE = 0.01  # the share of an open gap from which room for rounding is worth removing
LEAST_WAIT = 2000  # steps without progress, before a run counts as stalled
AT_FLOOR = 4  # a gap within this factor of its rounding margin will not close any further


def run(
    problem: Problem,
    method: Method,
    start: Certificate,
    goal: Goal,
    max_iter: int | None = None,
    trace: bool = False,
    callback: Callback | None = None,
) -> Solution:
    """Iterate until the gap is certified or a limit is met. Arguments are trusted."""
    method, goal = method.prepared(problem, goal)
    record = _Record(problem, start, goal, trace, callback, is_inner=False)
    return record.solution(_finish(method, start, record, max_iter))


def improve(
    problem: Problem, method: Method, start: Certificate, goal: Goal, max_iter: int
) -> tuple[Certificate, bool]:
    """A run inside a run: its best point, and whether that meets the goal."""
    method, goal = method.prepared(problem, goal)
    record = _Record(problem, start, goal, trace=False, callback=None, is_inner=True)
    converged = _finish(method, start, record, max_iter) is Status.CONVERGED
    return record.best, converged


def _finish(method: Method, start: Certificate, record: "_Record", max_iter: int | None) -> Status:
    budget = method.budget if max_iter is None else max_iter
    with np.errstate(all="ignore"):  # divergence is reported as a status
        return record.conclude(record.check(start) or _loop(method, start, record, budget))


def _loop(method: Method, start: Certificate, record: "_Record", max_iter: int) -> Status:
    states = iter(method.iterate(record.problem, start))
    unchecked: State | None = None
    next_check = 1
    while True:
        if record.t >= max_iter:
            ending = Status.MAX_ITER
        elif record.goal.is_overdue:
            ending = Status.MAX_TIME
        elif (state := next(states, None)) is None:
            ending = Status.MAX_TIME if record.goal.is_overdue else Status.SOLVER_STOPPED
        else:
            record.t = t = record.t + 1
            due = t >= next_check or isinstance(state, Certificate)
            if due:
                next_check = t + int(max(min(1 + EARLY_PAUSE * t, USUAL_PAUSE), LATE_PAUSE * t))
            unchecked = None if due or record.watched else state
            if unchecked is None and (status := record.check(state, on_the_clock=due)):
                return status
            continue
        return (unchecked is not None and record.check(unchecked)) or ending


class _Record:
    """The best bounds of a run so far, and its trace."""

    def __init__(
        self,
        problem: Problem,
        start: Certificate,
        goal: Goal,
        trace: bool,
        callback: Callback | None,
        is_inner: bool,
    ) -> None:
        self.problem, self.best, self.t = problem, start, 0
        self.goal, self.is_inner = goal, is_inner
        self.tracing, self.callback, self.watched = trace, callback, trace or callback is not None
        self._milestone = 0, math.inf  # the step at which the gap last fell, and that gap
        self.steps: list[Step] = []
        self.began = perf_counter()

    def check(self, state: State, on_the_clock: bool = True) -> Status | None:
        """Take in one iterate, and say whether the run is over."""
        entered = perf_counter()
        now = self._certify(state)
        if not math.isfinite(now.primal.loss) or math.isnan(now.primal.penalty + now.lower_bound):
            return Status.DIVERGED
        # The best dual point may owe its lead to extended precision, which the new one has not had.
        may_lead = now.lower_bound + now.dual.rounding > self.best.lower_bound
        latest = self._sharpened_if_needed(now) if may_lead else now
        if latest.lower_bound <= self.best.lower_bound:
            latest = self._sharpened_if_needed(Certificate(latest.primal, self.best.dual))
        proved, dual = self._proves(latest), latest.dual
        # The latest B is preferred: an earlier one may be a warm start without exact zeros.
        is_last = not proved and self._is_beyond_precision(latest)
        keep_latest = proved or is_last or now.objective <= self.best.objective
        self.best = latest if keep_latest else Certificate(self.best.primal, dual)
        stop = self.watched and self._report(now, perf_counter() if on_the_clock else entered)
        if proved or stop:
            return Status.CONVERGED if proved else Status.CALLBACK
        return Status.PRECISION if is_last else Status.STALLED if self._has_stalled() else None

    def conclude(self, status: Status) -> Status:
        if not self._proves(self.best) and self.best.rounding > NOTICEABLE * self.best.absolute_gap:
            self.best = self.best.sharpened()
        return Status.CONVERGED if self._proves(self.best) else status

    def solution(self, status: Status) -> Solution:
        return self._snapshot(self.best.audited(), status, perf_counter(), tuple(self.steps))

    def _certify(self, state: State) -> Certificate:
        problem = self.problem
        if isinstance(state, Certificate):
            if state.primal.problem is problem is state.dual.problem:
                return state
            state = state.B, state.U  # bounds for a subproblem, say, prove nothing here
        return Certificate.within_run(problem, *state)

    def _allowed(self, certificate: Certificate) -> float:
        """The largest absolute gap that meets the goal."""
        goal = self.goal
        if goal.tol == math.inf:
            return goal.absolute_tol
        allowed = min(goal.tol * certificate.objective, goal.absolute_tol)
        if certificate.absolute_gap - certificate.rounding <= allowed and (
            limit := self._limit(certificate)
        ):
            return min(allowed, limit.gap)
        return allowed

    def _limit(self, certificate: Certificate) -> hidden_responses.Limit | None:
        return None if self.is_inner else hidden_responses.limit(certificate.primal, self.goal.tol)

    def _has_stalled(self) -> bool:
        """Whether the absolute accuracy is met, and twice the steps have not narrowed the gap."""
        (t, gap), now = self._milestone, self.best.absolute_gap
        if now < (1 - NOTICEABLE) * gap:
            self._milestone = self.t, now
            return False
        return now <= self.goal.absolute_tol < math.inf and self.t > 2 * t + LEAST_WAIT

    def _is_beyond_precision(self, certificate: Certificate) -> bool:
        """Whether tol is met, and only rounding keeps the gap too large for some response."""
        floor = self.problem.data.last_digits * certificate.objective
        return (
            self.t > 0
            and certificate.gap <= self.goal.tol < math.inf
            and certificate.absolute_gap <= AT_FLOOR * certificate.rounding
            and (limit := self._limit(certificate)) is not None
            and limit.gap < AT_FLOOR * floor
        )

    def _proves(self, certificate: Certificate) -> bool:
        return certificate.absolute_gap <= self._allowed(certificate) < math.inf

    def _sharpened_if_needed(self, certificate: Certificate) -> Certificate:
        """Pay for sharper bounds only where room for rounding is all that keeps the gap open."""
        allowed, gap = self._allowed(certificate), certificate.absolute_gap
        reachable = allowed > self.problem.data.last_digits * certificate.objective
        if reachable and gap > allowed >= gap - certificate.rounding:
            return certificate.sharpened()
        return certificate

    def _report(self, now: Certificate, paused: float) -> bool:
        """Trace and call back, with the clock stopped since `paused`."""
        if self.tracing:
            bounds = now.objective, now.lower_bound, self.best.gap
            self.steps.append(Step(self.t, paused - self.began, *bounds, now.note))
        stop = self.callback is not None and self.callback(
            self._snapshot(now, Status.RUNNING, paused)
        )
        self.began += perf_counter() - paused
        return bool(stop)

    def _snapshot(
        self, point: Certificate, status: Status, time: float, trace: tuple[Step, ...] = ()
    ) -> Solution:
        return Solution(
            B=point.primal.copy_of_B(),
            U=point.U.copy(),
            objective=point.objective,
            lower_bound=point.lower_bound,
            gap=point.gap,
            lam=self.problem.lam,
            p=self.problem.p,
            status=status,
            n_iter=self.t,
            seconds=time - self.began,
            trace=trace,
        )
