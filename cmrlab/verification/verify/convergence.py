"""Whether a solver stops before it has converged."""

from functools import partial

import numpy as np

from cmrlab.model.inputs import Array
from cmrlab.model.kkt import start_thresholds
from cmrlab.verification.verify.probes import Probes
from cmrlab.verification.verify.trial import Trial

MAX_PROBE_ERROR = 0.1  # a larger median error on the probes is no matter of stopping early
MAX_UNCONVERGED_ERROR = 0.6  # nor is a larger error on the failure
EASIER = 0.01  # a wrong formula is wrong on the easiest problem too; a slow method is not


def is_unconverged(probes: Probes, trial: Trial, others: list[Trial]) -> bool:
    """Whether it is nearly right on easy problems, and unconverged here and on another failure."""
    if trial.error > MAX_UNCONVERGED_ERROR:
        return False
    if np.median([x.error for x in probes.noisy]) > MAX_PROBE_ERROR:
        return False
    wrong = [x for x in probes.noisy + probes.hard + probes.exact + others if x.failed]
    if not wrong or any(map(_diverged, wrong)):
        return False
    if probes.easiest.failed and probes.easiest.error > EASIER * max(x.error for x in wrong):
        return False
    worst = sorted(wrong, key=lambda x: -x.error)[:4]
    moves = partial(moves_with_unused_feature, probes)
    return moves(trial) and any(map(moves, worst))


def moves_with_unused_feature(probes: Probes, trial: Trial) -> bool:
    """Whether the answer changes when an unused feature is added, as a converged one cannot.

    One such feature lives on two samples of its own, and shortens any step of 1/‖X‖₂². The other is
    a weaker copy of a useful feature, and misleads the first steps of any method. Each is compared
    with faint versions of itself, which rules out chance and the change of shape.
    """
    if trial.B is None:
        return False
    problem = trial.problem
    X, Y = (np.pad(A, ((0, 2), (0, 0))) for A in (problem.X, problem.Y))
    apart = np.r_[np.zeros(problem.n), 1, -1] * np.linalg.norm(X, 2)
    copy = 0.7 * X[:, start_thresholds(trial.judged)[: problem.d].argmax()]

    def moves_with(feature: Array) -> bool:
        faint, mirrored, strong = variants = [
            probes.on(np.c_[size * feature, X], Y, problem.lam) for size in (0.01, -0.01, 1)
        ]
        if not all(
            x.B is not None and abs(x.B[0]).max() <= 1e-6 * abs(x.B).max() for x in variants
        ):
            return False
        by_chance, moved = (abs(x.error - faint.error) for x in (mirrored, strong))
        return faint.failed and moved > max(0.1 * faint.error, probes.tol / 2, 100 * by_chance)

    return moves_with(apart) or moves_with(copy)


def _diverged(trial: Trial) -> bool:
    """Whether the answer is far worse than B = 0, where any method starts."""
    at_zero = trial.problem.loss(trial.problem.Y)
    return trial.B is None or not trial.optimum.objective <= 2 * at_zero * (1 - trial.error)
