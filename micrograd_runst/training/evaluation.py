"""Switch dropout off for as long as a prediction lasts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..compiler.batches import MOST_KEPT, Batches
from ..compiler.cache import LRUCache
from ..compiler.locks import fork_safe_lock
from ..compiler.trace.snapshot import Snapshot
from ..core.names import is_model, models_in
from ..nn import MLP, Embedding, Layer, Module, Neuron, Sequential, unaltered_weights

_HAVE_NO_MODE = (Neuron, Layer, MLP, Sequential, Embedding)

# By the id of each Module that is switched off: how many predictions need it so, and whether the
# mode was its own attribute. Threads may predict at once, and the last to finish switches it back.
_borrowed: dict[int, tuple[int, bool]] = {}
_lock = fork_safe_lock()

# Searching a model can take longer than running it. So keep, by its id, each recent model and its
# Modules, and for each program the Modules that were switched off when it was compiled.
_searched: LRUCache[tuple[Any, list[Module]]] = LRUCache(MOST_KEPT)
_compiled_with: WeakKeyDictionary[Batches, list[Module]] = WeakKeyDictionary()


def modes(model: Any) -> tuple[bool, ...]:
    """Which of the model's parts are in training, so that each mode can keep its own program."""
    return tuple(module.training is True for module in _known_modules(model))


def evaluated(model: Any, compile: Callable[[], Batches], table: np.ndarray) -> np.ndarray:
    """Run the program that `compile` gives on `table`, with the model as after `eval()`."""
    is_known, modules = id(model) in _searched, _known_modules(model)
    with _switched_off(modules):
        batches = compile()
        # A program is given again only if nothing that it reads has changed.
        is_same = _compiled_with.get(batches) is modules
        if is_same or not is_known or [*map(id, _modules_of(model))] == [*map(id, modules)]:
            if isinstance(batches, Batches):
                _compiled_with[batches] = modules
            return batches.evaluate(table)
    _searched.pop(id(model))
    return evaluated(model, compile, table)


def evaluating(model: Any) -> AbstractContextManager[None]:
    """Within this block the model is as after `eval()`. Then each part gets its own mode back."""
    return _switched_off(_modules_of(model))


def _known_modules(model: Any) -> list[Module]:
    """The model's Modules that have a mode, as the last search of it found them."""
    if not (known := _searched.get(id(model))):
        known = _searched.put(id(model), (model, _modules_of(model)))
    return known[1]


@contextmanager
def _switched_off(modules: list[Module]) -> Iterator[None]:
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
    """Those that have a mode, among all that the model's code can reach."""
    if unaltered_weights(model):
        return []
    parts = {id(x): x for x in parts_of(model)} | Snapshot([model]).things
    return [x for x in parts.values() if isinstance(x, Module) and type(x) not in _HAVE_NO_MODE]


def parts_of(model: Any) -> list[Any]:
    """The model's parts, and global models that it calls, as in `lambda x: softmax(net(x))`."""
    if unaltered_weights(model):
        return []
    function = model if hasattr(model, "__code__") else type(model).__call__
    names = function.__code__.co_names if hasattr(function, "__code__") else ()
    called = filter(is_model, (function.__globals__.get(name) for name in names))
    return models_in([model, *called], ask=unaltered_weights)
