"""Keep a model in a safetensors file: float64 weights, and a JSON description of the model.

    save(model, "model.safetensors")
    model = load("model.safetensors")               # an MLP
    load("model.safetensors", into=MyModule())      # any other Module

A file holds no code, so `load` can rebuild only what it has names for.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import zlib
from itertools import groupby, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, overload

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ..core.names import find_names
from ..nn import ACTIVATIONS, MLP, Layer, Module, Neuron, linear

FORMAT_VERSION = 1
METADATA_KEY = "micrograd_runst"
# How the files begin that turn up in a model's place after a download or a transfer.
LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer. Fetch the model with `git lfs pull`",
    b"<!doctype html": "it is a web page. Download the raw file",
    b"pk\x03\x04": "it is a zip archive. If it holds the model, unpack it first",
    b"\x1f\x8b\x08": "it is compressed with gzip. Unpack it first",
}

Description = dict[str, Any]
Shapes = dict[str, list[int]]
AnyModule = TypeVar("AnyModule", bound=Module)


def save(model: Module, path: str | os.PathLike[str]) -> None:
    """Write the model's weights exactly. If this fails, a file already at `path` is unharmed."""
    description = _describe(model)
    tensors = {
        name: np.array([value.data for value in values.flat], dtype=float).reshape(values.shape)
        for name, values in _places(model, description).items()
    }
    header = {"format_version": FORMAT_VERSION, "model": description, "crc32": _checksum(tensors)}
    content = safetensors.numpy.save(tensors, {METADATA_KEY: json.dumps(header)})
    _write_atomically(Path(path).expanduser(), content)


@overload
def load(path: str | os.PathLike[str]) -> MLP: ...
@overload
def load(path: str | os.PathLike[str], *, into: AnyModule) -> AnyModule: ...
def load(path: str | os.PathLike[str], *, into: Module | None = None) -> Module:
    """The MLP that was saved at `path`, or `into` with its Values set to the saved weights."""
    description, tensors = _read(Path(path).expanduser())
    model = _build(description, path) if into is None else into
    if (found := _describe(model)) != description:
        saved, here = _first_difference(description, found)
        raise ValueError(
            f"{path} holds {saved:.300}, but this model is {here:.300}. "
            "Build the model as it was built before saving."
        )
    for name, values in _places(model, description).items():
        for value, number in zip(values.flat, tensors[name].ravel().tolist()):
            value.data = number
    return model


def _describe(model: Module) -> Description:
    if not hasattr(model, "parameters"):
        raise TypeError(f"Expected a model, not a {type(model).__name__}: save(model, path).")
    if type(model) is not MLP or not _is_as_built(model):
        return _describe_module(model)
    layers = [
        {"width": len(layer.neurons), "activation": _activation_name(layer)}
        for layer in model.layers
    ]
    return {"kind": "MLP", "inputs": len(model.layers[0].neurons[0].w), "layers": layers}


def _describe_module(model: Module) -> Description:
    """Where each parameter is kept, so that none is loaded into another's place."""
    names, _ = find_names({"model": model})
    homes = [re.sub(r"\[\d+\]$", "", names.get(p, "")) for p in model.parameters()]
    layout = [[home, len(list(run))] for home, run in groupby(homes)]
    return {"kind": "Module", "parameters": len(homes), "layout": layout}


def _first_difference(saved: Description, found: Description) -> tuple[str, str]:
    if saved["kind"] == found["kind"] == "Module":
        for a, b in zip_longest(saved["layout"], found["layout"], fillvalue=["what follows", 0]):
            if a != b:
                return f"{a[1]} number(s) for {a[0]}", f"built with {b[1]} for {b[0]}"
    return json.dumps(saved), json.dumps(found)


def _checksum(tensors: dict[str, NDArray[Any]]) -> int:
    return zlib.crc32(b"".join(tensors[name].astype("<f8").tobytes() for name in sorted(tensors)))


def _is_as_built(model: MLP) -> bool:
    """Whether nobody has swapped in parts, pruned neurons or tied weights."""
    if {type(layer) for layer in model.layers} != {Layer}:
        return False
    if {type(neuron) for layer in model.layers for neuron in layer.neurons} != {Neuron}:
        return False
    fan_ins = [{len(neuron.w) for neuron in layer.neurons} for layer in model.layers]
    parameters = model.parameters()
    return (
        len(fan_ins[0]) == 1
        and fan_ins[1:] == [{len(layer.neurons)} for layer in model.layers[:-1]]
        and len(set(parameters)) == len(parameters)
    )


