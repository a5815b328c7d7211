"""Native loops over Python's own objects, for the work that surrounds every compiled call.

Reading `p.data` of 5,000 Values takes Python far longer than the training step takes. These loops
take a nanosecond or two for each. They hold the GIL, so to Python each is one instant. Where there
is no GIL, or objects are laid out in another way, their callers use Python instead.
"""

from __future__ import annotations

import ctypes
import sys
import sysconfig
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from operator import and_
from typing import Any

import numpy as np

from ...engine import Value
from ..llvm import machine
from ..llvm.ir import INDEX, Function, Register, Type
from ..trace.places import MISSING, Place

WORD = 8
HEADER = object.__basicsize__  # a count of references comes first in it, and the type last
SIZE, LIST_ITEMS, FLOAT_NUMBER = HEADER, HEADER + WORD, HEADER
DOUBLE = Type("double")


@cache
def is_usable() -> bool:
    """Whether this Python keeps its floats and lists as these loops expect."""
    is_cpython = sys.implementation.name == "cpython" and ctypes.sizeof(ctypes.c_void_p) == WORD
    if not is_cpython or sysconfig.get_config_var("Py_GIL_DISABLED") or HEADER != 2 * WORD:
        return False

    def word(address: int) -> int:
        return ctypes.c_int64.from_address(address).value

    items = [number := float(len(sys.path))]
    return (
        (word(id(number) + HEADER - WORD), word(id(items) + SIZE)) == (id(float), 1)
        and ctypes.c_double.from_address(id(number) + FLOAT_NUMBER).value == number
        and word(word(id(items) + LIST_ITEMS)) == id(number)
    )


def _load(address: Register, type: Type = INDEX) -> Register:
    pointer = address.function.let(INDEX, f"inttoptr {address} to {type}*")
    return address.function.let(type, f"load {type}, {type}* {pointer.name}")


def _store(address: Register, content: Register) -> None:
    pointer = address.function.let(INDEX, f"inttoptr {address} to {content.type}*")
    address.function.do(f"store {content}, {content.type}* {pointer.name}")


def _call(name: str, result: Type, *arguments: Register) -> Register:
    """A function of Python's C API."""
    function, signature = arguments[0].function, ", ".join(str(x.type) for x in arguments)
    address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    callee = function.let(INDEX, f"inttoptr i64 {address} to {result} ({signature})*")
    return function.let(result, f"call {result} {callee.name}({', '.join(map(str, arguments))})")


