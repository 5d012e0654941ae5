import numpy as np
import pytest
from support import BASE_X, BASE_Y

import cmrlab
from cmrlab.cli.term_options import parse
from cmrlab.losses import Calibrated, Huber, Nuclear, Squared
from cmrlab.penalties import ElasticNet, Groups, Rows, SparseGroup


@pytest.fixture(autouse=True)
def _inputs(cli):
    np.savez("data.npz", X=BASE_X, Y=BASE_Y, lam=0.6)
    np.save("B.npy", [7.0, 0])


@pytest.mark.parametrize(
    ("role", "text", "term"),
    [
        ("loss", "Calibrated", Calibrated()),
        ("loss", "squared:1,2", Squared([1, 2])),
        ("loss", "huber:1.5", Huber(1.5)),
        ("loss", "HUBER: Delta = 1.5", Huber(1.5)),
        ("penalty", "nuclear", Nuclear()),
        ("penalty", "rows:NonNegative", Rows(nonnegative=True)),
        ("penalty", "rows:inf:weights=2:nonnegative=false", Rows(np.inf, [2])),
        ("penalty", "elastic-net:0.5:p=1", ElasticNet(0.5, 1)),
        ("penalty", "SparseGroup:0.5", SparseGroup(0.5)),
        ("penalty", "groups:10,10,2:weights=1,3", Groups([10, 10, 2], [3, 3, 1])),
        ("loss", "rows:1", Rows(1)),
        ("penalty", "groups:a,A", Groups(["a", "A"])),
    ],
)
def test_what_may_be_typed(role, text, term):
    assert parse(role, text) == term


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--loss lasso", "one of calibrated, squared[:SIGMA], huber:DELTA, nuclear"),
        ("--penalty lasso", "rows[:P][:weights=WEIGHTS,...][:nonnegative], groups:LABELS,..."),
        ("--loss huber", "it needs its delta. Its form is huber:DELTA."),
        ("--loss huber:-1", "delta must be positive"),
        ("--loss huber:1:2", "delta is given twice"),
        ("--loss huber:sigma=1", "no setting 'sigma=1'"),
        ("--loss nuclear:1", "no setting '1'"),
        ("--penalty rows:positive", "p cannot be read from 'positive'"),
        ("--penalty rows:nonnegative=2", "true or false"),
        ("--penalty groups:0,,1", "labels cannot be read"),
        ("--penalty groups:0,0,1", "labels needs 2 entries"),
        ("--penalty rows:1 --p 3", "--p says 3"),
        ("--penalty nuclear --p 2", "--p applies to rows and elastic-net"),
        ("--penalty nuclear --rigorous", "no rigorous proof"),
    ],
)
def test_a_bad_model_exits_with_2_and_says_what_is_possible(cli, options, message):
    result = cli("certify", "data.npz", "B.npy", *options.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_compare_follows_the_model_and_names_it(cli):
    np.savez("bare.npz", X=BASE_X, Y=BASE_Y, p=1.0)
    model = "--loss", "squared", "--penalty", "elastic-net:1"
    data = cli("compare", "bare.npz", *model, "--solvers", "admm", "--json").data
    assert (data["lam"], data["agree"]) == (pytest.approx(1), True)
    assert data["model"]["loss"] == {"name": "Squared", "sigma": 1}
    assert data["model"]["penalty"] == {"name": "ElasticNet", "ridge": 1, "p": 1}
    assert "The model is loss=Squared(sigma=1), penalty=ElasticNet(ridge=1, p=1)." in data["origin"]
    ours, *theirs = data["rows"]
    assert ours["confirmed_by"] in [row["name"] for row in theirs]
    assert {row["confirmed_by"] for row in theirs} == {"admm"}


def test_a_certificate_brings_its_model(cli):
    X, Y = [[1, 0], [0, 0], [1, 0], [0, 1]], [10, 4, 99, 5]
    problem = cmrlab.Problem(X, Y, 0.6, free=[1], observed=[True, True, False, True])
    cmrlab.certify(problem, [7, 5]).save("proof.npz")
    result = cli("certify", "proof.npz", "proof.npz", "--json", "--p", 1)
    assert (result.status, result.data["objective"]) == (0, pytest.approx(9.2))
    assert (result.data["p"], result.data["model"]["free"]) == (1, [1])
    data = cli("certify", "proof.npz", "proof.npz", "--json", "--loss", "squared").data
    assert (data["objective"], data["model"]["n_missing"]) == (pytest.approx(16.7), 1)
    for command, message in [
        ("fit proof.npz", "fit is for CMR alone"),
        ("compare proof.npz --ignore x1", "cannot be used"),
        ("compare proof.npz --targets y1", "cannot be used"),
        ("compare proof.npz --loss nuclear", "cannot take `observed`"),
        ("recheck proof.npz --rigorous", "no rigorous proof"),
    ]:
        result = cli(*command.split())
        assert (result.status, message in result.err) == (2, True)


def test_a_certificate_of_cmr_is_plain_data(cli):
    assert cli("certify", "data.npz", "B.npy", "--p", 1, "--save", "proof.npz").status == 0
    assert cli("fit", "proof.npz", "--ignore", "x2", "--lam", 1, "--json").data["p"] == 1
