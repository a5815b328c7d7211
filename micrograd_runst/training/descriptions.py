"""How a file describes a model: which tensors hold its weights, and how to build it again.

    {"kind": "Sequential", "parts": [{"kind": "Embedding", "count": 27, "width": 8}, ...]}

A model with code of its own is a "Module", whose weights go by name: see `named.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..core.names import walk
from ..engine import Value
from ..nn import (
    ACTIVATIONS,
    JOINT_ACTIVATIONS,
    MLP,
    Dropout,
    Embedding,
    Layer,
    Neuron,
    Sequential,
    activation_name,
    linear,
)

Description = dict[str, Any]
Shapes = dict[str, list[int]]


class _HasCode(Exception):
    """The model is more than the built-in Modules, as they were built."""


def describe(model: Any, *, whole: bool = True) -> Description | None:
    """Describe a model that is made of built-in Modules alone.

    Gives None if it has parts of its own, or pruned or tied weights. With `whole`, a Value that was
    added to it counts as a part of its own.
    """
    try:
        description = _describe(model)
    except _HasCode:
        return None
    listed = [value for group in groups(model) for value in group]
    kept = {value for found in walk(model if whole else listed) for value in found.values}
    return description if len(listed) == len(kept) and kept == set(listed) else None


def _describe(model: Any) -> Description:
    kind = type(model)
    if kind is Sequential:
        return {"kind": "Sequential", "parts": list(map(_describe, model.layers))}
    if kind is MLP and model.layers:
        inputs, layers = zip(*map(_describe_layer, model.layers))
        if inputs[1:] == tuple(layer["width"] for layer in layers[:-1]):
            return {"kind": "MLP", "inputs": inputs[0], "layers": list(layers)}
    if kind is Layer:
        count, layer = _describe_layer(model)
        return {"kind": "Layer", "inputs": count, **layer}
    if kind is Neuron:
        activation = activation_name(model.activation)
        return {"kind": "Neuron", "inputs": len(model.w), "activation": activation}
    if kind is Embedding:
        return {"kind": "Embedding", "count": len(model.rows), "width": _one(map(len, model.rows))}
    if kind is Dropout:
        return {"kind": "Dropout", "p": model.p, "training": bool(model.training)}
    if name := activation_name(model):
        return {"kind": "activation", "activation": name}
    raise _HasCode


def _describe_layer(layer: Any) -> tuple[int, Description]:
    """Give a layer's number of inputs, and a description of its width and activation.

    The activation is None if it is the user's own function, or differs between the neurons.
    """
    if type(layer) is not Layer or _one(map(type, layer.neurons)) is not Neuron:
        raise _HasCode
    each = linear if layer.joint_activation else layer.neurons[0].activation
    is_uniform = all(neuron.activation is each for neuron in layer.neurons)
    activation = activation_name(layer.joint_activation or each) if is_uniform else None
    inputs = _one(len(neuron.w) for neuron in layer.neurons)
    return inputs, {"width": len(layer.neurons), "activation": activation}


def _one(things: Iterator[Any]) -> Any:
    if len(distinct := set(things)) != 1:
        raise _HasCode
    return distinct.pop()


def groups(model: Any) -> list[list[Value]]:
    """The Values of each tensor of a model that has a description, in the order of `shapes`."""
    if isinstance(model, (MLP, Sequential)):
        return [group for part in model.layers for group in groups(part)]
    if isinstance(model, (Layer, Neuron)):
        neurons = model.neurons if isinstance(model, Layer) else [model]
        return [[w for neuron in neurons for w in neuron.w], [neuron.b for neuron in neurons]]
    return [[w for row in model.rows for w in row]] if isinstance(model, Embedding) else []


def shapes(description: Description, prefix: str = "") -> Shapes:
    """The tensors that a file with this description holds. A faulty one is a ValueError."""
    kind = description["kind"]
    if description.get("activation") not in (*ACTIVATIONS, None):
        raise ValueError(f"it names an unknown activation, {description['activation']!r:.40}")
    if kind == "Sequential" or (kind == "MLP" and description["layers"]):
        parts = enumerate(_parts(description))
        return {k: v for i, part in parts for k, v in shapes(part, f"{prefix}layers.{i}.").items()}
    if kind in ("Layer", "Neuron"):
        rows = [description["width"]] if kind == "Layer" else []
        found = {"weight": [*rows, description["inputs"]], "bias": rows or [1]}
    elif kind == "Embedding":
        found = {"weight": [description["count"], description["width"]]}
    elif kind in ("Dropout", "activation") and build(description):
        found = {}
    else:
        raise ValueError("it describes no known model")
    if not all(type(size) is int and size > 0 for shape in found.values() for size in shape):
        raise ValueError(f"a size of {prefix}weight is not a positive whole number")
    return {prefix + name: shape for name, shape in found.items()}


def _parts(description: Description) -> list[Description]:
    if description["kind"] == "Sequential":
        return description["parts"]
    layers = description["layers"]
    inputs = [description["inputs"], *(layer["width"] for layer in layers)]
    return [{**layer, "kind": "Layer", "inputs": count} for layer, count in zip(layers, inputs)]


def build(description: Description) -> Any:
    """Build the model with weights of 0, or give None if it has code of its own.

    It draws no random numbers, so loading a model leaves Python's `random` as it was.
    """
    kind, activation = description["kind"], description.get("activation", "linear")
    if kind == "Module" or activation is None:
        return None
    if kind in ("MLP", "Sequential"):
        model = MLP(1, [1], init="zeros") if kind == "MLP" else Sequential()
        model.layers = list(map(build, _parts(description)))
        return None if None in model.layers else model
    if kind == "Layer":
        joint = JOINT_ACTIVATIONS.get(activation)
        each = linear if joint else activation
        layer = Layer(description["inputs"], description["width"], activation=each, init="zeros")
        if joint:  # set afterwards, as an old file may hold the softmax of one neuron
            layer.joint_activation = joint
        return layer
    if kind == "Neuron":
        return Neuron(description["inputs"], activation=activation, init="zeros")
    if kind == "Embedding":
        return Embedding(description["count"], description["width"], init="zeros")
    if kind == "Dropout":
        return Dropout(description["p"]).train(description["training"])
    return ACTIVATIONS[activation]


def without_dropout_settings(description: Description) -> Description:
    """The part of a description that a model must match to be loaded into."""
    if description["kind"] == "Sequential":
        return {**description, "parts": list(map(without_dropout_settings, description["parts"]))}
    return {"kind": "Dropout"} if description["kind"] == "Dropout" else description
