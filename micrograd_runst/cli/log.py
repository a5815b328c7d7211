"""`micrograd-runst log`: train the log approximator, report on it, and keep the results."""

from __future__ import annotations

import json
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from ..core.modes import setting, warning_is_on
from .assignments import number_from

if TYPE_CHECKING:
    from ..history import History
    from ..logarithm.recipes import Recipe
    from ..nn import MLP


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("x", nargs="*", type=_positive, help="values at which to ask the trained network for ln x")
    add("--recipe", choices=["tuned", "published"], default="tuned", help="default: %(default)s")
    add("--seed", type=as_seed, help="for weights and shuffles (default: 0 tuned, 46 published)")
    add(
        "--out", type=Path, default="log-output", metavar="DIR",
        help="where the model, the plots and the live page go (default: %(default)s)",
    )  # fmt: skip
    add("--losses", action="store_true", help="print the loss of every epoch")
    add("--json", action="store_true", help="print one JSON object instead of the tables")


def run(arguments: Namespace) -> None:
    from ..logarithm.recipes import RECIPES  # here, so that --help does not wait for NumPy and LLVM

    def print_loss(history: History) -> None:
        line = f"epoch {len(history.loss):4}  loss {history.loss[-1]:.7g}"
        print(line, file=sys.stderr if arguments.json else sys.stdout)

    folder = _writable_folder(arguments.out.expanduser())
    recipe = RECIPES[arguments.recipe]
    seed = recipe.seed if arguments.seed is None else arguments.seed
    options = {"callback": print_loss, "progress": False} if arguments.losses else {}
    model, history = recipe.train(seed, **options)
    report = {
        "recipe": arguments.recipe,
        "seed": seed,
        **_measure(recipe, model, arguments.x),
        "loss": history.loss,
        "files": _write_files(folder, recipe, seed, model, history),
    }
    print(json.dumps(report) if arguments.json else _as_text(report))


def _measure(recipe: Recipe, model: MLP, asked: list[float]) -> dict[str, Any]:
    from ..logarithm.recipes import FAR_X, TEST_X, mean_absolute_error

    fresh = recipe.fresh_x()
    answers = recipe.answers(model, [*TEST_X, FAR_X, *fresh, *asked])
    far = len(TEST_X)
    first_asked = far + 1 + len(fresh)
    return {
        "trained_range": [math.exp(recipe.low), math.exp(recipe.high)],
        "mae": mean_absolute_error(answers[:far]),
        "fresh_mae": mean_absolute_error(answers[far + 1 : first_asked]),
        "percent_error_at_500": 100 * abs(answers[far].error) / answers[far].actual,
        "predictions": [answer._asdict() for answer in answers[: far + 1]],
        "answers": [answer._asdict() for answer in answers[first_asked:]],
    }


def _write_files(
    folder: Path, recipe: Recipe, seed: int, model: MLP, history: History
) -> list[str]:
    from ..logarithm.chart import fit_and_error
    from ..training.storage import save

    names = "model.safetensors", "loss.png", "fit.png", "playground.html"
    paths = [str(folder / name) for name in names]
    save(model, paths[0])
    history.plot(paths[1])
    fit_and_error(recipe, model).savefig(paths[2])
    recipe.playground(seed).save(paths[3])
    return paths


def _as_text(report: dict[str, Any]) -> str:
    low, high = report["trained_range"]
    lines = [
        f"The {report['recipe']} recipe, seed {report['seed']}: trained on x from {low:.4g} to "
        f"{high:.5g}, to a loss of {report['loss'][-1]:.3g}.",
        "",
        *_table(report["predictions"]),
        "",
        f"MAE on the ten test points: {report['mae']:.3g}",
        f"MAE on fresh points of the trained range: {report['fresh_mae']:.3g}",
        f"Error at x = 500: {report['percent_error_at_500']:.3g}%",
    ]
    if report["answers"]:
        lines += ["", "Your values:", *_table(report["answers"])]
    return "\n".join([*lines, "", *(f"Wrote {path}" for path in report["files"])])


def _table(answers: list[dict[str, Any]]) -> list[str]:
    row = "{x:>12.10g}  {predicted:>11.7f}  {actual:>11.7f}  {error:>+11.7f}"
    return [f"{'x':>12}  {'predicted':>11}  {'actual':>11}  {'error':>11}"] + [
        row.format(**answer) + ("" if answer["in_range"] else "  outside the trained range")
        for answer in answers
    ]


def _writable_folder(folder: Path) -> Path:
    """Make the folder and check that it can be written to, before any time goes on training."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(
            f"Cannot write into the folder {folder}: {error.strerror}. Choose another with --out."
        ) from error
    return folder


def _positive(text: str) -> float:
    try:
        with setting(warning_is_on, False):
            x = number_from(text.removeprefix("x=").rstrip(",;"))
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} is not a number. Write values like 2.5, 1e3 or e^2, with spaces between "
            "them and no comma inside one."
        ) from None
    if not 0 < x < math.inf:
        raise ArgumentTypeError(f"ln x needs a finite x above 0, not {text}.")
    return x


def as_seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"a seed is a whole number from 0 up, not {text!r}.")
    return int(text)
