"""Rewrite `return`, `break` and `continue` as flags, so that an `if` has one way out.

    if x < 0:                   if x < 0:
        return -x                   result, running = -x, False
    return 2 * x      becomes   if running:
                                    result, running = 2 * x, False
                                return result

The function has a flag, and so have each loop and its current turn. A jump lowers the flags of
all that it leaves, and whatever follows it is put under the innermost flag. A loop's node is given
the name of its flag, as `alive`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import count
from typing import Any

HOOKS = "<the hooks of micrograd_runst>"  # stands for the module, until the code is compiled
PREFIX = "_mg_"  # of the variables that the rewriter adds
RESULT, RUNNING = "_mg_result", "_mg_running"
SCOPES = (ast.FunctionDef, ast.Lambda)
JUMPS = (ast.Return, ast.Break, ast.Continue)


def hook(name: str, *arguments: Any) -> ast.Call:
    function = ast.Attribute(ast.Constant(HOOKS), name, ast.Load())
    return ast.Call(function, list(arguments), [])


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but it stays out of inner functions."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, SCOPES):
            yield from in_scope(child)


def without_jumps(function: ast.FunctionDef) -> list[ast.stmt]:
    """The function's body, with at most one `return`, at the end."""
    branches = [x for x in in_scope(function) if isinstance(x, (ast.If, ast.For, ast.While))]
    if not any(isinstance(node, JUMPS) for branch in branches for node in in_scope(branch)):
        return function.body
    body = _Flags().block([*function.body, ast.Return(None)], [RUNNING])
    start = [_assign([RESULT], hook("no_result")), _assign([RUNNING], ast.Constant(True))]
    return [*start, *body, ast.Return(_name(RESULT))]


class _Flags:
    def __init__(self) -> None:
        self._loops = count()

    def block(self, statements: list[ast.stmt], flags: list[str]) -> list[ast.stmt]:
        """`flags` are the function's, and then a loop's and its turn's for each loop."""
        pieces: list[list[ast.stmt]] = [[]]
        for statement in statements:
            if isinstance(statement, JUMPS):
                pieces[-1] += [ast.copy_location(x, statement) for x in _jump(statement, flags)]
                break
            may_jump = any(isinstance(node, JUMPS) for node in in_scope(statement))
            if may_jump and not isinstance(statement, SCOPES):
                pieces[-1] += self._compound(statement, flags)
                pieces.append([])
            else:
                pieces[-1].append(statement)
        result: list[ast.stmt] = []
        for piece in reversed(pieces):  # each inside the last, so that its variables are assigned
            result = [*piece, *_under(flags[-1], result)]
        return result

    def _compound(self, node: Any, flags: list[str]) -> list[ast.stmt]:
        if isinstance(node, (ast.For, ast.While)):
            return [ast.copy_location(part, node) for part in self._loop(node, flags)]
        for part in node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()):
            for field in "body", "orelse", "finalbody":
                if hasattr(part, field):
                    setattr(part, field, self.block(getattr(part, field), flags))
        if isinstance(node, ast.Try):
            node.orelse = _under(flags[-1], node.orelse)
        return [node]

    def _loop(self, node: Any, flags: list[str]) -> list[ast.stmt]:
        number = next(self._loops)
        alive, turn = f"{PREFIX}alive{number}", f"{PREFIX}turn{number}"
        body = [_assign([turn], ast.Constant(True)), *self.block(node.body, [*flags, alive, turn])]
        ending = _under(alive, self.block(node.orelse, flags))
        node.body, node.orelse, node.alive = body, [], alive
        return [_assign([alive, turn], ast.Constant(True)), node, *ending]


def _jump(statement: ast.stmt, flags: list[str]) -> list[ast.stmt]:
    if isinstance(statement, ast.Return):
        result = statement.value or ast.Constant(None)
        return [_assign([RESULT], result), _assign(flags, ast.Constant(False))]
    return [_assign(flags[-2 if isinstance(statement, ast.Break) else -1 :], ast.Constant(False))]


def _under(flag: str, statements: list[ast.stmt]) -> list[ast.stmt]:
    return [ast.If(_name(flag), statements, [])] if statements else []


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(names: list[str], value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store()) for name in names], value)
