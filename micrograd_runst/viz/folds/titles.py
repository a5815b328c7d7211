"""Call each stage what its author would: by its module, its idiom, its variable or its formula."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from ...core.floats import Traced
from ...engine import CONSTANT, Value, operands
from ..text import number, symbol, written_out
from .bundles import Bundle, common_name, stem
from .stages import Stage, variable
from .units import Unit

LONGEST_FORMULA, MOST_WRITTEN = 44, 8  # in characters, and in bundles or a sum's nodes


class Titles:
    """Makes the titles of stages, which must be asked for in topological order.

    That is because a formula mentions the stages before it.
    """

    def __init__(self, bundles: list[Bundle], names: Mapping[Value, str]) -> None:
        self.names = names
        self.layers = {bundle: i for i, bundle in enumerate(b for b in bundles if b.layer is b)}
        self.owners = {layer: self._owner(layer) for layer in self.layers}
        self.handles: dict[Value, str] = {}  # what later formulas call each stage's results

    def _owner(self, layer: Bundle) -> str:
        rows = {unit.weights for unit in layer.units}
        owner = common_name(self.names.get(row[end], "") for row in rows for end in (0, -1))
        return re.sub(r"(\.neurons(\[\d+\])?)?(\.w(\[0\])?)?$", "", owner)

    def of_layer(self, layer: Bundle) -> list[str]:
        """The layer's title, followed by any other name that it has."""
        owner, index = self.owners[layer], self.layers[layer]
        if owner.endswith(f"layers[{index}]"):
            return [f"layer {index}", owner]
        return [owner or f"layer {index}"]

    def of_stage(self, stage: Stage) -> list[str]:
        """The stage's title, followed by any notes on it."""
        first, last = stage.bundles[0], stage.bundles[-1]
        name = variable(last, self.names)
        if first.layer:
            found = self.of_layer(first.layer)
        elif stage.idiom:
            found = [stage.idiom]
        else:
            found = [name, self._formula(stage)] if name else [self._formula(stage)]
        if handle := name or (found[0] if first.layer or stage.idiom else ""):
            self.handles.update((unit.result, _last_word(handle)) for unit in last.units)
        return found

    def _formula(self, stage: Stage) -> str:
        """The stage's formula, such as `(ypred − const)**2`, or, if too long, its operations."""
        if len(stage.bundles) <= MOST_WRITTEN:
            texts: dict[Value, str] = {}
            for bundle in stage.bundles:
                text = self._written(bundle, texts)[: LONGEST_FORMULA + 1]
                texts.update((unit.result, text) for unit in bundle.units)
            if len(text) <= LONGEST_FORMULA:
                return text
        ops = Counter(symbol(bundle.units[0].result) for bundle in stage.bundles)
        return ", ".join(list(ops)[:4]) + ", …" * (len(ops) > 4)

    def _written(self, bundle: Bundle, texts: dict[Value, str]) -> str:
        unit = bundle.units[-1]
        own, is_fixed = set(unit.nodes), _has_fixed_constants(bundle.units)

        def text(node: Value) -> str:
            if node in texts or node in self.handles:
                return texts.get(node) or self.handles[node]
            if node in self.names and node is not unit.result:
                name = self.names[node]
                return name if len(bundle.units) == 1 else _last_word(stem(name))
            if node not in own:
                return "…" if operands(node) else "input"
            if not operands(node):
                return number(node.data) if is_fixed else "const"
            return written_out(node, [text(x) for x in operands(node)])

        def kind(node: Value) -> str:
            return _last_word(stem(self.names[node])) if node in self.names else text(node)

        kinds = dict.fromkeys(map(kind, dict.fromkeys(unit.inputs)))
        is_long = len(unit.nodes) > MOST_WRITTEN or len(operands(unit.result)) > 2
        if not is_long and len(unit.inputs) <= max(len(kinds), 2):
            return text(unit.result)
        op = unit.op if unit.op in ("sum", "dot") else symbol(unit.result)
        if [*kinds] == ["…"]:
            return f"{op}({len(unit.inputs) // (2 if op == 'dot' else 1):,} terms)"
        return f"{op}({', '.join(kinds)})"


def _last_word(name: str) -> str:
    """Shorten a name for a formula: `query` for `model.query` or `weights['query']`."""
    found = re.search(r"\.(\w+)$|\['([^']+)'\]$", name)
    return found[1] or found[2] if found else name


def _has_fixed_constants(units: list[Unit]) -> bool:
    rows = [[node.data for node in unit.nodes if node._rule is CONSTANT] for unit in units]
    is_traced = any(isinstance(x, Traced) for row in rows for x in row)
    return not is_traced and all(row == rows[0] for row in rows)
