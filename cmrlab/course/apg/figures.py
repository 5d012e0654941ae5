"""The figures of notebook 4."""

from collections.abc import Callable

import numpy as np

from cmrlab import plot
from cmrlab.course import panels, valley
from cmrlab.model.inputs import Array
from cmrlab.solvers.paper.apg import APG


def three_paths(mu: float, steps: int) -> None:
    """Steps of one size, μ/γ, on the valley: as it is, smoothed, and smoothed with momentum."""
    problem = valley.PROBLEM
    eta = mu / problem.gamma

    def without_momentum(dual: Callable[[Array], Array]) -> list[Array]:
        path = [valley.START]
        for _ in range(steps):
            G = problem.transpose_times(dual(problem.residual(path[-1])))
            path.append(problem.prox_penalty(path[-1] + eta * G, eta))
        return path

    runs = [
        ("Subgradient steps", without_momentum(problem.f.subgradient), None),
        ("Smoothed", without_momentum(lambda R: problem.f.smoothed_gradient(R, mu)), mu),
        ("Smoothed, with momentum", valley.path(APG(mu=mu), steps), mu),
    ]
    axes = panels(3, height=3.3)
    for ax, (name, path, width) in zip(axes, runs, strict=True):
        valley.draw(ax, path, width)
        ax.set_title(f"{name}\nerror {valley.error(path[-1]):.2f} after {steps} steps")
    valley.legend_below(axes[-1])


def huber(mus: list[float]) -> None:
    """The smoothed norm of one number, and its slope."""
    left, right = panels(2, height=3.3)
    plot.smoothed_norm(mus, ax=left)
    r = np.linspace(-1.5, 1.5, 601) * max(mus)
    right.plot([r[0], 0, np.nan, 0, r[-1]], [-1, -1, np.nan, 1, 1], "k")
    for mu in mus:
        right.plot(r, np.clip(r / mu, -1, 1))
    left.set_title("A parabola between the dots, |r| − μ/2 outside")
    right.set(xlabel="residual r", ylabel="slope U", title="The jump becomes a ramp of slope 1/μ")


def model(
    F_mu: Callable[[Array], float], Q: Callable[[Array, Array], float], centre: Array, reach: Array
) -> None:
    """F_μ and the model Q(V, ·) on the line from centre − reach to centre + reach."""
    s, at_V = np.linspace(-1, 1, 201), -0.6
    V = centre + at_V * reach
    true = np.array([F_mu(centre + each * reach) for each in s])
    above = np.array([Q(V, centre + each * reach) for each in s])
    best = above.argmin()
    (ax,) = panels(height=3.4)
    ax.plot(s, true, "k", label=r"$F_\mu$")
    ax.plot(s, above, "--", label="the model $Q_V$")
    ax.plot(at_V, F_mu(V), "ko", label="$V$, where they touch")
    ax.plot([s[best]] * 2, [above[best], true[best]], "C1o:", label="the model's lowest point")
    ax.set(xlabel="position along one line through V", ylabel="value")
    ax.set_ylim(true.min() - 0.1 * np.ptp(true), true.max() + 0.3 * np.ptp(true))
    ax.set_title(r"Going down the model takes $F_\mu$ down too")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def potential(Phi: Array, e: Array, e_without_momentum: Array, most: float) -> None:
    """Φ_t and the errors with and without momentum, from t = 1. `most` is LD²/2."""
    t = np.arange(1, len(Phi) + 1)
    left, right = panels(2)
    left.axhline(most, color="k", linestyle=":", label="$LD^2/2$")
    left.plot(t, Phi, "C2", label=r"the potential $\Phi_t$")
    left.plot(t, e * (t + 1) ** 2 / 4, "C0", label=r"its part $e_t/\theta_t^2$")
    left.set(xlabel="step t", ylabel="value", title="The potential never rises…")
    left.legend(loc="center right")
    right.loglog(t, 4 * most / (t + 1) ** 2, "k:", label="the bound (A.5)")
    right.loglog(t, e, label="with momentum")
    right.loglog(t, e_without_momentum, "--", label="without")
    right.set(xlabel="step t", ylabel="error $e_t$", title="…which holds the error under the bound")
    right.legend()
