"""Wrong answers that are right on most inputs. An exercise's own inputs must expose them."""

from itertools import product

import numpy as np
import pytest
from numpy.linalg import norm, svd

from cmrlab.course.calibration.homework import simulated_lam
from cmrlab.course.duality.homework import make_feasible
from cmrlab.course.guarantee.homework import largest_c
from cmrlab.course.models.homework import nuclear_prox
from cmrlab.course.proximal.homework import cut_peaks, elastic_net
from cmrlab.course.tables.homework import signs


def correlations(X, draws):
    return norm(X.T @ (draws / norm(draws, axis=1, keepdims=True)), axis=2)


def gaussian_quantile(X, draws):
    largest = correlations(X, draws).max(axis=1)
    return largest.mean() + 1.645 * largest.std()


def union_bound(X, draws):
    return np.quantile(correlations(X, draws), 1 - 0.05 / X.shape[1])


def one_length_for_all_columns(X, draws):
    U = draws / norm(draws, axis=(1, 2), keepdims=True) * np.sqrt(draws.shape[2])
    return np.quantile(norm(X.T @ U, axis=2).max(axis=1), 0.95)


def largest_entry_with_its_sign(X, U, lam, q):
    U = U / np.maximum(norm(U, axis=0), 1)
    return U / max(1, (X.T @ U if q == np.inf else norm(X.T @ U, q, axis=1)).max() / lam)


def threshold_divided_too(v, t, a):
    return (norm(v) > t / (1 + t * a)) * (1 - t / norm(v)) * v / (1 + t * a)


def threshold_on_the_largest_entry(v, t, a):
    return (abs(v).max() > t) * (1 - t / norm(v)) * v / (1 + t * a)


def smallest_entry_never_cut(v, t):
    theta = max(0, *(np.cumsum(np.sort(abs(v))[:0:-1]) - t) / np.arange(1, len(v)))
    return v.clip(-theta, theta)


def finite_q_only(X, Z, lam, q):
    return lam / ((abs(X.T @ (Z / norm(Z, axis=0))) ** q).sum(axis=1) ** (1 / q)).max()


def one_side_doubled(lead):
    return 2 * np.mean(np.array([*product([-1, 1], repeat=len(lead))]) @ lead >= abs(lead.sum()))


def tall_only(A, t):
    left, values, right = svd(A)
    return left[:, : len(values)] * (values - t).clip(0) @ right


def rank_one_only(A, t):
    left, values, right = svd(A)
    return (values[0] - t) * np.outer(left[:, 0], right[0])


MISSES = {
    gaussian_quantile: simulated_lam,
    union_bound: simulated_lam,
    one_length_for_all_columns: simulated_lam,
    largest_entry_with_its_sign: make_feasible,
    threshold_divided_too: elastic_net,
    threshold_on_the_largest_entry: elastic_net,
    smallest_entry_never_cut: cut_peaks,
    finite_q_only: largest_c,
    one_side_doubled: signs,
    tall_only: nuclear_prox,
    rank_one_only: nuclear_prox,
}


@pytest.mark.parametrize("answer", MISSES)
def test_a_near_miss_is_not_correct(answer):
    assert MISSES[answer].judge(answer).verdict == "not yet right"