def _activation_name(layer: Layer) -> str | None:
    """None for a user's own function, or a mixture."""
    each = linear if layer.joint_activation else layer.neurons[0].activation
    if any(neuron.activation is not each for neuron in layer.neurons):
        return None
    function = layer.joint_activation or each
    return next((name for name, known in ACTIVATIONS.items() if known is function), None)


def _shapes(description: Description) -> Shapes:
    """The tensors that a file with this description holds."""
    if description["kind"] == "Module":
        if sum(count for _, count in description["layout"]) != description["parameters"]:
            raise ValueError("its description of the model is damaged")
        return {"parameters": [description["parameters"]]}
    if description["kind"] != "MLP" or not description["layers"]:
        raise ValueError("it describes no known model")
    shapes, fan_in = {}, description["inputs"]
    for index, layer in enumerate(description["layers"]):
        if layer["activation"] not in (*ACTIVATIONS, None):
            raise ValueError(f"it names an unknown activation, {layer['activation']!r:.40}")
        if not all(type(size) is int and size > 0 for size in (layer["width"], fan_in)):
            raise ValueError(f"the size of layer {index} is not a positive whole number")
        shapes[f"layers.{index}.weight"] = [layer["width"], fan_in]
        shapes[f"layers.{index}.bias"] = [layer["width"]]
        fan_in = layer["width"]
    return shapes


def _places(model: Any, description: Description) -> dict[str, NDArray[Any]]:
    """For each tensor, an array of the Values that its numbers belong to."""
    if description["kind"] == "Module":
        groups = [list(model.parameters())]
    else:
        groups = []
        for layer in model.layers:
            groups += [[n.w for n in layer.neurons], [n.b for n in layer.neurons]]
    return {name: np.array(group, object) for name, group in zip(_shapes(description), groups)}


def _build(description: Description, path: object) -> MLP:
    if description["kind"] != "MLP" or not all(s["activation"] for s in description["layers"]):
        raise ValueError(
            f"{path} holds the weights of a Module or activation written by hand, and a file holds "
            "no code. Build that model, then call mg.load(path, into=model)."
        )
    model = MLP(1, [1], init="zeros")  # zeros leave Python's random numbers alone
    model.layers, fan_in = [], description["inputs"]
    for layer in description["layers"]:
        width, activation = layer["width"], layer["activation"]
        model.layers.append(Layer(fan_in, width, activation=activation, init="zeros"))
        fan_in = width
    return model


def _read(path: Path) -> tuple[Description, dict[str, NDArray[Any]]]:
    with path.open("rb") as raw:  # Python's own errors name the path and the cause
        beginning = raw.read(100).lstrip().lower()
    try:
        with safe_open(path, framework="numpy") as file:
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            held = {name: (part.get_dtype(), part.get_shape()) for name, part in slices.items()}
            header = _checked_header(file.metadata() or {}, held)
            tensors = {name: file.get_tensor(name) for name in held}
        if "crc32" not in header or header["crc32"] == _checksum(tensors):
            return header["model"], tensors
        cause = "its weights are damaged: they do not match the checksum that was saved with them"
    except SafetensorError as error:
        cause = next(
            (cause for start, cause in LOOKALIKES.items() if beginning.startswith(start)),
            f"it is truncated, damaged or not a safetensors file ({error})",
        )
    except (KeyError, TypeError, RecursionError, json.JSONDecodeError):
        cause = "its description of the model is damaged"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"Cannot load {path}: {cause}.")


def _checked_header(metadata: dict[str, str], held: dict[str, Any]) -> dict[str, Any]:
    """Compare the description with the tensors before building: a small file can claim any size."""
    if METADATA_KEY not in metadata:
        raise ValueError("it is a safetensors file, but not one written by micrograd_runst")
    header = json.loads(metadata[METADATA_KEY])
    if (version := header["format_version"]) > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, newer than the {FORMAT_VERSION} that this release "
            "reads. Upgrade micrograd-runst"
        )
    if version != FORMAT_VERSION:
        raise ValueError(f"there is no format version {version}")
    declared = {name: ("F64", shape) for name, shape in _shapes(header["model"]).items()}
    for name in [*declared, *held]:
        if declared.get(name) != held.get(name):
            raise ValueError(
                f"it declares {declared.get(name, 'nothing')} for the tensor {name!r}, "
                f"but holds {held.get(name, 'nothing')}"
            )
    return header


def _write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()  # through a link, as an ordinary write would go
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save to {path}: it is a folder or a device. Give a file's name.")
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".saving-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:  # name the user's file, not the draft
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
