"""Fit your own data, and report the selected features with a certified gap."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cmrlab.cli import problem_options
from cmrlab.cli.reply import Exit, Reply
from cmrlab.io import names, writing
from cmrlab.io.dataset import Dataset
from cmrlab.verification.certify.certificate_file import saved_model

if TYPE_CHECKING:
    from cmrlab.cli.fitting import Fit
    from cmrlab.io.features.new_rows import NewRows

FOLDS = 5
INTERCEPT = "(Intercept)"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help=problem_options.FORMATS)
    problem_options.add_columns(parser)
    for option, what in (
        ("--keep", "to use whatever they look like: as numbers, or else as categories"),
        ("--category", "whose values are levels, even if they are numbers"),
    ):
        parser.add_argument(
            option,
            type=names.split,
            action="extend",
            default=[],
            metavar="A,B",
            help=f"columns {what}",
        )
    parser.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="VALUE",
        help="a number or a word that stands for a missing cell; may be repeated",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--lam",
        type=float,
        help="for standardised X and Y (default: from cross-validation with --predict, and "
        "otherwise such that pure noise rarely selects a feature)",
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
    parser.add_argument(
        "--groups",
        metavar="COLUMN",
        help="rows that share its value may be alike (default: an identifier that recurs)",
    )
    parser.add_argument("--ordered", action="store_true", help="the rows are in time order")
    parser.add_argument("--refit", action="store_true", help="undo the shrinkage of what is chosen")
    parser.add_argument("--tol", type=float, default=1e-8, help="the gap to certify (default 1e-8)")
    parser.add_argument("--max-time", type=float, metavar="SECONDS", help="for the fit")
    parser.add_argument("--predict", type=Path, metavar="NEW", help="a table of rows to predict")
    parser.add_argument(
        "--out", type=Path, metavar="OUT.csv", help="write the coefficients, or the predictions"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the coefficients")


def run(options: Namespace) -> Reply:
    # These load pandas and scikit-learn, which other commands do without.
    from cmrlab.cli import fit_report
    from cmrlab.cli.fitting import Fitter
    from cmrlab.io.features.new_rows import new_rows, read_new_table
    from cmrlab.io.features.preparation import prepare

    _check_outputs(options)
    selection = problem_options.selection(options, options.missing)
    prepared = prepare(options.file, selection, options.keep, options.groups, options.category)
    _check_data(prepared.data, options)
    table = read_new_table(options.predict, prepared, selection) if options.predict else None
    fit = Fitter(options, prepared, FOLDS).fit()
    new = None if table is None else new_rows(table, prepared, fit.model.selected_)

    heading, about_new = fit_report.heading(fit, prepared), [] if new is None else [new.origin]
    shown = [heading, *fit_report.results(fit, prepared, options)]
    if written := [*about_new, *_write(fit, prepared.data, new, options)]:
        shown.append("\n".join(written))
    status = Exit.GOOD if fit.model.solution_.converged and not fit.unfinished else Exit.UNDECIDED
    origin = "\n".join([heading, *about_new])
    return Reply(status, shown, fit_report.as_data(fit, prepared) | {"origin": origin})


def _check_outputs(options: Namespace) -> None:
    if options.predict and not options.out:
        raise ValueError("--predict needs --out OUT.csv, for the predictions.")
    inputs = options.file, options.predict
    if options.out:
        writing.check_output_path("--out", options.out, [".csv"], *inputs)
    if options.plot:
        writing.check_output_path("--plot", options.plot, writing.FIGURE_SUFFIXES, *inputs)


def _check_data(data: Dataset, options: Namespace) -> None:
    if (model := saved_model(options.file)) is not None:
        raise ValueError(
            f"{options.file} is a certificate of {model}, and fit is for CMR alone. "
            "compare and certify take it."
        )
    for what, given in ("features", data.features), ("responses", data.responses):
        try:
            names.require_distinct(given, range(len(given)))
        except ValueError as error:
            raise ValueError(f"Among the {what} of {options.file}, {error}.") from None
    if len(data.Y) < 2:
        raise ValueError(f"{data.origin} A fit needs at least 2 rows.")


def _write(fit: "Fit", data: Dataset, new: "NewRows | None", options: Namespace) -> Iterator[str]:
    model = fit.model
    if new is not None:
        predictions = zip(data.responses, model.predict(new.X).T.tolist(), strict=True)
        columns = [[name, *cells] for name, cells in [*new.identifiers, *predictions]]
        writing.save_csv(options.out, zip(*columns, strict=True))
        yield f"Wrote a prediction for each of its rows to {options.out}."
    elif options.out:
        rows = zip([INTERCEPT, *data.features], [model.intercept_, *model.coef_.T], strict=True)
        table = [[name, *(values + 0.0).tolist()] for name, values in rows]
        writing.save_csv(options.out, [["feature", *data.responses], *table])
        yield f"Wrote the coefficients to {options.out}."
    if options.plot:
        from cmrlab.plot.fit import MAX_ROWS

        inches = 2.8 + 0.2 * min(len(model.selected_), MAX_ROWS)
        panels = {model.plot_coefficients: inches}
        if fit.is_cross_validated:
            panels[model.plot_validation] = 3.4
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            writing.save_figure(options.plot, *panels, heights=list(panels.values()))
        yield f"Drew {options.plot}." + (f" {caught[0].message}" if caught else "")
