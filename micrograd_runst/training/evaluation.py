"""Switch dropout off for as long as a prediction lasts."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core.names import is_model, models_in
from ..nn import MLP, Embedding, Layer, Module, Neuron, Sequential, unaltered_weights

_HAVE_NO_MODE = (Neuron, Layer, MLP, Sequential, Embedding)

# By the id of each Module that is switched off: how many predictions need it so, and whether the
# mode was its own attribute. Threads may predict at once, and the last to finish switches it back.
_borrowed: dict[int, tuple[int, bool]] = {}
_lock = threading.Lock()


def modes(model: Any) -> tuple[bool, ...]:
    """Which of the model's parts are in training."""
    return tuple(module.training is True for module in _modules_of(model))


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Within this block the model is as after `eval()`. Then each part gets its own mode back."""
    modules = _modules_of(model)
    with _lock:
        modules = [m for m in modules if m.training is True or id(m) in _borrowed]
        for module in modules:
            count, was_own = _borrowed.get(id(module), (0, "training" in vars(module)))
            _borrowed[id(module)], module.training = (count + 1, was_own), False
    try:
        yield
    finally:
        with _lock:
            for module in modules:
                count, was_own = _borrowed.pop(id(module))
                if count > 1:
                    _borrowed[id(module)] = count - 1, was_own
                elif was_own:
                    module.training = True
                else:
                    del module.training


def _modules_of(model: Any) -> list[Module]:
    """Its parts, and the global models that it calls, as in `lambda x: softmax(network(x))`."""
    if unaltered_weights(model):
        return []
    function = model if hasattr(model, "__code__") else type(model).__call__
    names = function.__code__.co_names if hasattr(function, "__code__") else ()
    called = filter(is_model, (function.__globals__.get(name) for name in names))
    parts = models_in([model, *called], ask=unaltered_weights)
    return [part for part in parts if isinstance(part, Module) and type(part) not in _HAVE_NO_MODE]
