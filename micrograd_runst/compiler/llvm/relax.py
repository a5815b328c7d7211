"""The one loop of the passes that NumPy cannot run, because each turn needs the one before."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .addressing import Pointer
from .instructions import larger
from .ir import INDEX, Function, Register
from .machine import address, host, load, module_text


def relax(start: NDArray[Any], sources: Any, targets: Any, gains: Any = 0) -> NDArray[np.int64]:
    """From `start`, for each edge in turn: x[target] = max(x[target], x[source] + gain).

    Along a graph's edges this finds depths, and against them it finds what a result depends on.
    """
    numbers = start.astype(np.int64)
    if len(sources):
        columns = [
            np.broadcast_to(np.asarray(x, np.int64), len(sources))
            for x in (sources, targets, gains)
        ]
        where = [n for x in columns for n in (x.ctypes.data, x.strides[0] // x.itemsize)]
        _compiled()[0](numbers.ctypes.data, len(sources), *where)
    return numbers


@cache
def _compiled() -> tuple[Any, Any]:
    """The function, and the engine that keeps it alive."""
    names = "source", "target", "gain"
    columns = ", ".join(f"i64* %{name}, i64 %{name}_step" for name in names)
    function = Function(f"void @relax(i64* %x, i64 %edges, {columns}) nounwind", has_fma=False)
    x = Pointer(function, "i64", "%x")

    def one_edge(edge: Register, _: object) -> None:
        source, target, gain = (
            Pointer(function, "i64", f"%{name}")
            .plus(edge * Register(function, INDEX, f"%{name}_step"))
            .load()
            for name in names
        )
        x.plus(target).store(larger(x.plus(target).load(), x.plus(source).load() + gain))

    function.repeat(Register(function, INDEX, "%edges"), 1, one_edge)
    function.do("ret void")
    engine = load(module_text([function]), host())
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p, ctypes.c_int64] * 4)
    return prototype(address(engine, "relax")), engine
