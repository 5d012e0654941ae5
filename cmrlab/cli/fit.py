"""Fit your own data, and report the selected features with a certified gap."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import cmrlab
from cmrlab.cli import problem_options
from cmrlab.cli.reply import Exit, Reply
from cmrlab.display import Table
from cmrlab.io import names, writing
from cmrlab.io.dataset import Dataset, counted

if TYPE_CHECKING:
    from cmrlab.io.preparation import Prepared

FOLDS = 5
INTERCEPT = "(Intercept)"
MOST_COLUMNS = 8  # of coefficients, in a terminal


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help=problem_options.FORMATS)
    problem_options.add_columns(parser)
    parser.add_argument(
        "--keep",
        type=names.split,
        action="extend",
        default=[],
        metavar="A,B",
        help="columns to use whatever they look like: as numbers, or else as categories",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--lam", type=float, help="for standardised X and Y (default: above what noise reaches)"
    )
    choice.add_argument(
        "--cv",
        type=int,
        nargs="?",
        const=FOLDS,
        metavar="FOLDS",
        help=f"choose lam by cross-validation (default {FOLDS} folds)",
    )
    problem_options.add_exponent(parser)
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--groups", metavar="COLUMN", help="rows that share its value may be alike")
    rows.add_argument("--ordered", action="store_true", help="the rows are in time order")
    parser.add_argument("--refit", action="store_true", help="undo the shrinkage of what is chosen")
    parser.add_argument("--tol", type=float, default=1e-8, help="the gap to certify (default 1e-8)")
    parser.add_argument("--max-time", type=float, metavar="SECONDS", help="for the fit")
    parser.add_argument("--predict", type=Path, metavar="NEW", help="a table of rows to predict")
    parser.add_argument(
        "--out", type=Path, metavar="OUT.csv", help="write the coefficients, or the predictions"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the coefficients")


def run(options: Namespace) -> Reply:
    from cmrlab.io.preparation import prepare, prepare_new  # loads pandas and scikit-learn

    _check_outputs(options)
    prepared = prepare(
        options.file, problem_options.selection(options), options.keep, options.groups
    )
    data = prepared.data
    _check_data(data, options)
    X_new, about_new = None, ""
    if options.predict:
        X_new, about_new = prepare_new(options.predict, prepared.feature_map, options.encoding)

    model, source = _estimator(options, prepared)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cmrlab.ConvergenceWarning)
        warnings.simplefilter("ignore", cmrlab.NothingSelectedWarning)
        warnings.simplefilter("ignore", cmrlab.DependenceWarning)
        model.fit(data.X, data.Y, groups=prepared.groups)
    model.selected_names_ = [data.features[j] for j in model.selected_]
    model.response_names_ = data.responses
    undone = [str(w.message) for w in caught if issubclass(w.category, cmrlab.ConvergenceWarning)]

    penalty = "each category is a group" if prepared.feature_map.levels else f"p = {model.p:g}"
    heading = (
        f"{data.origin}\nlam = {model.lam_:.6g} ({source}) applies to Y and X standardised to "
        f"columns of norm sqrt(n); {penalty}."
    )
    if data.lam is not None:
        heading += "\nThe file's lam is for X as it is, and was not used."
    shown = [heading, *_selection(model, options, prepared.groups), _responses(model)]
    if model.dependence_:
        shown.append(f"{model.dependence_} Use --ordered or --groups COLUMN.")
    shown.append("\n".join([_verdict(model), *(str(warning.message) for warning in caught)]))
    if written := [*filter(None, [about_new]), *_write(model, data, X_new, options)]:
        shown.append("\n".join(written))
    status = Exit.GOOD if model.solution_.converged and not undone else Exit.UNDECIDED
    told = {"left_out": prepared.left_out, "missing": prepared.missing, "unfinished": undone}
    origin = f"{heading}\n{about_new}".strip()
    return Reply(status, shown, _as_data(model, data) | told | {"origin": origin})


def _check_outputs(options: Namespace) -> None:
    if options.predict and not options.out:
        raise ValueError("--predict needs --out OUT.csv, for the predictions.")
    inputs = options.file, options.predict
    if options.out:
        writing.check_output_path("--out", options.out, [".csv"], *inputs)
    if options.plot:
        writing.check_output_path("--plot", options.plot, writing.FIGURE_SUFFIXES, *inputs)


def _check_data(data: Dataset, options: Namespace) -> None:
    if data.model is not None:
        raise ValueError(
            f"{options.file} is a certificate of {data.model}, and fit is for CMR alone. "
            "compare and certify take it."
        )
    for what, given in ("features", data.features), ("responses", data.responses):
        try:
            names.require_distinct(given, range(len(given)))
        except ValueError as error:
            raise ValueError(f"Among the {what} of {options.file}, {error}.") from None
    if len(data.Y) < 2:
        raise ValueError(f"{data.origin} A fit needs at least 2 rows.")


def _estimator(options: Namespace, prepared: "Prepared") -> tuple[Any, str]:
    """The estimator, and where it gets its lam."""
    p, n = problem_options.exponent(options, prepared.data), len(prepared.data.Y)
    settings = {name: getattr(options, name) for name in ("tol", "refit", "ordered", "max_time")}
    settings["fill"] = True
    if categories := prepared.feature_map.levels:
        if p != 2:
            raise ValueError(
                f"A category is selected as a whole, which needs p = 2. For --p {p:g}, leave out "
                f"{names.listed(categories)} with --ignore."
            )
        settings["penalty"] = cmrlab.penalties.Groups(prepared.feature_map.labels)
    if options.cv is None:
        source = "above what noise reaches" if options.lam is None else "from --lam"
        return cmrlab.CMR(options.lam, p, **settings), source
    if not 2 <= options.cv <= n:
        raise ValueError(f"--cv needs from 2 to {n} folds for {n} rows, got {options.cv}.")
    return cmrlab.CMRCV(p, options.cv, **settings), f"from {options.cv}-fold cross-validation"


def _selection(model: Any, options: Namespace, groups: Any) -> Iterator[str | Table]:
    from cmrlab.regression.estimators import FEWEST_UNITS

    m, d = model.coef_.shape
    if not len(model.selected_):
        if options.cv:
            why = "no lam predicted held-out rows better than the mean did."
        elif options.lam is None and groups is not None and len(set(groups)) < FEWEST_UNITS:
            why = f"to stand out from chance takes {FEWEST_UNITS} groups or more. Try --cv."
        elif options.lam is None:
            why = "none stands out from chance at the 5% level. For prediction, try --cv."
        else:
            why = f"lam is not below lambda_max = {model.lambda_max_:.6g}. Lower it, or use --cv."
        yield f"No feature was selected: {why}"
        return
    selected = f"Selected {len(model.selected_):,} of {counted(d, 'feature')}."
    if m > MOST_COLUMNS:
        selected += f" These are the first {MOST_COLUMNS} of {m} responses; --out writes all."
    refitted = ", refitted by least squares" if options.refit else ""
    yield f"{selected} Coefficients are in the file's units{refitted}."
    B = model.coef_.T[model.selected_, :MOST_COLUMNS]
    rows = [[name, *map(_number, b)] for name, b in zip(model.selected_names_, B, strict=True)]
    yield Table(["feature", *model.response_names_[:MOST_COLUMNS]], rows, "l" + "r" * B.shape[1])


def _responses(model: Any) -> Table:
    columns = {"intercept": model.intercept_, "noise level": model.sigma_}
    if hasattr(model, "r2_"):
        columns["held-out R²"] = model.r2_
    rows = [
        [name, *map(_number, values)]
        for name, *values in zip(model.response_names_, *columns.values(), strict=True)
    ]
    return Table(["response", *columns], rows, "l" + "r" * len(columns))


def _verdict(model: Any) -> str:
    if model.solution_.converged:
        return f"Certified: the relative gap is {model.gap_:.1e}."
    return (
        f"The fit did not converge: its gap is {model.gap_:.1e}, above --tol {model.tol:g}. "
        "Try a larger --lam, --tol or --max-time."
    )


def _write(model: Any, data: Dataset, X_new: Any, options: Namespace) -> Iterator[str]:
    if X_new is not None:
        writing.save_csv(options.out, [data.responses, *model.predict(X_new).tolist()])
        yield f"Wrote a prediction for each of its rows to {options.out}."
    elif options.out:
        rows = zip([INTERCEPT, *data.features], [model.intercept_, *model.coef_.T], strict=True)
        table = [[name, *(values + 0.0).tolist()] for name, values in rows]
        writing.save_csv(options.out, [["feature", *data.responses], *table])
        yield f"Wrote the coefficients to {options.out}."
    if options.plot:
        from cmrlab.plot.fit import MOST_ROWS

        inches = 2.8 + 0.2 * min(len(model.selected_), MOST_ROWS)
        panels = {model.plot_coefficients: inches}
        if options.cv:
            panels[model.plot_validation] = 3.4
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            writing.save_figure(options.plot, *panels, heights=list(panels.values()))
        yield f"Drew {options.plot}." + (f" {caught[0].message}" if caught else "")


def _as_data(model: Any, data: Dataset) -> dict[str, Any]:
    def by_response(values: Any) -> dict[str, float]:
        return dict(zip(data.responses, np.asarray(values).tolist(), strict=True))

    (n, d), solution = data.X.shape, model.solution_
    result = {"n": n, "d": d, "m": len(data.responses), "lam": model.lam_, "p": float(model.p)}
    result |= {
        "lambda_max": model.lambda_max_,
        "selected": model.selected_names_,
        "intercept": by_response(model.intercept_),
        "coef": {data.features[j]: by_response(model.coef_[:, j]) for j in model.selected_},
        "sigma": by_response(model.sigma_),
        "r2": by_response(model.r2_) if hasattr(model, "r2_") else None,
        "dependence": model.dependence_,
    }
    fields = "objective", "lower_bound", "gap", "converged", "status"
    return result | {field: getattr(solution, field) for field in fields}


def _number(value: float) -> str:
    return f"{value + 0.0:.4g}"  # adding zero turns -0 into 0
