"""`micrograd-runst playground`: write a ready-made page in which a network trains, live."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .log import as_seed

PAGES = ("log", "moons", "circles", "spirals", "xor")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("page", nargs="?", type=str.lower, choices=PAGES, default="log", help="default: log")
    add(
        "-o", "--out", type=Path, default="playground.html", metavar="FILE",
        help="the HTML file to write (default: %(default)s)",
    )  # fmt: skip
    add("--seed", type=as_seed, default=0, help="for the data, weights and shuffles (default: 0)")


def run(arguments: Namespace) -> None:
    from . import playground_pages  # here, so that --help does not wait for LLVM

    path = arguments.out.expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"A browser needs a name that ends in .html, and {path} does not.")
    if not path.parent.is_dir():
        raise ValueError(f"There is no folder {path.parent}. Make it, or choose another with -o.")
    page = getattr(playground_pages, arguments.page)(arguments.seed)
    print(f"Wrote {page.save(path)}. Open it in a browser, and press Play.")
