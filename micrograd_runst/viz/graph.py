"""Read a graph without changing it: its nodes, their names, its folds and its gradients."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from ..core.floats import Number
from ..core.names import find_names
from ..core.nodes import all_nodes, gradients, local_slopes
from ..core.wide import Wide, relink
from ..engine import CONSTANT, Value, operands
from ..reductions import SUM
from .folds.bundles import Bundle, find_bundles, numbers_in
from .folds.chains import fold_chain
from .folds.fold import Fold, Outline, as_one_fold
from .folds.neurons import FoundLayer, FoundNeuron, as_layer, numbered
from .folds.outline import fold_graph
from .folds.stages import activation_of
from .folds.units import find_units
from .naming import Naming
from .survey.faults import Faults, Review
from .survey.foreign import Mirror, in_order, is_foreign, is_node, links
from .text import count, printable

Edge = tuple[Value, Value, Number]  # a node, one of its operands, and the local slope


def trace(root: Any) -> tuple[set[Any], set[tuple[Any, Any]]]:
    """Every node that `root` was made from, and an `(operand, node)` pair for every edge."""
    nodes = in_order(_outputs(root))
    return set(nodes), {(operand, node) for node in nodes for operand in links(node)}


def _outputs(root: Any) -> list[Any]:
    """`root` as a list: it is a Value of anybody's class, or lists or an array of them."""
    if is_node(root):
        return [root]
    items = root.tolist() if hasattr(root, "flat") else root
    if isinstance(items, (list, tuple)) and items:
        return list(dict.fromkeys(output for item in items for output in _outputs(item)))
    what = "an empty list" if isinstance(items, (list, tuple)) else f"a {type(root).__name__}"
    hint = "Pass x itself and not x.data."
    if hasattr(root, "data") and hasattr(root, "grad"):
        hint = "A class of your own must keep each node's operands in `_prev` or `_children`."
    raise TypeError(f"`root` must be a Value or a list of Values, not {what}. {hint}")


def edges(node: Value) -> Iterator[Edge]:
    for operand, slope in zip(operands(node), local_slopes(node)):
        yield node, operand, slope


