"""The checks that `fit` makes before it changes a weight."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..compiler.graph import MAX_NODES, TraceError
from ..core.names import names_in, results_among, walk
from ..core.nodes import all_nodes
from ..engine import Value, operands
from ..nn import unaltered_weights
from ..optim import Optimizer


def check_functions(**given: object) -> None:
    for name, function in given.items():
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be one function, not {function!r}: see help(mg.fit).")


def check_ownership(optimizer: Any, model: Any, parameters: list[Value] | None = None) -> None:
    """Refuse what is not an optimiser, or one that was made for another model."""
    if isinstance(optimizer, (str, type)) or not hasattr(optimizer, "step"):
        raise TypeError(
            f"optimizer must be an object like optim.Adam(model.parameters()), not {optimizer!r}."
        )
    if not isinstance(optimizer, Optimizer):
        return
    optimizer.check_memory()
    parameters = model.parameters() if parameters is None else parameters
    likely = optimizer.params[:1]  # which spares making a set of all
    if set(likely).isdisjoint(parameters) and set(optimizer.params).isdisjoint(parameters):
        raise ValueError(
            "The optimiser holds none of this model's parameters, so nothing would be trained. "
            "Make it from model.parameters()."
        )


def check_size(model: Any, optimizer: Any, parameters: list[Value] | None = None) -> None:
    """Refuse a model too large to compile. No optimiser means Adam on all the parameters."""
    count = len(model.parameters() if parameters is None else parameters)
    trained, slots = count, 2 if optimizer is None else 0
    if isinstance(optimizer, Optimizer):
        trained, slots = len(optimizer.params), len(optimizer.memory)
    check_step_size(count, trained, slots)


def check_step_size(count: int, trained: int, slots: int) -> None:
    """Refuse a step on `count` parameters that would pass the compiler's limit.

    Of these, the optimiser updates `trained`, and it keeps `slots` more numbers for each of those.
    """
    # A weight takes three operations, and training it takes an update and the optimiser's memory.
    if 3 * count + (1 + slots) * trained > MAX_NODES:
        raise TraceError(
            f"A step on {count:,} parameters has more than {MAX_NODES:,} operations, which is the "
            "compiler's limit. Use a smaller model."
        )


def check_none_made(model: Any, parameters: list[Value], loss: Callable[[], Value]) -> None:
    """Refuse a model that made weights in its first call, which came too late for the optimiser."""
    if made := set(model.parameters()).difference(parameters):
        for name in _still_read(model, loss(), made):
            raise ValueError(
                f"The model made {name} when it was first called, so the optimiser lacks it. Make "
                "it in __init__, or call the model once before making the optimiser."
            )


def kept_results(model: Any) -> set[Value]:
    """The Values in the model that were computed, and that are no parameters."""
    if unaltered_weights(model):
        return set()
    kept = {value for found in walk(model, ask=unaltered_weights) for value in found.values}
    results = set(filter(operands, results_among(kept)))
    return results and results.difference(model.parameters())


def check_not_stale(model: Any, loss: Value, results: set[Value]) -> None:
    """Refuse a model that reads a result which it computed earlier and does not renew."""
    for name in _still_read(model, loss, results):
        raise ValueError(
            f"{name} was computed once, so it is no weight, and would not follow the weights "
            "that it came from. Compute it in __call__, or make it a weight with .detach()."
        )


def _still_read(model: Any, loss: Value, values: set[Value]) -> list[str]:
    """The names of those `values` that went into `loss`, and that the model did not replace."""
    read = [node for node in all_nodes(loss) if node in values]
    return list(filter(None, map(names_in(model).get, read))) if read else []
