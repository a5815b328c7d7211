"""Find a function's source, and compile a rewritten copy of its code."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import linecache
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from . import hooks
from .bytecode import inner_code, with_inner_code
from .rewrite import HOOKS, UnsupportedError, rewrite

_FUTURE = __future__.annotations.compiler_flag
_NO_FILE = "<micrograd_runst>"

warnings.filterwarnings("ignore", module=_NO_FILE)  # the user has had those warnings once


def rewritten(code: CodeType) -> CodeType | None:
    """None if there is no source for it, as after `exec` of a string."""
    name = code.co_filename
    if name == "<string>" and "-c" in sys.orig_argv[:-1]:
        return _rewritten(code, name, sys.orig_argv[sys.orig_argv.index("-c") + 1])
    if new := _rewritten(code, name, "".join(linecache.getlines(name))):
        return new
    linecache.checkcache(name)  # the module may have been edited and reloaded
    return _rewritten(code, name, "".join(linecache.getlines(name)))


def is_generated(function: FunctionType) -> bool:
    """Whether `dataclass` or `namedtuple` wrote it. Such code only moves its arguments about."""
    code = function.__code__
    names = "__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__"
    is_special = code.co_name in names or code.co_varnames[:1] == ("_cls",)
    return is_special and code.co_filename == "<string>" and "." in function.__qualname__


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
        module = _compile(ast.fix_missing_locations(wrapper), _FUTURE)
    except (UnsupportedError, SyntaxError, RecursionError):
        return None
    new = _finished(inner_code(inner_code(inner_code(module)[0])[0])[-1], filename)
    return new if new.co_freevars == code.co_freevars else None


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
    if any("@pytest_ar" in part.co_names for part in with_inner_code(code)):
        return candidates[0] if len(candidates) == 1 else None  # pytest rewrote its asserts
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
        alone = inner_code(inner_code(_compile(ast.fix_missing_locations(wrapper), 0))[0])[-1]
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
        return _compile(text, ast.PyCF_ONLY_AST)
    except (SyntaxError, ValueError):
        return None


def _codes(unit: Any, flags: int, line: int, name: str) -> list[CodeType]:
    return [x for x in _all_codes(unit, flags) if (x.co_firstlineno, x.co_name) == (line, name)]


@lru_cache(maxsize=64)
def _all_codes(unit: Any, flags: int) -> list[CodeType]:
    module = unit if isinstance(unit, ast.Module) else ast.Module([unit], [])
    try:
        return list(with_inner_code(_compile(module, flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))
    except SyntaxError:
        return []


def _compile(source: Any, flags: int) -> Any:
    return compile(source, _NO_FILE, "exec", flags, dont_inherit=True)


def _functions(node: ast.AST, class_name: str = "_") -> Iterator[tuple[Any, str]]:
    if isinstance(node, (ast.FunctionDef, ast.Lambda)):
        yield node, class_name
    for child in ast.iter_child_nodes(node):
        yield from _functions(child, node.name if isinstance(node, ast.ClassDef) else class_name)


def _first_line(node: Any) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _finished(code: CodeType, filename: str) -> CodeType:
    """The hooks become a constant of the code, so that its globals need no new name."""

    def constant(x: Any) -> Any:
        if isinstance(x, CodeType):
            return _finished(x, filename)
        return hooks if type(x) is str and x == HOOKS else x

    return code.replace(co_consts=tuple(map(constant, code.co_consts)), co_filename=filename)
