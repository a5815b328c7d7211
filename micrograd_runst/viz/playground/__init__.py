"""`playground`: one self-contained page in which a model trains, live.

The page has no autodiff, network or optimiser of its own. It runs the model's training step, as
the compiler made it for `fit`, in WebAssembly.
"""

from __future__ import annotations

import html
from collections.abc import Callable, Iterator, Mapping
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from ... import losses
from ...compiler.batches import Training
from ...compiler.program import float_type
from ...compiler.wasm.portable import RUNTIME, as_base64
from ...core.arguments import as_count
from ...optim import Adam, _in_range
from ...training.checks import check_functions, check_ownership, check_size
from ...training.dataset import Model, Samples, Shape, Table
from ..page import MOST_BYTES, SCRIPT, THEME, Page, packed
from ..text import printable
from .learner import Learner
from .scene import class_threshold, describe_scene

MOST_NUMBERS = 500_000  # in the data
MOST_MODELS = 6
MOST_SCHEDULED = 100_000  # epochs
NOTEBOOK_HEIGHTS = 500, 720  # for up to two models, and for more. The first fits a small laptop
SCRIPTS = [
    "random", "learner", "session", "plot", "scene", "views", "network", "losses", "health",
    "diagnosis", "remedy", "download", "card", "note", "main",
]  # fmt: skip


def playground(
    model: Model | Mapping[str, Model],
    X: Any,
    y: Any,
    *,
    loss: Any = "mse",
    optimizer: Any = None,
    epochs: int = 100,
    batch_size: int = 32,
    shuffle: bool = True,
    seed: int | None = None,
    dtype: str = "float64",
    schedule: Any = None,
    validation: Any = None,
    sample_weight: Any = None,
    penalty: Any = None,
    title: str = "Playground",
    lesson: str = "",
    height: int | None = None,
) -> Page:
    """Make a page that trains a copy of `model`, as `fit` would with these keywords.

    `model` may be a dict of named models, which train side by side on the same batches. Then
    `loss`, `optimizer`, `schedule` and `penalty` may each be a dict with those names.

    `title` heads the page, and `lesson` is a sentence or two below it that says what to look for.
    `height` is the page's height in a notebook, in pixels.
    """
    epochs, batch_size = as_count(epochs, "epochs"), as_count(batch_size, "batch_size")
    seed = None if seed is None else as_count(seed, "seed", least=0)
    if callable(shuffle):
        raise TypeError("The page cannot call a Python function: shuffle is True or False here.")
    models = _named(model)
    X, y = (list(rows) if isinstance(rows, Iterator) else rows for rows in (X, y))  # read often
    settings = {"loss": loss, "optimizer": optimizer, "schedule": schedule, "penalty": penalty}
    learners: list[Learner] = []
    for name, one in models.items():
        own = {key: _own(name, models, key, given) for key, given in settings.items()}
        own_loss = losses.get(own.pop("loss") or "mse")
        whole = Samples(one, own_loss, X, y, float_type(dtype), sample_weight, strict=True)
        _check_amount(whole.table)
        data, held_out = whole.with_validation(validation, seed)
        table = _joined(data, held_out)
        _check_amount(table)
        batch = min(batch_size, len(data.table))
        learners.append(_learner(name, data, batch, epochs, **own))
        _check_alike(learners[0], learners[-1])

    inputs = data.names.inputs or _numbered("x", data.shapes[0])
    targets = data.names.outputs or _numbered(getattr(y, "name", None) or "y", data.shapes[1])
    generator = np.random.default_rng(seed).bit_generator.state["state"]
    scene = describe_scene(learners, table, inputs, targets)
    description = {
        "models": [
            {**learner.described(inputs), "threshold": class_threshold(learner, scene["classes"])}
            for learner in learners
        ],
        "scene": scene,
        "table": as_base64(table.astype(float)),
        "width": table.shape[1],
        "trainingRows": len(data.table),
        "epochs": epochs,
        "batch": batch,
        "shuffle": bool(shuffle),
        "generator": [str(generator["state"]), str(generator["inc"])],
    }
    height = NOTEBOOK_HEIGHTS[len(models) > 2] if height is None else int(height)
    return _page(description, printable(title), str(lesson), height)


