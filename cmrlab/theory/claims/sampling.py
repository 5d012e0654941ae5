"""Monte Carlo estimates with confidence limits. Each limit is wrong with probability ≤ LEVEL."""

from cmrlab.theory.claims.check import assume
from cmrlab.theory.claims.inequality import Inequality

LEVEL = 1e-3


def clopper_pearson(events: int, trials: int) -> tuple[float, float]:
    """The exact one-sided limits for the probability of an event (Clopper and Pearson, 1934).

    >>> [round(limit, 5) for limit in clopper_pearson(0, 1000)]
    [0.0, 0.00688]
    """
    from scipy.special import betaincinv

    if not 0 <= events <= trials:
        raise ValueError(f"events must be between 0 and trials = {trials}, got {events}.")
    low = betaincinv(events, trials - events + 1, LEVEL) if events else 0
    high = betaincinv(events + 1, trials - events, 1 - LEVEL) if events < trials else 1
    return float(low), float(high)


def probability_at_most(
    estimate: float, bound: float, limits: tuple[float, float] | None = None
) -> Inequality:
    """The claim estimate ≤ bound. Without confidence limits, the estimate is taken as exact."""
    assume("a bound on the probability that is below 1", bound < 1)
    return Inequality(estimate, "≤", bound, limits=limits)


def frequency_at_most(events: int, trials: int, bound: float) -> Inequality:
    return probability_at_most(events / trials, bound, clopper_pearson(events, trials))
