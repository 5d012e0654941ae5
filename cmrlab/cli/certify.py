"""Judge a B that was computed elsewhere: optimal, suboptimal or undecided, with the evidence."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import cmrlab
from cmrlab.cli import problem_options
from cmrlab.cli.reply import Exit, Reply, describe
from cmrlab.io import writing
from cmrlab.io.answers.answer import read_answer
from cmrlab.io.formats import ARRAY_FILES, listed_suffixes
from cmrlab.verification.certify.judgement import Judgement

EXITS = {"optimal": Exit.GOOD, "suboptimal": Exit.REFUTED, "undecided": Exit.UNDECIDED}
FIELDS = "verdict", "objective", "lower_bound", "gap", "better_objective", "tol", "rigorous"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help=problem_options.FORMATS)
    forms = f"as delimited text or as {listed_suffixes(*ARRAY_FILES)}"
    parser.add_argument("answer", type=Path, help=f"B, with a row per feature, {forms}")
    problem_options.add_arguments(parser)
    add_rigorous(parser)
    parser.add_argument("--save", type=Path, metavar="OUT.npz", help="write the certificate")


def add_rigorous(parser: ArgumentParser) -> None:
    parser.add_argument("--rigorous", action="store_true", help="prove it in ball arithmetic")


def run(options: Namespace) -> Reply:
    if options.save:
        writing.check_output_path("--save", options.save, [".npz"], options.file, options.answer)
    problem, data, origin = problem_options.load(options, require_lam=True)
    answer = read_answer(options.answer, problem, data)
    judgement = cmrlab.certify(problem, answer.B, answer.U, options.tol, options.rigorous)
    origin += f"\n{answer.origin}"
    if options.save:
        judgement.save(options.save)
        origin += f"\nSaved the certificate as {options.save}."
    return present(judgement, origin)


def present(judgement: Judgement, origin: str, **more: Any) -> Reply:
    data = {field: getattr(judgement, field) for field in FIELDS} | describe(judgement.problem)
    data["worst_rows"] = [fault._asdict() for fault in judgement.worst_rows]
    data["worst_responses"] = [fault._asdict() for fault in judgement.worst_responses]
    data |= {"origin": origin, **more}
    return Reply(EXITS[judgement.verdict], [origin, *judgement.blocks()], data)
