"""Families of problems that are stated by their data, and in which B = 0 is far from optimal."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import cmrlab
from cmrlab import strategies


@dataclass(frozen=True, kw_only=True)
class Family:
    """X is tall, wide or short of rank, up to 10×14, and there are up to 4 responses.

    X and Y each come in units from 1e-8 to 1e8, and p is any of `strategies.exponents()`.

    condition  the most that the non-zero singular values of X are apart
    least_lam  as a share of lambda_max
    spread     the most that the lengths of the responses are apart
    noise      the lengths to choose from for the part of each response that X cannot reach, as a
               share of the part that it can. Where X has full row rank, there is no such part.
    noisy      X never has full row rank, so that part is always there
    """

    condition: float
    least_lam: float
    spread: float
    noise: tuple
    noisy: bool = False
    least_m: int = 1
    independent: bool = False  # then d is cut to the rank of X

    @st.composite
    def problems(draw, self, exponents=None):
        rng = np.random.default_rng(draw(strategies.seeds()))
        n, d, m = (
            draw(st.integers(2, 10)),
            draw(st.integers(1, 14)),
            draw(st.integers(self.least_m, 4)),
        )
        rank = max(min(n - self.noisy, d) - draw(st.sampled_from([0, 0, 1])), 1)
        d = rank if self.independent else d
        P, Q = (np.linalg.qr(rng.normal(size=(size, size)))[0] for size in (n, d))
        X = P[:, :rank] / np.geomspace(1, draw(_between(self.condition, 1)), rank) @ Q[:rank]

        # Every direction of X, the weakest too, carries a like share of each response.
        shares = rng.choice([-1, 1], (rank, m)) * rng.uniform(1, 2, (rank, m))
        signal, noise = P[:, :rank] @ shares, P[:, rank:] @ rng.normal(size=(n - rank, m))
        level = draw(st.sampled_from(self.noise))
        Y = _unit_columns(signal) + level * _unit_columns(noise)
        Y /= np.geomspace(1, draw(_between(self.spread, 1)), m)
        X, Y = (A * 10.0 ** draw(st.integers(-8, 8)) for A in (X, Y))

        # At the largest lam, the longest response alone still moves B well away from 0.
        p = draw(strategies.exponents() if exponents is None else exponents)
        most = cmrlab.lambda_max(X, Y[:, 0], p) / 2
        least = self.least_lam * cmrlab.lambda_max(X, Y, p)
        return cmrlab.Problem(X, Y, draw(_between(min(least, most), most)), p)


def _between(first, last):
    """Five values evenly apart in logarithm, so that both ends are drawn often."""
    return st.integers(0, 4).map(np.geomspace(first, last, 5).item)


def _unit_columns(A):
    return A / np.linalg.norm(A, axis=0) if A.any() else A
