"""Show a traced look-up as a reader expects it: one node, with an edge from each entry.

The tracer puts a node for the table's column in between, whose slopes are not numbers.
"""

from __future__ import annotations

from ...compiler.trace.lookups import COLUMN
from ...core.nodes import local_slopes
from ...core.wide import Wide, relink
from ...engine import Value, operands


def count_edges(nodes: list[Value]) -> int:
    """Count the edges that the graph will have after `bypass_columns`."""
    reached = (x for node in nodes if node._rule is not COLUMN for x in operands(node))
    return sum(len(operands(x)) if x._rule is COLUMN else 1 for x in reached)


def bypass_columns(nodes: list[Value]) -> None:
    """Link each look-up straight to the entries of its table."""
    for node in nodes:
        if (inputs := operands(node)) and inputs[0]._rule is COLUMN:
            (at_index,) = local_slopes(node)
            slopes = [for_entry * at_index for for_entry in local_slopes(inputs[0])]
            relink(node, node._rule, Wide(operands(inputs[0]), slopes))
