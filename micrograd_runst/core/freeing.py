"""Free a deep graph in a loop. Only Pyodide, which is Python in a browser, imports this module.

Freeing a node frees its operands, one nested call for each link. CPython watches its own stack and
puts off the deepest of those calls. But in a browser the JavaScript stack runs out first, after a
few thousand links, and that ends the interpreter.
"""

from __future__ import annotations

from ..engine import Value

_waiting: list[object] = []  # what freed nodes referred to. Pyodide has one thread


def _let_go(node: Value) -> None:
    """Move the node's links to the list, which the outermost of these calls then empties."""
    is_outermost = not _waiting
    _waiting.append([getattr(node, link, None) for link in ("_a", "_b", "_wide")])
    node._a = node._b = node._wide = None
    if is_outermost:
        _waiting.insert(0, None)  # while this is here, the calls that follow only add to the list
        try:
            while len(_waiting) > 1:
                _waiting.pop()
        finally:
            _waiting.clear()


Value.__del__ = _let_go  # type: ignore[attr-defined]
