"""The `micrograd-runst` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from . import draw, grade, log, playground

COMMANDS = {
    "log": (log, "train a small network to approximate the natural logarithm"),
    "draw": (draw, "draw the graph of a formula, with its values and gradients"),
    "playground": (playground, "write a page in which a network trains, live"),
    "grade": (grade, "grade the Value classes in students' files. This runs their code"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A user's mistake gets a message, not a trace."""
    parser = ArgumentParser(prog="micrograd-runst", description="Scalar autodiff that compiles.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, (module, summary) in COMMANDS.items():
        module.add_arguments(subparsers.add_parser(name, help=summary, description=summary))
    words = sys.argv[1:] if argv is None else argv
    if words and words[0] == "draw":
        words = draw.with_formulas_marked(words)
    command = parser.parse_known_args(words)[0].command
    # Only a subcommand's own parser can take values on both sides of an option.
    arguments = subparsers.choices[command].parse_intermixed_args(words[1:])
    try:
        COMMANDS[command][0].run(arguments)
    except BrokenPipeError:  # a reader such as `head` has seen enough
        return 1
    except (ValueError, OSError, FloatingPointError) as error:
        print(f"{parser.prog} {command}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0