def _if(condition: Register, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
    function = condition.function
    blocks, after = [function.fresh(), function.fresh()], function.fresh()
    function.do(f"br {condition}, label %{blocks[0]}, label %{blocks[1]}")
    for block, write in zip(blocks, (then, otherwise)):
        function.begin(block)
        write()
        function.do(f"br label %{after}")
    function.begin(after)


def _fail_if(condition: Register) -> None:
    function = condition.function
    failed, fine = function.fresh(), function.fresh()
    function.do(f"br {condition}, label %{failed}, label %{fine}")
    function.begin(failed)
    function.do("ret i32 0")
    function.begin(fine)


@cache
def _compiled(step: Callable[..., None], *options: Any) -> Any:
    """`all(step(a, b, c) for a, b, c in table)`, where the table is of 64-bit words."""
    function = Function("i32 @each(i64 %table, i64 %count) nounwind", has_fma=False)
    table, count = (Register(function, INDEX, name) for name in ("%table", "%count"))

    def row(i: Register, _: object) -> None:
        step(*options, *(_load(table + i * 3 * WORD + k * WORD) for k in range(3)))

    function.repeat(count, 1, row)
    function.do("ret i32 1")
    engine = machine.load(machine.module_text([function]), machine.host())
    native = ctypes.PYFUNCTYPE(ctypes.c_int)(engine.get_function_address("each"))
    native.argtypes, native.engine = None, engine  # type: ignore[assignment, attr-defined]
    return native


def _for_rows(columns: Sequence[Any], alive: object, *step: Any) -> Callable[[], int]:
    table = np.array(columns, dtype=np.int64)
    table = table.T[table[0].argsort(kind="stable")].copy()  # in the order of memory, for the cache
    run = partial(_compiled(*step), ctypes.c_void_p(table.ctypes.data), ctypes.c_int64(len(table)))
    run.keeps_alive = table, alive  # type: ignore[attr-defined]
    return run


def _ids(things: Sequence[object]) -> list[int]:
    return list(map(id, things))


def _has_entry(holder: Register, key: Register, content: Register) -> None:
    _fail_if(_call("PyDict_GetItem", INDEX, holder, key).differs(content))


def _has_attributes(holder: Register, null: Register, attributes: Register) -> None:
    found = _call("PyObject_GenericGetDict", INDEX, holder, null)
    _call("Py_DecRef", INDEX, found)
    _fail_if(found.differs(attributes))


def _has_items(holder: Register, size: Register, copy: Register) -> None:
    """A list or dict has this size and, if there is a copy of it, that copy's items."""

    def compare() -> None:
        items = _load(holder + LIST_ITEMS), _load(copy + LIST_ITEMS)
        _fail_if(holder.function.call("memcmp", Type("i32"), *items, size * WORD).differs(0))

    _fail_if(size.differs(_load(holder + SIZE)))
    holder.function.when(copy.differs(0), compare)


def entries_test(entries: list[tuple[Place, Any]]) -> Callable[[], int]:
    """That these entries of dicts hold the very same objects."""
    holders, keys = zip(*((id(place.holder), id(place.key)) for place, _ in entries))
    contents = [0 if content is MISSING else id(content) for _, content in entries]
    return _for_rows([holders, keys, contents], entries, _has_entry)


def attributes_test(objects: list[tuple[Place, Any]]) -> Callable[[], int]:
    """That these objects still have the very same `__dict__`."""
    holders, attributes = zip(*((id(place.holder), id(content)) for place, content in objects))
    return _for_rows([holders, [0] * len(objects), attributes], objects, _has_attributes)


def comparer(
    lists: list[Any], copies: list[Any], sized: list[tuple[Any, int]]
) -> Callable[[], int]:
    """That the lists have the very items of their copies, and the others the given sizes."""
    holders, sizes = [x for x, _ in sized], [size for _, size in sized]
    columns = _ids(lists + holders), [*map(len, copies), *sizes], _ids(copies) + [0] * len(sized)
    return _for_rows(columns, (lists, copies, sized), _has_items)


def _find(kind: type, holder: Register, key: Register) -> tuple[Register, Callable[..., object]]:
    """The object in a dict, a list or a Value's slot; and how to put a new one there."""
    if kind is dict:

        def replace_entry(new: Register) -> Register:
            _call("PyDict_SetItem", Type("i32"), holder, key, new)
            return new

        found, replace = _call("PyDict_GetItem", INDEX, holder, key), replace_entry
    else:
        if kind is list:
            _fail_if(key >= _load(holder + SIZE))
        cell = _load(holder + LIST_ITEMS) + key * WORD if kind is list else holder + key

        def replace_cell(new: Register) -> Register:
            _store(cell, new)
            return found

        found, replace = _load(cell), replace_cell
    _fail_if(found.equals(0))
    return found, lambda new: _call("Py_DecRef", INDEX, replace(new))


def _is_float(thing: Register) -> Register:
    return _load(thing + (HEADER - WORD)).equals(id(float))


def _copy_in(
    kind: type, element: str, allowed: tuple[type, ...],
    holder: Register, key: Register, address: Register,
) -> None:  # fmt: skip
    thing, _ = _find(kind, holder, key)

    def store(number: Register) -> None:
        _store(address, number if element == "double" else number.convert("fptrunc", element))

    def convert() -> None:  # an int, say
        kind = _load(thing + (HEADER - WORD))
        _fail_if(reduce(and_, (kind.differs(id(x)) for x in allowed)))
        store(number := _call("PyFloat_AsDouble", DOUBLE, thing))
        holder.function.when(number.equals(-1.0), lambda: _fail_if(_error(holder.function)))

    _if(_is_float(thing), lambda: store(_load(thing + FLOAT_NUMBER, DOUBLE)), convert)


def _error(function: Function) -> Register:
    return _call("PyErr_Occurred", INDEX, function.constant(INDEX, 0)).differs(0)


def _copy_out(kind: type, element: str, holder: Register, key: Register, address: Register) -> None:
    old, replace = _find(kind, holder, key)
    number = _load(address, Type(element))
    number = number if element == "double" else number.convert("fpext", "double")

    def make_new() -> None:
        _fail_if((new := _call("PyFloat_FromDouble", INDEX, number)).equals(0))
        replace(new)

    # If nothing else refers to the old float, nobody can tell that it is used again.
    is_unshared = _is_float(old) & _load(old).equals(1)
    _if(is_unshared, lambda: _store(old + FLOAT_NUMBER, number), make_new)


@cache
def _slot_offset(name: str) -> int:
    probe, marker = Value(0.0), object()
    setattr(probe, name, marker)
    words = (ctypes.c_int64 * (Value.__basicsize__ // WORD)).from_address(id(probe))
    return list(words).index(id(marker)) * WORD


def copiers(
    kind: type,
    holders: list[Any],
    keys: Any,
    memory: np.ndarray,
    addresses: np.ndarray,
    allowed: tuple[type, ...],
) -> tuple[Callable[[], int], Callable[[], int]]:
    """Functions that copy in and out. `keys` are indices, a dict's keys, or a slot's name.

    The one that copies in fails on a number whose type is not `allowed`.
    """
    words = (
        _ids(keys)
        if kind is dict
        else keys
        if kind is list
        else [_slot_offset(keys[0])] * len(holders)
    )
    columns = _ids(holders), words, memory.ctypes.data + addresses * memory.itemsize
    element, alive = "double" if memory.itemsize == 8 else "float", (holders, keys, memory)
    return (
        _for_rows(columns, alive, _copy_in, kind, element, allowed),
        _for_rows(columns, alive, _copy_out, kind, element),
    )
