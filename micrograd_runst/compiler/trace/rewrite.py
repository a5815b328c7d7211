"""Rewrite a function so that the tracer gets a say in what operators cannot overload.

    if x > 0:                       def then(): nonlocal y; y = callee(max)(load(x), 1)
        y = max(x, 1)     becomes   def otherwise(): nonlocal y; y = item(load(table), load(i))
    else:
        y = table[i]                branch(load(x) > 0, then, otherwise)

The new names are in `hooks.py`. On plain numbers, each does just what it replaces.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

from .jumps import HOOKS, JUMPS, SCOPES, hook, in_scope, without_jumps

__all__ = ["HOOKS", "UnsupportedError", "rewrite"]

_PAUSES = (ast.Yield, ast.YieldFrom)
_OF_THE_NODE = ("grad", "label", "_prev", "_op", "_children", "_backward")  # not of a merged copy


class UnsupportedError(Exception):
    """The function defines a class or a coroutine."""


def rewrite(function: ast.FunctionDef | ast.Lambda) -> ast.stmt:
    if any(isinstance(node, (ast.ClassDef, ast.AsyncFunctionDef)) for node in ast.walk(function)):
        raise UnsupportedError
    # The function that gets this code has its defaults already.
    function.args.defaults, function.args.kw_defaults = [], [None] * len(function.args.kwonlyargs)
    if isinstance(function, ast.Lambda):
        return ast.Expr(_Rewriter().visit(function))
    function.decorator_list = []
    return _Rewriter().visit(function)


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.declared: dict[str, type[ast.Global | ast.Nonlocal]] = {}
        self.first_parameter = ""

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        for part in new if isinstance(new, list) else [new]:
            if not hasattr(part, "lineno"):
                ast.copy_location(part, node)
        return new

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        outer = self.declared, self.first_parameter
        node.decorator_list = [self.visit(x) for x in node.decorator_list]
        parameters = [*node.args.posonlyargs, *node.args.args]
        self.first_parameter = parameters[0].arg if parameters else ""
        statements = [x for x in in_scope(node) if isinstance(x, (ast.Global, ast.Nonlocal))]
        self.declared = {name: type(x) for x in statements for name in x.names}
        body = node.body if _holds(node, _PAUSES) else without_jumps(node)
        # Assigned only inside the sides of an `if`, a variable would not belong to the function.
        own: list[ast.expr] = [
            ast.Name(name, ast.Store()) for name in _bound(body) if name not in self.declared
        ]
        claims = (
            [ast.If(ast.Constant(False), [ast.Assign(own, ast.Constant(0))], [])] if own else []
        )
        node.body = [*self._declarations(self.declared), *claims, *self._block(body)]
        self.declared, self.first_parameter = outer
        return node

    def _declarations(self, names: Iterable[str]) -> list[ast.stmt]:
        names = list(names)
        result: list[ast.stmt] = [self.declared.get(x, ast.Nonlocal)([x]) for x in names]
        if outside := [name for name in names if name in self.declared]:
            mentions = _later(ast.Tuple([ast.Name(x, ast.Load()) for x in outside], ast.Load()))
            result.append(ast.Expr(hook("may_assign", mentions)))
        return result

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(statements, [])).body or [ast.Pass()]  # type: ignore[attr-defined]

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        return ast.Pass()  # moved to the top

    visit_Nonlocal = visit_Global

    def visit_Import(self, node: ast.Import) -> Any:
        return [*(ast.Expr(hook("importing", ast.Constant(x.name))) for x in node.names), node]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        name = "." * node.level + (node.module or "")
        return [ast.Expr(hook("importing", ast.Constant(name))), node]

    def visit_If(self, node: ast.If) -> Any:
        if _holds(node, (*_PAUSES, *JUMPS)):
            return self.generic_visit(node)
        sides: list[Any] = []
        for name, body in ("_mg_then", node.body), ("_mg_otherwise", node.orelse):
            side: Any = ast.parse(f"def {name}(): 0").body[0]
            side.body = [*self._declarations(_bound(body)), *self._block(body)]
            sides.append(ast.copy_location(side, node))
        names = (ast.Name(side.name, ast.Load()) for side in sides)
        return [*sides, ast.Expr(hook("branch", self.visit(node.test), *names))]

    def visit_Assert(self, node: ast.Assert) -> Any:
        failure = ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Raise(hook("failure"))], [])
        return self.visit(ast.copy_location(failure, node)) if __debug__ else ast.Pass()

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        is_movable = _can_wait(node.body, node.orelse)
        self.generic_visit(node)
        return (
            hook("branch", node.test, _later(node.body), _later(node.orelse))
            if is_movable
            else node
        )

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        is_movable = _can_wait(*node.values[1:])
        self.generic_visit(node)
        if not is_movable:
            return node
        result = node.values[-1]
        for value in reversed(node.values[:-1]):
            result = hook(
                "both" if isinstance(node.op, ast.And) else "either", value, _later(result)
            )
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return hook("negate", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> Any:
        is_movable = _can_wait(*node.comparators)
        self.generic_visit(node)
        is_simple = len(node.ops) == 1 and isinstance(
            node.ops[0], (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
        )
        if is_simple:
            node.left, node.comparators[0] = (
                x if isinstance(x, ast.Constant) else hook("followed", x)
                for x in (node.left, node.comparators[0])
            )
        if is_simple or not is_movable:
            return node
        names = ast.Tuple([ast.Constant(type(op).__name__) for op in node.ops], ast.Load())
        return hook("compare", names, node.left, *map(_later, node.comparators))

    def visit_Call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Name) and node.func.id == "super" and not node.args:
            names = "__class__", self.first_parameter  # it could not find them from inside a side
            node.args = [ast.Name(name, ast.Load()) for name in names]
            return node
        match node:
            case ast.Call(ast.Name("sum"), [ast.GeneratorExp() | ast.ListComp() as terms, *_]):
                _filter_as_branch(terms, node.func)
                match terms, node.keywords:
                    case ast.GeneratorExp(ast.BinOp(a, ast.Mult(), b)), []:
                        terms.elt = ast.Tuple([a, b], ast.Load())
                        self.generic_visit(node)
                        return hook("sum_of_products", hook("callee", node.func), *node.args)
        self.generic_visit(node)
        writes = any(keyword.arg in ("out", "inplace") for keyword in node.keywords)
        node.func = hook("callee", node.func, ast.Constant(writes))
        return node

    def visit_Name(self, node: ast.Name) -> Any:
        return hook("load", node, ast.Constant(node.id)) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if isinstance(node.value, ast.Constant) and node.value.value == HOOKS:
            return node
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = hook("Target", node.value)
            return node
        if node.attr == "dtype":
            return hook("dtype_of", node.value)
        if node.attr in _OF_THE_NODE:
            node.value = hook("real", node.value)
        return hook("load", node, ast.Constant(node.attr))

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return hook("item", node.value, node.slice)
        node.value = hook("Target", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        current = hook("in_place", self.visit(ast.Name(node.target.id, ast.Load())))
        return [ast.Assign([node.target], current), node]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self.visit(ast.Assign([node.target], node.value)) if node.value else ast.Pass()

    def visit_List(self, node: Any) -> Any:
        self.generic_visit(node)
        return (
            node if isinstance(getattr(node, "ctx", 0), (ast.Store, ast.Del)) else hook("new", node)
        )

    visit_ListComp = visit_Dict = visit_DictComp = visit_List

    def visit_match_case(self, node: ast.match_case) -> Any:  # a pattern is not an expression
        node.guard, node.body = node.guard and self.visit(node.guard), self._block(node.body)
        return node


def _filter_as_branch(terms: ast.GeneratorExp | ast.ListComp, function: ast.expr) -> None:
    """In a sum, `x for x in xs if x > 0` is `x if x > 0 else 0 for x in xs`, which has one path."""
    loop = terms.generators[-1]
    while loop.ifs:
        terms.elt = ast.IfExp(loop.ifs.pop(), terms.elt, hook("no_term", function))


def _later(expression: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), expression)


def _holds(node: ast.AST, kinds: tuple[type, ...]) -> bool:
    """Whether a statement of these kinds would leave `node`."""
    for child in ast.iter_child_nodes(node):
        is_loop = isinstance(child, (ast.For, ast.While)) and not child.orelse
        inner = tuple(kind for kind in kinds if not is_loop or kind not in JUMPS[1:])
        if isinstance(child, kinds) or (not isinstance(child, SCOPES) and _holds(child, inner)):
            return True
    return False


def _can_wait(*expressions: ast.expr) -> bool:
    """Whether they mean the same inside a lambda."""
    parts = (part for expression in expressions for part in ast.walk(expression))
    return not any(isinstance(part, (ast.NamedExpr, *_PAUSES)) for part in parts)


def _bound(statements: list[ast.stmt]) -> list[str]:
    """The variables that the statements assign to."""
    nodes = list(in_scope(ast.Module(statements, [])))
    loops = (node.target for node in nodes if isinstance(node, ast.comprehension))
    private = {part for target in loops for part in ast.walk(target)}
    names: list[Any] = []
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names += [] if node in private else [node.id]
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        else:  # a def, an `except ... as`, or a pattern
            names += [getattr(node, "name", None), getattr(node, "rest", None)]
    return [name for name in dict.fromkeys(names) if name]
