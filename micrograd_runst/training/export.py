"""`export`: any model as one ES module, for browsers and Node.

export(model, "model.mjs")

import { predict } from "./model.mjs";
predict([[0.5, -1]]);
"""

from __future__ import annotations

import json
import os
from functools import partial
from importlib.resources import files
from math import prod
from pathlib import Path

import numpy as np

from ..compiler.batches import compiled, for_each_sample
from ..compiler.program import float_type
from ..compiler.wasm.portable import RUNTIME, Portable
from ..core.arguments import as_count, as_list
from ..nn import input_count
from .dataset import Model, Shape, row_outputs
from .evaluation import evaluating
from .frames import column_names

PREDICT = files(__package__).joinpath("predict.js").read_text(encoding="utf-8")
BATCH = 4  # whole vectors, and yet little waste on a single row
HEADING = (
    '// A model from micrograd_runst. Use it with: import { predict } from "./this-file.mjs"\n'
)


def export(
    model: Model,
    path: str | os.PathLike[str],
    inputs: int | Shape | None = None,
    *,
    dtype: str = "float64",
) -> Path:
    """Write a module whose `predict(rows)` gives what `mg.predict(model, rows)` gives now.

    `inputs` is how many numbers a row has, or its shape. Leave it out where the model knows.
    """
    if not callable(model):
        raise TypeError(f"Expected a model, not a {type(model).__name__}: export(model, path).")
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".mjs", ".js"):
        raise ValueError(f"export writes JavaScript: give a name that ends in .mjs, not {target}.")
    shape = _shape(model, inputs)
    example = np.ones(prod(shape), float_type(dtype))  # fit for a log, a division or an index
    with evaluating(model):
        batches = compiled(
            ("predict", shape), partial(row_outputs, model, shape), [model], len(example),
            example.dtype, strict=True, example=example,
        )  # fmt: skip
    graph, nodes = batches.graph, batches.nodes
    given = for_each_sample(graph, [*nodes.outputs, *graph.checked_nodes()], nodes.inputs[-1])
    description = {
        "shape": shape,
        "columns": column_names(model).inputs,
        "checks": [check.message.split("{:g}") for check in graph.checks],
        "program": Portable(batches, example.dtype, BATCH, given).described(with_values=True),
    }
    parts = HEADING, RUNTIME, f"const MODEL = {json.dumps(description)};\n", PREDICT
    target.write_text("\n".join(parts), encoding="utf-8")
    return target


def _shape(model: Model, inputs: int | Shape | None) -> Shape:
    sizes = input_count(model) if inputs is None else inputs
    if sizes is None or sizes == ():
        raise ValueError(
            "This model does not say how many numbers it takes: pass inputs=2, say, or a shape "
            "such as inputs=(8, 8)."
        )
    return tuple(as_count(size, "inputs") for size in as_list(sizes))
