"""Problems whose optimum is known because the data were built to fit it."""

from dataclasses import dataclass

import numpy as np

from cmrlab.model import inputs
from cmrlab.model.inputs import Array
from cmrlab.model.norms import column_norms, conjugate, norm_1p, row_norms, unit_columns
from cmrlab.model.problem import Problem
from cmrlab.model.prox import prox_penalty

NEGLIGIBLE = 1e-30  # a smaller entry of B, as p near 1 gives, is set to zero
FAINT = 1e-6  # so is a response whose entries are all smaller, which the others would hide


@dataclass(frozen=True, eq=False)
class Planted:
    """A `problem` with its optimal `B`, `U` and `objective`, exact up to rounding in X and Y."""

    problem: Problem
    B: Array
    U: Array
    objective: float


def planted(
    n: int,
    d: int,
    m: int,
    p: float = 2,
    *,
    n_active: int | None = None,
    condition: float = 3.0,
    n_vanishing: int = 0,
    closeness: float = 0.5,
    lam: float = 1.0,
    seed: int = 0,
) -> Planted:
    """Choose B and U, then build X and Y so that the optimality conditions hold:

        X_jᵀU ∈ lam·∂‖B_j·‖_p for each row,    U_k ∈ ∂‖Y_k − X B_k‖₂ for each response.

    n_active     non-zero rows of B; by default a fifth of min(n, d), rounded up
    condition    the condition number of their columns of X (of n − 1 of them, if there are more)
    n_vanishing  responses that are fitted exactly
    closeness    the largest ‖X_jᵀU‖_q/lam among the zero rows; at 1, a row is about to enter
    """
    n, d, m = (inputs.as_count(*named, least=1) for named in (("n", n), ("d", d), ("m", m)))
    p, lam = inputs.as_exponent(p), inputs.as_positive("lam", lam)
    s = -(-min(n, d) // 5) if n_active is None else inputs.as_count("n_active", n_active)
    if s > d or inputs.as_count("n_vanishing", n_vanishing) > m:
        raise ValueError(f"n_active can be at most d = {d}, and n_vanishing at most m = {m}.")
    if inputs.as_positive("condition", condition) < 1:
        raise ValueError(f"condition must be at least 1, got {condition}.")
    if inputs.as_positive("closeness", closeness) > 1:
        raise ValueError(f"closeness must be at most 1, got {closeness}.")
    rng, q, r = np.random.default_rng(seed), conjugate(p), min(s, n - 1)

    # Moreau's identity splits any V into a row of B and a subgradient G of its norm.
    V = rng.normal(size=(r, m))
    V *= (rng.uniform(1.5, 4, r) / row_norms(V, q))[:, None]
    B: Array = np.zeros((d, m))
    V[:, abs(prox_penalty(V, 1.0, p)).max(axis=0, initial=0) < FAINT] *= p == 1
    B[:r] = prox_penalty(V, 1.0, p)
    G = V - B[:r]

    # Their columns are P·diag(spectrum)·Qᵀ, and X_jᵀU = G_j fixes the part of U in the span of P.
    P, Q = (np.linalg.qr(rng.normal(size=(size, r)))[0] for size in (n, r))
    spectrum = np.geomspace(1, 1 / condition, r)
    U = P @ (Q.T @ G / spectrum[:, None])
    scale = column_norms(U).max() / 0.7 or 1.0
    X: Array = rng.normal(size=(n, d)) * (scale / np.sqrt(n))
    X[:, :r], U = P * (scale * spectrum) @ Q.T, U / scale

    # The rest of U_k brings its norm to 1, except where the residual is to vanish.
    outside: Array = rng.normal(size=(n, m))
    for _ in range(2):
        outside = unit_columns(outside - P @ (P.T @ outside))
    noisy = rng.permutation(m) >= n_vanishing
    U += outside * np.sqrt(np.where(noisy, 1, 0.8**2) - column_norms(U) ** 2)

    # Every other column is scaled to the KKT ratio that it should have.
    G = X[:, r:].T @ U
    dual_norms = row_norms(G, q)
    wanted = np.minimum(dual_norms, closeness * rng.uniform(0.5, 1, d - r))
    wanted[: s - r] = 1
    if s < d:
        wanted[s - r + dual_norms[s - r :].argmax()] = closeness
    X[:, r:] *= wanted / dual_norms
    B[r:s] = _aligned_with(G[: s - r], q)

    B[abs(B) < NEGLIGIBLE] = 0
    order = rng.permutation(d)
    X, B = lam * X[:, order], B[order]
    fit = X @ B
    sigma = noisy * rng.uniform(0.1, 1, m) * (column_norms(fit).mean() or 1.0)
    problem = Problem(X, fit + sigma * U, lam, p)
    return Planted(problem, B, U, float(sigma.sum()) + lam * norm_1p(B, p))


def _aligned_with(G: Array, q: float) -> Array:
    """Rows b with equality in Hölder's inequality: ⟨b, G_j⟩ = ‖b‖_p‖G_j‖_q."""
    return np.sign(G) * (np.abs(G) / np.abs(G).max(axis=1, keepdims=True)) ** (q - 1)
