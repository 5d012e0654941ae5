"""`fit` uses the identifiers and the dates that it has seen."""

import numpy as np
import pandas as pd
import pytest

import cmrlab

DAYS = pd.date_range("2023-11-20", periods=120)


@pytest.fixture
def fit(cli):
    def run(table, *options):
        table.to_csv("t.csv", index=False)
        result = cli("fit", "t.csv", "--targets", "c0,c1", "--json", *options)
        assert (result.status, result.err) == (0, "")
        return result.data

    return run


def visits(subjects=30):
    """Four visits each, scattered. No feature has to do with a response."""
    rng, subject = np.random.default_rng(0), np.tile(np.arange(subjects), 4)
    values = rng.normal(size=(subjects, 32))[subject] + rng.normal(0, 0.2, (len(subject), 32))
    return pd.DataFrame(values.round(3)).add_prefix("c"), subject


def walks(n=120, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, 14)).cumsum(axis=0)
    return pd.DataFrame(values.round(3)).add_prefix("c")


def shuffled(table):
    return table.sample(frac=1, random_state=0)


def mean_r2(data):
    return np.mean(list(data["r2"].values()))


@pytest.mark.parametrize("form", ["{}", "S-{}", "4.{}"])
def test_an_identifier_that_recurs_gives_the_groups(fit, form):
    table, subject = visits()
    table["subject_id"] = [form.format(s + 1) for s in subject]
    data = fit(table, "--cv")
    assert "in 30 groups, by 'subject_id'" in data["origin"]
    assert mean_r2(data) < 0.2
    assert data["r2"] == fit(table, "--cv", "--groups", "subject_id")["r2"]
    assert fit(table)["selected"] == []


@pytest.mark.parametrize(("subjects", "groups"), [(9, None), (10, "patient")])
@pytest.mark.parametrize("form", ["{}", "P{}"])
def test_ten_values_must_recur(fit, form, subjects, groups):
    table, subject = visits(subjects)
    assert fit(table.assign(patient=list(map(form.format, subject))))["groups"] == groups


def test_names_that_are_too_many_for_a_category_give_the_groups(fit):
    table, subject = visits(110)
    assert fit(table.assign(farm=[f"F{s}" for s in subject]))["groups"] == "farm"


def test_the_coarsest_identifier_is_taken_unless_an_option_overrules(fit):
    table, subject = visits()
    table = table.assign(subject_id=subject, family_id=subject // 2, site_id=subject % 4)
    assert fit(table)["groups"] == "family_id"
    for options in "--groups subject_id", "--ignore family_id", "--keep family_id":
        assert fit(table, *options.split())["groups"] == "subject_id"
    assert fit(table, "--ignore", "family_id,subject_id")["groups"] is None


def test_an_identifier_of_a_few_sites_changes_nothing(fit):
    table, subject = visits()
    data = fit(table.assign(site_id=subject % 4), "--cv")
    assert data["r2"] == fit(table, "--cv")["r2"]
    assert "Fewer than 10 values recur in 'site_id'" in data["origin"]


def test_a_row_with_no_identifier_is_a_group_of_its_own(fit):
    table, subject = visits()
    assert "in 32 groups" in fit(table.assign(patient=["", "", *subject[2:]]))["origin"]


def test_too_many_folds_for_the_groups_names_their_column(cli):
    table, subject = visits(10)
    table.assign(patient=subject).to_csv("t.csv")
    result = cli("fit", "t.csv", "--targets", "c0", "--cv", 12)
    assert "from 2 to 10 folds for 10 groups of 'patient'" in result.err


MONTHS = pd.date_range("2003-01-01", periods=120, freq="MS")
HOURS = pd.date_range("2024-03-01", periods=120, freq="h")
DATES = {
    "ISO": {"when": DAYS},
    "day first": {"when": DAYS.strftime("%d/%m/%Y")},
    "month first": {"when": DAYS.strftime("%m/%d/%y")},
    "month names": {"when": DAYS.strftime("%d %b %Y")},
    "months": {"when": MONTHS.strftime("%b-%y")},
    "year and month": {"when": MONTHS.strftime("%Y %b")},
    "quarters": {"when": [f"{1990 + i // 4} Q{i % 4 + 1}" for i in range(120)]},
    "weeks": {"when": pd.date_range("2020-06-01", periods=120, freq="W").strftime("%G-W%V")},
    "serial days": {"date": range(45_000, 45_120)},
    "date and time apart": {"when": HOURS.strftime("%Y-%m-%d"), "at": HOURS.strftime("%H:%M")},
    "years": {"year": range(1900, 2020)},
}


@pytest.mark.parametrize("form", DATES)
def test_dependence_is_found_in_the_order_of_the_dates(fit, form):
    table = walks().assign(**DATES[form])
    data, expected = fit(shuffled(table)), fit(table, "--ordered")
    assert (data["ordered_by"], data["dependence"]) == (next(iter(DATES[form])), None)
    assert (data["lam"], data["coef"]) == (expected["lam"], expected["coef"])


@pytest.mark.parametrize("options", [[], ["--ordered"]])
@pytest.mark.parametrize("arrange", [shuffled, lambda table: table[::-1]])
def test_later_rows_are_predicted_from_earlier_ones(fit, arrange, options):
    table = walks()
    data = fit(arrange(table.assign(day=DAYS)), "--cv", *options)
    model = cmrlab.CMRCV(ordered=True).fit(table.iloc[:, 2:], table.iloc[:, :2])
    assert list(data["r2"].values()) == pytest.approx(model.r2_)
    assert "neighbours in 'day' are alike" in data["origin"]


def test_dates_change_nothing_for_independent_rows(fit):
    table = walks().diff().dropna()
    table["c0"] += table.c2
    data = fit(shuffled(table.assign(day=DAYS[1:])), "--cv")
    assert (data["ordered_by"], data["r2"]) == (None, fit(shuffled(table), "--cv")["r2"])


def test_the_date_that_shows_dependence_is_taken(fit):
    born = np.random.default_rng(0).permutation(DAYS - pd.Timedelta(days=9000))
    assert fit(shuffled(walks().assign(born=born, seen=DAYS)))["ordered_by"] == "seen"


def test_rows_with_no_date_are_still_fitted(fit):
    data = fit(shuffled(walks().assign(day=[None, None, *DAYS[2:]])))
    assert (data["n"], data["ordered_by"]) == (120, "day")


def test_several_series_may_share_their_dates(fit):
    series = [walks(seed=i).assign(day=DAYS, station=name) for i, name in enumerate("ABCDEF")]
    data = fit(shuffled(pd.concat(series)))
    assert (data["ordered_by"], data["selected"]) == ("day", [])
    assert "6 series, by 'station'" in data["origin"]


def test_series_that_differ_only_in_level_are_not_ordered(fit):
    table, site = walks(121).diff().dropna(), np.arange(120) % 4
    table = table.assign(c0=table.c0 + 3 * site, site_id=site, day=DAYS[:30].repeat(4))
    assert fit(shuffled(table))["ordered_by"] is None


def test_groups_do_not_hide_dependence_in_time(fit):
    table = walks().assign(operator_id=np.arange(120) % 12)
    unaware = fit(table, "--cv")
    assert "time order" in unaware["dependence"]
    data = fit(shuffled(table.assign(day=DAYS)), "--cv")
    assert (data["groups"], data["ordered_by"]) == ("operator_id", "day")
    assert mean_r2(data) < mean_r2(unaware) - 0.2
