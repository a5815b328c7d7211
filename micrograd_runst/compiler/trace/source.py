"""Find a function's source, and compile a rewritten copy that can take the place of its code."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import linecache
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from . import hooks
from .bytecode import inner_code, with_inner_code
from .rewrite import HOOKS, UnsupportedError, rewrite

_FUTURE = __future__.annotations.compiler_flag


class Original(NamedTuple):
    """The last constant of rewritten code."""

    code: CodeType


def original_code(code: CodeType) -> CodeType:
    last = code.co_consts[-1] if code.co_consts else None
    return last.code if type(last) is Original else code


@contextmanager
def rewritten(functions: Iterable[FunctionType]) -> Iterator[None]:
    """Swap the functions' code for a while. On plain numbers the new code does the same."""
    swapped = [(f, f.__code__, new) for f in functions if (new := rewritten_code(f.__code__))]
    try:
        for function, _, new in swapped:
            function.__code__ = new
        yield
    finally:
        for function, old, _ in swapped:
            function.__code__ = old


def rewritten_code(code: CodeType) -> CodeType | None:
    """None if there is no source for it, as after `exec` of a string."""
    if any(constant is hooks for constant in code.co_consts):
        return code
    text = "".join(linecache.getlines(code.co_filename))
    if code.co_filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        text = sys.orig_argv[sys.orig_argv.index("-c") + 1]
    return _rewritten(code, code.co_filename, text)


@lru_cache(maxsize=1024)
def _rewritten(code: CodeType, filename: str, text: str) -> CodeType | None:
    if not (found := _definition(code, text)):
        return None
    node, class_name = found
    try:
        new_node = rewrite(copy.deepcopy(node))
        # Inside a function, to have the same free variables; and a class, for names like `__x`.
        wrapper: Any = ast.parse(f"def _({', '.join(code.co_freevars)}):\n class {class_name}: 0")
        wrapper.body[0].body[0].body = [new_node]
        module = _compile(ast.fix_missing_locations(wrapper), filename, _FUTURE)
    except (UnsupportedError, SyntaxError, RecursionError):
        return None
    new = _with_hooks(inner_code(inner_code(inner_code(module)[0])[0])[-1])
    if new.co_freevars != code.co_freevars:
        return None
    return new.replace(co_consts=(*new.co_consts, hooks, Original(code)))


def _definition(code: CodeType, text: str) -> tuple[Any, str] | None:
    """The `def` or `lambda` that compiles to just this code: the file may have been edited."""
    tree = _parse(text)
    statements = [
        statement
        for statement in (tree.body if tree else ())
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0)
    ]
    candidates = [
        (node, class_name)
        for statement in statements
        for node, class_name in _functions(statement)
        if _first_line(node) == code.co_firstlineno
        and getattr(node, "name", "<lambda>") == code.co_name
    ]
    # A file is compiled whole, and a notebook's cell one statement at a time.
    for unit in (tree, *statements) if candidates else ():
        if code in _codes(unit, code.co_flags & _FUTURE, code.co_firstlineno, code.co_name):
            return _matching(code, candidates)
    return None


def _matching(code: CodeType, candidates: list[tuple[Any, str]]) -> tuple[Any, str] | None:
    """Tell lambdas on one line apart, by compiling each."""
    if len(candidates) == 1:
        return candidates[0]
    for node, class_name in candidates:
        wrapper: Any = ast.parse(f"def _({', '.join(code.co_freevars)}): 0")
        wrapper.body[0].body = [ast.Expr(node)]
        alone = inner_code(inner_code(_compile(ast.fix_missing_locations(wrapper), "", 0))[0])[-1]
        if _gist(alone) == _gist(code):
            return node, class_name
    return None


def _gist(code: CodeType) -> list[object]:
    """The instructions, less those for calls, which depend on what the file has imported."""
    steps = [
        (step.opname.replace("METHOD", "ATTR"), step.argval)
        for step in dis.get_instructions(code)
        if step.opname not in ("PUSH_NULL", "EXTENDED_ARG")
    ]
    return [code.co_varnames] + [
        op if "CALL" in op or "JUMP" in op or op == "FOR_ITER"
        else _gist(argument) if isinstance(argument, CodeType)
        else (op, repr(argument).rpartition("<locals>.")[2])
        for op, argument in steps
    ]  # fmt: skip


@lru_cache(maxsize=16)
def _parse(text: str) -> Any:
    try:
        return _compile(text, "", ast.PyCF_ONLY_AST)
    except (SyntaxError, ValueError):
        return None


def _codes(unit: Any, flags: int, line: int, name: str) -> list[CodeType]:
    return [x for x in _all_codes(unit, flags) if (x.co_firstlineno, x.co_name) == (line, name)]


@lru_cache(maxsize=64)
def _all_codes(unit: Any, flags: int) -> list[CodeType]:
    module = unit if isinstance(unit, ast.Module) else ast.Module([unit], [])
    try:
        return list(with_inner_code(_compile(module, "", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))
    except SyntaxError:
        return []


def _compile(source: Any, filename: str, flags: int) -> Any:
    with warnings.catch_warnings():  # the user has had them once
        warnings.simplefilter("ignore")
        return compile(source, filename, "exec", flags, dont_inherit=True)


def _functions(node: ast.AST, class_name: str = "_") -> Iterator[tuple[Any, str]]:
    if isinstance(node, (ast.FunctionDef, ast.Lambda)):
        yield node, class_name
    for child in ast.iter_child_nodes(node):
        yield from _functions(child, node.name if isinstance(node, ast.ClassDef) else class_name)


def _first_line(node: Any) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _with_hooks(code: CodeType) -> CodeType:
    """The hooks are a constant of the code, so that the user's globals need no new name."""
    constants = (
        _with_hooks(x) if isinstance(x, CodeType) else hooks if type(x) is str and x == HOOKS else x
        for x in code.co_consts
    )
    return code.replace(co_consts=tuple(constants))
