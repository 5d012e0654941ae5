"""What notebooks 4 to 7 draw from closed forms is true, and a reader may change lam."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from cmrlab import Problem
from cmrlab.course import valley
from cmrlab.course.admm import homework
from cmrlab.course.runs import minimiser
from cmrlab.course.smoothing import figures

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    with plt.rc_context():
        yield
    plt.close("all")


@pytest.mark.parametrize("mu", [0.1, 2, 10])
def test_the_star_and_the_ring_are_the_minimisers(mu):
    assert_allclose(valley.B_HAT, minimiser(valley.PROBLEM), atol=1e-4)
    assert_allclose(valley.smoothed_minimiser(mu), minimiser(valley.PROBLEM, mu), atol=1e-4)


@pytest.mark.parametrize("mu", [1, 6])
def test_the_bar_that_is_called_the_bias_is_the_bias(mu):
    line = Problem([1, 0], [10, 1.6], lam=0.6)
    b_hat, b_tilde = minimiser(line), minimiser(line, mu)
    figures.bias_begins(mu)
    bar = max(plt.gcf().axes[1].lines, key=lambda each: each.get_linewidth())
    ends = [[b_tilde.item(), line.objective(b)] for b in (b_hat, b_tilde)]
    assert_allclose(bar.get_xydata(), ends, atol=1e-3)


@pytest.mark.notebook
@pytest.mark.filterwarnings("default")
def test_notebook_6_runs_at_a_lam_that_leaves_no_bias():
    cells = json.loads((NOTEBOOKS / "06-choosing-mu.ipynb").read_text("utf-8"))["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    code = "\n".join(source for source in sources if not source.startswith("sliders("))
    namespace = {}
    exec(code.replace("\nlam = 0.5\n", "\nlam = 3\n"), namespace)
    assert namespace["problem"].lam == 3


@pytest.mark.parametrize("careless_axis", [0, 1])
def test_an_admm_step_that_divides_by_a_zero_norm_is_not_correct(careless_axis):
    def soft_threshold(A, amount, axis):
        size = np.linalg.norm(A, axis=axis, keepdims=True)
        divisor = size if axis == careless_axis else np.maximum(size, amount)
        return A * np.maximum(size - amount, 0) / divisor

    def step(X, Y, lam, rho, B, R, U):
        eta = 1 / np.linalg.norm(X, 2) ** 2
        B = soft_threshold(B + eta * X.T @ (U / rho + Y - R - X @ B), eta * lam / rho, axis=1)
        R = soft_threshold(U / rho + Y - X @ B, 1 / rho, axis=0)
        return B, R, U + rho * (Y - X @ B - R)

    assert "divide 0 by 0" in homework.step.judge(step).hint