class Graph:
    """The graph that made `root`, with names from `variables`. Every picture starts from one.

    Nodes of somebody else's class are copied into Values. Several outputs get their sum as a root.
    """

    def __init__(self, root: Any, variables: Mapping[str, Any]) -> None:
        given = _outputs(root)
        self._mirror = Mirror(given if any(map(is_foreign, given)) else [])
        self.is_foreign = bool(copies := self._mirror.copies)
        self.outputs = [copies.get(output, output) for output in given]
        self.root = self.outputs[0] if len(given) == 1 else _total(self.outputs)
        self.nodes = all_nodes(self.root)

        found, in_models = find_names(variables, (Value, *set(map(type, copies))))
        self._found = {copies.get(value, value): name for value, name in found.items()}
        self._in_models = {copies.get(value, value) for value in in_models}
        named = (node for node in self.nodes if node.label or node in self._found)
        self.names = {node: printable(node.label or self._found[node]) for node in named}
        if self.is_foreign:
            self._mirror.mark_constants(self.names)
        self.naming = Naming(self)

    def own(self, thing: Any) -> Value:
        """The node of this graph that stands for `thing`: its copy, if it is of another class."""
        if thing not in self._mirror.copies and is_foreign(thing):  # it plays no part in the graph
            stranger = Value(thing.data, label=getattr(thing, "label", ""))
            stranger.label = stranger.label or self._found.get(thing, "")
            return stranger
        return self._mirror.copies.get(thing, thing)

    @cached_property
    def gradients(self) -> dict[Value, Number]:
        """What one `backward()` on a fresh graph would leave in each `grad`."""
        return gradients(self.root, self.nodes)

    @cached_property
    def _review(self) -> Review:
        return Review(self._mirror, self.gradients)

    @property
    def faults(self) -> Faults:
        """The edges, each a node and its operand, at which somebody's own class goes wrong."""
        return self._review.faults if self.is_foreign else {}

    @property
    def wrong_grads(self) -> dict[Value, Number]:
        """The gradients that somebody's own class gets wrong, as it has them."""
        return self._review.wrong_grads if self.is_foreign else {}

    def stored_gradient(self, node: Value) -> Number | None:
        """`node.grad`, or None if no backward pass has reached it yet."""
        if not _is_blank(node.grad):
            return node.grad
        # Whole-number slopes can add up to the int 0 as well, as in `x - x`.
        return 0 if self.has_gradients and self.gradients[node] == 0 else None

    @cached_property
    def has_gradients(self) -> bool:
        return not all(_is_blank(output.grad) for output in self.outputs)

    @cached_property
    def drawn(self) -> list[Value]:
        """The nodes that the user made: all but the sum of several outputs."""
        return self.nodes if len(self.outputs) == 1 else self.nodes[:-1]

    @cached_property
    def _bundles(self) -> list[Bundle]:
        if self._chain:
            return []
        # Outputs count as named, so that none is taken for a part of another.
        kept_apart = dict.fromkeys(self.outputs, "") | self.names
        return find_bundles(find_units(self.drawn, kept_apart, self._in_models), self.names)

    @cached_property
    def layers(self) -> list[FoundLayer]:
        return [as_layer(x, *activation_of(x)) for x in self._bundles if x.layer]

    def numbered(self, layer: FoundLayer) -> dict[int, FoundNeuron]:
        return numbered(layer, self.names)

    @cached_property
    def parameters(self) -> set[Value]:
        kept = {value for value in self._in_models.intersection(self.nodes) if not operands(value)}
        return kept.union(*(bundle.weights for bundle in self._bundles if bundle.layer))

    @cached_property
    def _data(self) -> set[Value]:
        """The constants that go into a layer. They are its data, so they are shown as inputs."""
        units = (unit for bundle in self._bundles if bundle.layer for unit in bundle.units)
        return {x for unit in units for x in unit.inputs if x._rule is CONSTANT}

    def role(self, node: Value) -> str:
        if operands(node):
            return "result"
        if node in self.parameters:
            return "parameter"
        if node._rule is CONSTANT and node not in self._data:
            return "constant"
        return "detached" if node._rule.name == "detach" else "input"

    def graded(self, nodes: Iterable[Value]) -> list[Value]:
        """Those of `nodes` whose gradients are worth showing: all but the constants."""
        return [node for node in nodes if node._rule is not CONSTANT or node in self._data]

    def whole(self, most_nodes: int) -> Fold:
        """The fold that holds everything: no other folds, if the graph is small and sparse."""
        nodes = self.drawn
        is_small = len(nodes) <= most_nodes
        if is_small and sum(len(set(operands(node))) for node in nodes) <= 3 * most_nodes:
            return as_one_fold(self._in_their_order() if self.faults else nodes)
        return self.outline.whole

    def _in_their_order(self) -> list[Value]:
        """The nodes, ordered so that going backwards repeats their class's own backward pass.

        The explorer's running totals are then the very ones that a wrong step overwrote.
        """
        steps = reversed(self._review.order)
        return list(dict.fromkeys([*(x for y in steps for x in (*operands(y), y)), *self.drawn]))

    @cached_property
    def _chain(self) -> Outline | None:
        return fold_chain(self.drawn, self.names, self._in_models)

    @cached_property
    def outline(self) -> Outline:
        if self._chain:
            return self._chain
        found = {value: printable(name) for value, name in self._found.items()}
        names = self.naming.constants() | found | self.names
        return fold_graph(self.drawn, self._bundles, names, self.parameters)

    def summary(self, fold: Fold) -> list[str]:
        """A few short lines that say what `fold` hides."""
        held = len(self.parameters.intersection(fold.nodes))
        size = [count(held, "parameter")] * bool(held)
        if held < len(fold.nodes):
            size.append(f"hides {count(len(fold.nodes), 'node')}")
        return [*fold.notes, *size]

    def results(self, fold: Fold) -> list[Value]:
        """The nodes in `fold` that are used outside it, in the order of their names."""
        inner_uses = Counter(x for node in fold.nodes for x in operands(node))
        used = [x for x in fold.nodes if self.uses[x] > inner_uses[x] or x is self.root]
        return self.by_name(sorted(used, key=self._order.__getitem__))

    def by_name(self, nodes: list[Value]) -> list[Value]:
        """Sort `nodes` by their names, if they all have one."""
        if all(x in self.names for x in nodes):
            return sorted(nodes, key=lambda x: numbers_in(self.names[x]))
        return nodes

    @cached_property
    def uses(self) -> Counter[Value]:
        return Counter(x for node in self.nodes for x in operands(node))

    @cached_property
    def _order(self) -> dict[Value, int]:
        return {node: i for i, node in enumerate(self.nodes)}

    def name(self, node: Value) -> str:
        """The node's label, or else its name in the caller's variables, or else an empty string."""
        return self.names.get(node) or printable(node.label or self._found.get(node, ""))

    def mention(self, node: Value) -> str:
        """What to call `node` in a sentence. Brackets show that the name is not the author's."""
        return self.name(node) or f"[{self.naming.of(node)}]"


def _total(outputs: list[Value]) -> Value:
    total = Value(sum(output.data for output in outputs), label="the outputs' sum")
    relink(total, SUM, Wide(tuple(outputs), (1,) * len(outputs)))
    return total


def _is_blank(grad: Number) -> bool:
    return type(grad) is int and grad == 0