def _named(model: Any) -> dict[str, Model]:
    models = dict(model) if isinstance(model, Mapping) else {type(model).__name__: model}
    if not 1 <= len(models) <= MOST_MODELS:
        raise ValueError(
            f"A page shows 1 to {MOST_MODELS} models, and this dict has {len(models)}."
        )
    for one in models.values():
        if not (callable(one) and hasattr(one, "parameters")) or isinstance(one, type):
            raise TypeError(
                f"Expected a model, or a dict of named models, not {one!r:.60}: "
                'playground({"small": MLP(2, [4, 1]), "large": MLP(2, [32, 1])}, X, y).'
            )
    return models


def _own(name: str, models: Mapping[str, Model], keyword: str, given: Any) -> Any:
    """Pick one model's part of a keyword that may be a dict. A model that is left out gets None."""
    if not isinstance(given, Mapping):
        return given
    if strangers := [key for key in given if key not in models]:
        raise ValueError(f"{keyword} names {strangers[0]!r}, but the models are {list(models)}.")
    return given.get(name)


def _learner(
    name: str,
    data: Samples,
    batch: int,
    epochs: int,
    optimizer: Any,
    schedule: Callable[[int], float] | None,
    penalty: Any,
) -> Learner:
    check_functions(schedule=schedule, penalty=penalty)
    check_size(data.model, optimizer)
    optimizer = Adam(data.model.parameters()) if optimizer is None else optimizer
    check_ownership(optimizer, data.model)
    rates = _rates(schedule, epochs) if schedule else [float(getattr(optimizer, "lr", 0))]
    penalise = None if penalty is None else lambda: penalty(data.model.parameters())
    return Learner(name, data, Training(optimizer, penalise, batch), rates, penalty)


def _rates(schedule: Callable[[int], float], epochs: int) -> list[float]:
    if epochs > MOST_SCHEDULED:
        raise ValueError(f"A page holds a schedule for at most {MOST_SCHEDULED:,} epochs.")
    return [_in_range(f"schedule({epoch})", schedule(epoch)) for epoch in range(epochs)]


def _joined(data: Samples, held_out: Samples | None) -> Table:
    """Put the rows of both in one table. Held-out rows with no sample weights get weights of 1."""
    if held_out is None:
        return data.table
    if held_out.shapes != data.shapes or held_out.is_weighted > data.is_weighted:
        raise ValueError("On a page, validation needs the same shapes and weights as X and y have.")
    ones = np.ones((len(held_out.table), data.is_weighted - held_out.is_weighted), data.table.dtype)
    return np.vstack([data.table, np.hstack([held_out.table, ones])])


def _check_amount(table: Table) -> None:
    if table.size > MOST_NUMBERS:
        raise ValueError(
            f"The data has {table.size:,} numbers, and a page's limit is {MOST_NUMBERS:,}. "
            f"Pass a sample of at most {MOST_NUMBERS // table.shape[1]:,} rows."
        )


def _check_alike(first: Learner, other: Learner) -> None:
    if other.outputs != first.outputs or other.data.names != first.data.names:
        raise ValueError(
            f"{first.name!r} and {other.name!r} differ in their number of outputs, or in the "
            "columns that they were fitted on. Give each a page of its own."
        )


def _numbered(letter: str, shape: Shape) -> list[str]:
    return [letter] if shape == (1,) else [f"{letter}{list(index)}" for index in np.ndindex(shape)]


def _page(description: dict[str, Any], title: str, lesson: str, height: int) -> Page:
    page = Template(_read("page.html")).substitute(
        title=html.escape(title),
        lesson=html.escape(lesson),
        style=THEME + _read("style.css"),
        script=script(*SCRIPTS),
        description=packed(description),
    )
    if len(page) > MOST_BYTES:
        raise ValueError(
            f"This page would take {len(page) / 1e6:.1f} MB, and the limit is 8 MB. "
            "Use fewer rows, or fewer or smaller models."
        )
    return Page(page, height, title)


def script(*names: str) -> str:
    """Join the scripts with these names into one, after the shared code that they need."""
    return "\n".join([SCRIPT, RUNTIME, *(_read(f"{name}.js") for name in names)])


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
