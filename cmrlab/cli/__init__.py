"""The command line: one module per command, each with `add_arguments` and `run`."""

import argparse
import json
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cmrlab.cli import compare
from cmrlab.cli.outcome import Exit
from cmrlab.display import printable

COMMANDS = {"compare": compare}


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        outcome = COMMANDS[options.command].run(options)
    except (ValueError, TypeError, OSError) as error:
        print(f"cmrlab {options.command}: {printable(str(error))}", file=sys.stderr)
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    print(json.dumps(outcome.data, allow_nan=False) if options.json else outcome)
    return outcome.exit


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cmrlab",
        description="Calibrated multivariate regression: minimise "
        "sum_k ||Y_k - X B_k||_2 + lam * sum_j ||B_j.||_p, with proof.",
        epilog="Exit status: 0 agrees, optimal or passed; 1 contradiction, suboptimal or failed; "
        "2 bad input; 3 undecided or open.",
    )
    parser.add_argument("--version", action="version", version=version("cmrlab"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser
