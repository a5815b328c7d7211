"""Which of a file's statements a class needs, judged without running any."""

from __future__ import annotations

import ast
import dis
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

Functions = dict[str, ast.FunctionDef]  # the file's own, by name


class Statement(NamedTuple):
    node: ast.stmt
    code: CodeType  # its file name is "cell 3" or "the file"


def needed_for(names: list[str], statements: list[Statement]) -> list[Statement]:
    """Those that make or change the `names`, or anything that such a statement uses."""
    functions = {x.node.name: x.node for x in statements if isinstance(x.node, ast.FunctionDef)}
    waiting = {x: {*_binds(x.node), *_alters(x.node, functions)} for x in statements}
    needed = {*names, "*"}  # `from math import *` may bring anything
    while found := [x for x, changed in waiting.items() if changed & needed]:
        for statement in found:
            del waiting[statement]
            needed.update(_reads(statement.code))
    return [x for x in statements if x not in waiting]


def parts_run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a statement, but not the insides of what it defines."""
    yield node
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        for child in ast.iter_child_nodes(node):
            yield from parts_run_at_once(child)


def _reads(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _reads(step.argval)


def _binds(statement: ast.AST) -> Iterator[str]:
    for node in parts_run_at_once(statement):
        match node:
            case ast.alias(name, asname):
                yield asname or name.partition(".")[0]
            case ast.Name(name, ast.Store()) | ast.ClassDef(name) | ast.FunctionDef(name):
                yield name


def _alters(statement: ast.AST, functions: Functions) -> Iterator[str]:
    for node in parts_run_at_once(statement):
        match node:
            case ast.Attribute(ast.Name(name), _, ast.Store()):  # Value.tanh = tanh
                yield name
            case ast.Subscript(ast.Name(name), _, ast.Store()):  # SLOPES["tanh"] = slope
                yield name
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):  # OPS.append(tanh)
                yield name
            case ast.Call(ast.Name(name), arguments) if name == "setattr" or name in functions:
                yield from (x.id for x in arguments if isinstance(x, ast.Name))
                yield from _altered_by_calling({name}, functions)
            case ast.FunctionDef(_, signature, _, [_, *_] as decorators):
                # `@add_to(Value)`, or `@patch` above `def tanh(self: Value)`
                parts = (x for part in (signature, *decorators) for x in ast.walk(part))
                names = {x.id for x in parts if isinstance(x, ast.Name)}
                yield from names
                yield from _altered_by_calling(names, functions)


def _altered_by_calling(names: set[str], functions: Functions) -> Iterator[str]:
    for name in names & functions.keys():
        for statement in functions[name].body:
            yield from _alters(statement, {})
