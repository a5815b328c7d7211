"""Write the Python that builds a call's results, and its new state, from the program's memory.

It builds what the plain call would have given: the same containers and types, and, where that is
an argument or an outside object, the very same object. For `return [x + 1], w` it is:

    t0 = memory[at0].tolist()
    (t0, constant1, )
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import partial, reduce
from itertools import combinations
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ...core.floats import Number, select
from ...core.modes import inside_derivative
from ...core.nests import children, is_nest, leaves
from ...core.nodes import data_of
from ...core.object_arrays import ObjectArray, dtype_of
from ...engine import LEAF, Value, operands, topological_order
from .arguments import Flattened, from_table, width_of
from .choices import owner_of
from .errors import Unusable
from .hints import EXACT_KINDS
from .kinds import FloatOrInt, IntOrFloat, is_whole
from .lookups import take
from .loops.padding import Padded
from .loops.sequences import Extended, is_lazy
from .loops.stacking import stacked, zeros_like
from .merging import is_number
from .places import ATOMS, WHOLE
from .rehearsal import PlainTypes
from .symbol import Symbol, node_of
from .tracing import Trace

# Where a thing is: its position at each level of a nest. The result is at (0,), the logs at (1,).
# What is anywhere else has no path that a later plain call could follow, which is written ().
Path = tuple[int, ...]


class NewValue(NamedTuple):
    value: Value
    path: Path  # among the result and the logs


class Results:
    """The code has these names: `given`, `values`, `memory`, `item`, and those in `scope`."""

    def __init__(self, trace: Trace, types: PlainTypes) -> None:
        self._trace, self._graph, self._types = trace, trace.graph, types
        self._sandbox = sandbox = trace.call.sandbox
        self.lines: list[str] = []  # statements that come before the expressions
        self.scope: dict[str, Any] = {"partial": partial}
        self.outputs: dict[str, Any] = {}  # names for the addresses of nodes
        self.finite: list[int] = []  # the nodes that have to be finite
        self.values: list[NewValue] = []
        self.conditions: list[str] = []  # that have to hold before the program runs
        self.uses_given = False

        given = [*trace.inputs.mutables, *trace.state_inputs.mutables]
        self._given = {id(x): i for i, x in enumerate(given)}
        self._given_owners = {id(owner_of(x)): x for x in given}
        self._built: dict[int, str] = {}
        self._arrays: list[np.ndarray] = []
        self._chosen_by: dict[int, Any] = {}  # the stand-in that may turn out to be a new container
        nests = [(x, sandbox.place_for(x).get()) for x in trace.nests if x.key is not WHOLE]
        changed = [thing for thing, _ in trace.changed_inputs()]
        roots = [trace.call.result, trace.call.logs, [x for _, x in nests]]
        found = _objects_in([*roots, *(list(children(x)) for x in changed)], ())
        self._escaping = {id(x): path for x, path in reversed(list(found))}  # each one's first path

        self.result = self._expression(trace.call.result, (0,))
        self.writes: list[str] = []  # each makes a function that runs no Python code
        for i, (log, items) in enumerate(zip(trace.snapshot.logs, trace.call.logs)):
            if items:
                self._write(self._name(log.extend), self._container(items, (1, i)))
        for (place, content), before in zip(nests, self._state_before()):
            if content is not before:
                self._write(self._name(place.setter()), self._expression(content, ()))
        self.written = [self._given[id(thing)] for thing in changed]
        for thing in changed:
            self._write_back(thing)
        self._check_views()
        self._check_values()

    def _state_before(self) -> list[Any]:
        pairs = zip(self._trace.nests, self._trace.state_inputs.nests)
        return [nest for place, nest in pairs if place.key is not WHOLE]

    def _write(self, function: str, *arguments: str) -> None:
        self.writes.append(f"partial({function}, {', '.join(arguments)})")

    def _write_back(self, thing: Any) -> None:
        target, content = self._expression(thing, ()), self._container(thing, ())
        if isinstance(thing, dict):
            self._write(f"{target}.clear")
            self._write(f"{target}.update", content)
        else:
            self._write(
                f"{target}.__setitem__",
                "slice(None)" if isinstance(thing, list) else "...",
                content,
            )

    def _name(self, thing: object) -> str:
        """Objects reach the code by name, so that nothing of the user's is ever text."""
        self.scope[name := f"constant{len(self.scope)}"] = thing
        return name

    def address(self, numbers: Any, *, is_result: bool = True) -> str:
        """The name for the address of a number, or for those of a list of them."""
        is_list = isinstance(numbers, list)
        nodes = [node_of(self._graph, x) for x in (numbers if is_list else [numbers])]
        self.outputs[name := f"at{len(self.outputs)}"] = nodes if is_list else nodes[0]
        self.finite += nodes if is_result else ()
        return name

    def _expression(self, thing: Any, path: Path) -> str:
        if isinstance(thing, Symbol):
            return self._number(thing)
        if type(thing) in ATOMS or type(thing) is Fraction or is_number(thing):
            return self._name(thing)
        if id(thing) in self._given:
            self.uses_given = True
            return f"given[{self._given[id(thing)]}]"
        if (original := self._sandbox.original_of(thing)) is not None:
            return self._name(original)
        if id(thing) not in self._built:
            new = (
                self._value(thing, path)
                if isinstance(thing, Value)
                else self._container(thing, path)
            )
            new = self._chosen(thing, new, path)
            self._built[id(thing)] = name = f"t{len(self.lines)}"
            self.lines.append(f"{name} = {new}")
        return self._built[id(thing)]

    def _number(self, symbol: Symbol) -> str:
        kind = self._kind_of(symbol)
        return f"{'' if kind is float else self._name(kind)}(item({self.address(symbol)}))"

    def _kind_of(self, symbol: Symbol) -> type:
        if symbol.kind is IntOrFloat:
            self._graph.retry(self._graph.hints.precautions, EXACT_KINDS)
        return float if symbol.kind is FloatOrInt else self._types.get(id(symbol), symbol.kind)

    def _value(self, value: Value, path: Path) -> str:
        if type(value.data) is Unusable:
            value.data.stop()
        if (
            type(value) is not Value
            or not path
            or not ATOMS.issuperset(map(type, vars(value).values()))
        ):
            self._refuse(value)
        self.values.append(NewValue(value, path))
        new = f"values[{len(self.values) - 1}]"
        if (is_value := self._graph.choices.is_value(value)) is True:
            return new
        return f"({new} if item({self.address(is_value)}) else {new}.data)"

    def _container(self, nest: Any, path: Path) -> str:
        if is_lazy(nest):
            return self._lazy(nest, path)
        if not is_nest(nest):
            return nest.stop() if type(nest) is Unusable else self._refuse(nest)
        if isinstance(nest, np.ndarray):
            return self._array(nest, path)
        is_long = isinstance(nest, list) and len(nest) > 2
        if is_long and all(isinstance(x, Symbol) and self._kind_of(x) is float for x in nest):
            return f"memory[{self.address(list(nest))}].tolist()"
        parts = [self._expression(x, path and (*path, i)) for i, x in enumerate(children(nest))]
        if isinstance(nest, dict):
            keys = [self._expression(key, ()) for key in nest]
            return f"{{{', '.join(map('{}: {}'.format, keys, parts))}}}"
        items = "".join(f"{part}, " for part in parts)
        if isinstance(nest, list) or type(nest) is tuple:
            return f"[{items}]" if isinstance(nest, list) else f"({items})"
        kind = self._sandbox.original_of(type(nest), type(nest))
        return f"tuple.__new__({self._name(kind)}, ({items}))"

    def _array(self, array: np.ndarray, path: Path) -> str:
        if id(array) not in self._given and self._is_view_of_an_old_array(array):
            return self._view(array)
        self._arrays.append(array)
        plain = self._types.get(id(array))
        if array.dtype != object:
            return f"{self._name(array)}.copy()"
        if not all(map(is_number, array.flat)) or (plain is not None and plain.dtype == object):
            kind = ObjectArray if plain is None else type(plain)
            items = self._container(tuple(array.flat), path)
            return f"{self._name(partial(_array_of_objects, kind, array.shape))}({items})"
        dtype = dtype_of(array) if plain is None else plain.dtype
        if any(isinstance(x, Symbol) and x.kind is IntOrFloat for x in array.flat):
            self._graph.retry(self._graph.hints.precautions, EXACT_KINDS)
        name = self.address(list(array.flat))
        self.outputs[name] = np.reshape(self.outputs[name], array.shape).astype(int)
        is_as_computed = dtype == np.float64 or (self._graph.is_single and not is_whole(dtype.type))
        expression = f"memory[{name}]" if array.ndim else f"memory[{name}, ...].copy()"
        return expression if is_as_computed else f"{expression}.astype({self._name(dtype)})"

    def _view(self, view: np.ndarray) -> str:
        """A view of an argument or of an outside array, which has to be laid out as it is here."""
        owner = owner_of(view)
        old = self._expression(self._given_owners.get(id(owner), owner), ())
        self.conditions.append(f"{old}.flags.c_contiguous")
        if not owner.flags.c_contiguous:
            self._refuse_view()
        start = (view.ctypes.data - owner.ctypes.data) // owner.itemsize if view.size else 0
        steps = [stride // owner.itemsize for stride in view.strides]
        make = partial(_view_of, start, view.shape, steps, view.flags.writeable)
        return f"{self._name(make)}({old})"

    def _lazy(self, items: Any, path: Path) -> str:
        """A list that a loop has made. Its numbers come out on a tape."""
        if items.kind is not list:
            self._refuse(items)
        if isinstance(lazy := items.start(), Padded) and self._holds_shared(lazy.items):
            return self._container(list(items), path)
        earlier, lazy = (lazy.earlier, lazy.appended) if isinstance(lazy, Extended) else ([], lazy)
        tape, item = stacked(lazy)
        if tape is None:  # its items are Values, which need nodes of their own
            return self._container(list(items), path)
        for part, _ in _objects_in(item, ()):
            self._check_row(part)
        structure = Flattened(((zeros_like(item),),)).structure[0][3][0]
        self.scope["from_table"] = from_table
        rows = (
            f"read_tape(item({self.address(tape.handle, is_result=False)}), {len(tape.are_values)})"
        )
        new = f"from_table({rows}[:, :{width_of(structure)}], {self._name(structure)})"
        return f"{self._container(earlier, path)} + {new}" if earlier else new

    def _check_row(self, part: Any) -> None:
        """Each row of a tape becomes new objects, so no other row or result may share them."""
        choices = self._graph.choices
        if choices.may_repeat(part) or self._chosen(part, "new", ()) != "new":
            choices.need_identity(part)

    def _holds_shared(self, items: list[Any]) -> bool:
        """Whether a copy of each item would differ from the item, which is also somewhere else."""
        inside = [x for x, _ in _objects_in(items, ()) if not isinstance(x, tuple)]
        inside += [x for y in inside for x in self._graph.choices.sources_of(y)]
        return len({*map(id, inside)}) < len(inside) or any(map(self._exists_anyway, inside))

    def _chosen(self, thing: Any, new: str, path: Path) -> str:
        """If `thing` is a stand-in, the code picks the object that it stands for, or else `new`."""
        stand_ins, options = self._graph.choices.stand_ins, [new]
        if (root := stand_ins.get(id(owner_of(thing)))) is None:
            self._graph.choices.need_identity(
                self._chosen_by.setdefault(id(owner_of(thing)), thing)
            )
            return new
        if root.thing is not thing:  # a view of it
            root.give_up()
        picks: dict[int, Number] = {}
        among: dict[int, Any] = {}  # the options of each stand-in
        waiting = [thing]
        while waiting:
            x = waiting[-1]
            stand_in = stand_ins.get(id(owner_of(x)))
            if id(x) in picks:
                waiting.pop()
            elif x is not thing and self._exists_anyway(x):
                picks[id(x)] = len(options)
                own_path = self._escaping.get(id(x), path)
                options.append(self._expression(x, own_path if own_path < (2,) else ()))
            elif stand_in is None:
                picks[id(x)] = 0
                is_container = isinstance(x, (list, dict, np.ndarray))
                other = (
                    self._chosen_by.setdefault(id(owner_of(x)), thing) if is_container else thing
                )
                if other is not thing and not self._graph.choices.are_apart(other, thing):
                    root.give_up()  # two results may be one and the same object
            elif stand_in.options is None or stand_in.thing is not x:
                stand_in.give_up()
            elif id(x) not in among:
                waiting += among.setdefault(id(x), stand_in.options())
            else:
                picks[id(x)] = _picked(stand_in, [picks[id(y)] for y in among[id(x)]])
        if id(thing) in self._escaping and not isinstance(thing, Value):
            self._guard_replaced(thing, picks[id(thing)])
        if len(options) == 1:
            return new
        return f"({', '.join(options)})[int(item({self.address(picks[id(thing)])}))]"

    def _guard_replaced(self, thing: Any, pick: Number) -> None:
        """A loop that replaces a container only on some turns may leave the one it began with.

        The graph cannot tell, but a container that has other numbers must be another one.
        """
        choices = self._graph.choices
        carried = [x for x in choices.sources_of(thing) if id(owner_of(x)) in choices.of_any_turn]
        if any(choices.of_any_turn[id(owner_of(x))].thing is not x for x in carried):  # a view
            choices.need_identity(thing)
        for old in {id(x): x for y in carried for x in choices.sources_of(y)}.values():
            if old is not thing and self._exists_anyway(old):
                pairs = zip(*(map(data_of, leaves(x)) for x in (thing, old)))
                is_safe = reduce(or_, (a != b for a, b in pairs), pick != 0)
                self._graph.guard(node_of(self._graph, is_safe))

    def _exists_anyway(self, thing: Any) -> bool:
        """Whether the caller could tell `thing` from a new object with its numbers."""
        is_special = isinstance(thing, Value) and (vars(thing) or thing._rule is LEAF)
        return (
            self._is_old(thing)
            or bool(is_special)
            or id(thing) in self._escaping
            or self._is_view_of_an_old_array(thing)
        )

    def _is_old(self, thing: Any) -> bool:
        return id(thing) in self._given or self._sandbox.original_of(thing) is not None

    def _is_view_of_an_old_array(self, thing: Any) -> bool:
        if not isinstance(thing, np.ndarray):
            return False
        owner = owner_of(thing)
        return id(owner) in self._given_owners or self._sandbox.original_of(owner) is not None

    def _check_views(self) -> None:
        """The code builds each array by itself, so a write to one would not show in another."""
        new = [x for x in self._arrays if id(x) not in self._given]
        by_owner: dict[int, list[np.ndarray]] = {}
        for array in new:
            by_owner.setdefault(id(owner_of(array)), []).append(array.view(np.ndarray))
        pairs = (pair for views in by_owner.values() for pair in combinations(views, 2))
        if any(np.shares_memory(*pair) for pair in pairs):
            self._refuse_view()

    def _refuse_view(self) -> None:
        self._graph.refuse("it gives a view of another array. Return a .copy() of it")

    def _check_values(self) -> None:
        """A loop does not know how its results depend on each other, but `.grad` would show it."""
        choices = self._graph.choices
        if len(self.values) > 1 and not inside_derivative.get():
            for value, _ in self.values:
                if id(value) in choices.from_loops:
                    choices.need_identity(value)
            self._check_choices(
                [x for x, _ in self.values if operands(x) or id(x) in self._escaping]
            )

    def _check_choices(self, results: list[Value]) -> None:
        """A result may stand for a node that another result uses, or stands for too."""
        choices = self._graph.choices
        if not (chosen := [x for x in results if id(x) in choices.stand_ins]):
            return
        seen, users = set[Value](), {x: {x} for x in results}
        own = set(results)
        for node in reversed([x for y in results for x in topological_order(y, seen)]):
            for operand in (x for x in operands(node) if x not in own):
                if len(known := users.setdefault(operand, set())) < 2:  # two are enough to tell
                    known |= users[node]
        for value in chosen:
            sources = (x for x in choices.sources_of(value) if isinstance(x, Value))
            new = (x for x in sources if not (self._is_old(x) or id(x) in self._escaping))
            if any(users.get(x, set()) - {value} for x in new):
                choices.need_identity(value)

    def _refuse(self, thing: Any) -> Any:
        self._graph.refuse(
            f"it gives something of type {type(thing).__name__}. Return numbers, Values, and "
            "lists, arrays, tuples or dicts of them"
        )


def _objects_in(nest: Any, path: Path) -> Iterator[tuple[Any, Path]]:
    if isinstance(nest, Value) or is_nest(nest):
        yield nest, path
    if is_nest(nest) and (not isinstance(nest, np.ndarray) or nest.dtype.kind == "O"):
        for i, child in enumerate(children(nest)):
            if not isinstance(child, (float, int)):
                yield from _objects_in(child, (*path, i))


def _picked(stand_in: Any, picks: list[Number]) -> Number:
    if all(type(pick) is int and pick == 0 for pick in picks):
        return 0
    if stand_in.pick is None:
        stand_in.give_up()
    if not isinstance(stand_in.pick, Symbol):
        return picks[stand_in.pick]
    return (
        select(stand_in.pick, picks[1], picks[0]) if len(picks) == 2 else take(picks, stand_in.pick)
    )


def _array_of_objects(kind: type, shape: tuple[int, ...], items: tuple[Any, ...]) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape).view(kind)


def _view_of(
    start: int, shape: Any, steps: list[int], is_writeable: bool, array: np.ndarray
) -> Any:
    strides = [step * array.itemsize for step in steps]
    return np.lib.stride_tricks.as_strided(
        array.reshape(-1)[start:], shape, strides, True, is_writeable
    )
