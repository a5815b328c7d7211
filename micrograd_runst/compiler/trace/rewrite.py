"""Rewrite a function so that the tracer gets a say in what operators cannot overload.

    if x > 0:                       def then(): nonlocal y; y = callee(max)(x, 1)
        y = max(x, 1)     becomes   def otherwise(): nonlocal y; y = item(table, i)
    else:
        y = table[i]                branch(x > 0, then, otherwise, lambda: (y,))

The body of a loop becomes a function in the same way. The lambda is never called: its closure
tells the tracer which variables the code may assign to. The new names are in `hooks.py`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

from ...engine import Value
from .jumps import HOOKS, JUMPS, PREFIX, SCOPES, hook, in_scope, without_jumps

__all__ = ["HOOKS", "UnsupportedError", "rewrite"]

_PAUSES = (ast.Yield, ast.YieldFrom)
_UNSUPPORTED = ("ClassDef", "AsyncFunctionDef", "TryStar")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
# The attributes that a stand-in, or an array of Symbols, cannot give as the real thing would.
_WATCHED = {*dir(Value), "dtype", "itemsize", "nbytes", "strides", "base", "flags", "ctypes"}
_ITERATING = ("all", "any", "enumerate", "filter", "map", "reversed", "zip")


class UnsupportedError(Exception):
    """The function defines a class or a coroutine."""


def rewrite(function: ast.FunctionDef | ast.Lambda) -> ast.stmt:
    if any(type(node).__name__ in _UNSUPPORTED for node in ast.walk(function)):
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
        self.merged: set[str] = set()  # the variables that a branch or a loop assigns to
        self.first_parameter = ""

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        for part in new if isinstance(new, list) else [new]:
            if not hasattr(part, "lineno"):
                ast.copy_location(part, node)
        return new

    # Functions.

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        outer = self.declared, self.merged, self.first_parameter
        node.decorator_list = [self.visit(x) for x in node.decorator_list]
        node.args.defaults = [self.visit(x) for x in node.args.defaults]
        node.args.kw_defaults = [x and self.visit(x) for x in node.args.kw_defaults]
        parameters = [*node.args.posonlyargs, *node.args.args]
        self.first_parameter = parameters[0].arg if parameters else ""
        statements = [x for x in in_scope(node) if isinstance(x, (ast.Global, ast.Nonlocal))]
        self.declared = {name: type(x) for x in statements for name in x.names}
        body = node.body if _holds(node, _PAUSES) else without_jumps(node)
        compound = (
            x for x in in_scope(_module(body)) if isinstance(x, (ast.If, ast.For, ast.While))
        )
        self.merged = self.merged.union(*(_bound([x]) for x in compound))
        # Assigned only inside the sides of an `if`, a variable would not belong to the function.
        own: list[ast.expr] = [ast.Name(name, ast.Store()) for name in self._own(body)]
        claim = ast.If(ast.Constant(False), [ast.Assign(own, ast.Constant(0))], [])
        node.body = [*self._declarations(self.declared), *[claim] * bool(own), *self._block(body)]
        self.declared, self.merged, self.first_parameter = outer
        return node

    def _own(self, statements: list[Any]) -> list[str]:
        return [name for name in _bound(statements) if name not in self.declared]

    def _declarations(self, names: Iterable[str]) -> list[ast.stmt]:
        names = list(names)
        result: list[ast.stmt] = [self.declared.get(x, ast.Nonlocal)([x]) for x in names]
        if outside := [name for name in names if name in self.declared]:
            result.append(ast.Expr(hook("may_assign", _mentioning(outside))))
        return result

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(_module(statements)).body or [ast.Pass()]  # type: ignore[attr-defined]

    def _function(self, name: str, body: list[Any], node: ast.AST, parameter: str = "") -> Any:
        """A function that runs `body` on the variables of the function that it is in."""
        function: Any = ast.parse(f"def {PREFIX}{name}({parameter}): 0").body[0]
        function.body = [*self._declarations(_bound(body)), *self._block(body)]
        return ast.copy_location(function, node)

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        return ast.Pass()  # moved to the top

    visit_Nonlocal = visit_Global

    # Branches.

    def visit_If(self, node: ast.If) -> Any:
        if _holds(node, (*_PAUSES, *JUMPS)):
            return self.generic_visit(node)
        assigned = _mentioning(self._own([*node.body, *node.orelse]))
        sides = self._function("then", node.body, node), self._function("else", node.orelse, node)
        call = hook("branch", self.visit(node.test), *(_name(x.name) for x in sides), assigned)
        return [*sides, ast.Expr(_at(call, node.test))]

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        is_movable = _can_wait(node.body, node.orelse)
        self.generic_visit(node)
        sides = _later(node.body), _later(node.orelse)
        return hook("branch", node.test, *sides) if is_movable else node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        is_movable = _can_wait(*node.values[1:])
        self.generic_visit(node)
        if not is_movable:
            return node
        name, result = "both" if isinstance(node.op, ast.And) else "either", node.values[-1]
        for value in reversed(node.values[:-1]):
            result = hook(name, value, _later(result))
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return hook("negate", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> Any:
        is_movable = _can_wait(*node.comparators)
        self.generic_visit(node)
        if len(node.ops) == 1 and isinstance(node.ops[0], _ORDERINGS):
            return node
        if not is_movable and len(node.ops) > 1:
            raise UnsupportedError
        names = ast.Tuple([ast.Constant(type(op).__name__) for op in node.ops], ast.Load())
        first, *others = node.comparators
        return hook("compare", names, node.left, first, *map(_later, others))

    def visit_Match(self, node: ast.Match) -> Any:
        node.subject = self.visit(node.subject)
        if any(
            isinstance(x, ast.MatchClass) for case in node.cases for x in ast.walk(case.pattern)
        ):
            node.subject = hook("with_known_types", node.subject)
        for case in node.cases:  # a pattern is not an expression
            case.pattern = _Patterns().visit(case.pattern)
            case.guard, case.body = case.guard and self.visit(case.guard), self._block(case.body)
        return node

    # Exceptions. Only a plain call's reach the caller, so a trace need not make them.

    def visit_Raise(self, node: ast.Raise) -> Any:
        return ast.Raise(hook("Raised"))

    def visit_Assert(self, node: ast.Assert) -> Any:
        failure = ast.If(ast.UnaryOp(ast.Not(), node.test), [_at(ast.Raise(), node)], [])
        return self.visit(_at(failure, node)) if __debug__ else ast.Pass()

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> Any:
        node.type, node.name = _name("BaseException"), None
        node.body = [ast.Expr(hook("caught")), ast.Raise()]
        return node

    def visit_withitem(self, node: ast.withitem) -> Any:
        self.generic_visit(node)
        node.context_expr = hook("context", node.context_expr)
        return node

    # Loops.

    def visit_For(self, node: ast.For) -> Any:
        if _holds(node, _PAUSES) or _holds(_module(node.body), JUMPS):
            return self._stays_as_it_is(node)
        body = [_at(ast.Assign([node.target], _name(f"{PREFIX}item")), node.target), *node.body]
        assigned = _mentioning(self._own(body))
        turn = self._function("turn", body, node, f"{PREFIX}item")
        arguments = self._items(node.iter), _name(turn.name), assigned, self._alive(node)
        call = _at(hook("for_loop", *arguments), node.target)
        return [turn, ast.Expr(call), *self._block(node.orelse)]

    def visit_While(self, node: ast.While) -> Any:
        if _holds(node, _PAUSES) or _holds(_module(node.body), JUMPS):
            return self._stays_as_it_is(node)
        assigned = _mentioning(self._own([node.test, *node.body]))
        test = self._function("test", [_at(ast.Return(node.test), node.test)], node)
        turn = self._function("turn", node.body, node)
        call = hook("while_loop", _name(test.name), _name(turn.name), assigned, self._alive(node))
        return [test, turn, ast.Expr(_at(call, node.test)), *self._block(node.orelse)]

    def _items(self, node: ast.expr) -> ast.expr:
        """What a loop runs over. No other code can hold an iterator that is made right there."""
        match node:
            case ast.GeneratorExp():
                return self.generic_visit(node)  # type: ignore[return-value]
            case ast.Call(ast.Name(name)) if name in _ITERATING:
                call = hook("own_iterator", self.visit(node.func), *map(self._items, node.args))
                call.keywords = list(map(self.visit, node.keywords))
                return _at(call, node)
        return self.visit(node)

    def _alive(self, loop: Any) -> ast.expr:
        return (
            _later(self.visit(_name(loop.alive))) if hasattr(loop, "alive") else ast.Constant(None)
        )

    def _stays_as_it_is(self, loop: Any) -> Any:
        """A loop in a generator."""
        self.generic_visit(loop)
        loop.body.insert(0, ast.Expr(hook("spend_step")))
        return loop

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        if not _can_be_a_loop(node):
            return hook("new", self.generic_visit(node))
        has_calls = _has_calls(node)
        return hook("collect", *self._taking_items(node), has_calls)

    def _sum(self, node: ast.Call, terms: ast.GeneratorExp) -> Any:
        has_calls, are_pairs = _has_calls(terms), False
        if isinstance(terms.elt, ast.BinOp) and isinstance(terms.elt.op, ast.Mult):
            terms.elt, are_pairs = ast.Tuple([terms.elt.left, terms.elt.right], ast.Load()), True
        function, start = hook("callee", self.visit(node.func)), map(self.visit, node.args[1:])
        options = has_calls, ast.Constant(are_pairs)
        return hook("sum_over", function, *self._taking_items(terms), *options, *start)

    def _taking_items(self, node: ast.ListComp | ast.GeneratorExp) -> tuple[ast.expr, ast.expr]:
        """The comprehension as a function of the items that it runs over, and those items."""
        items, node.generators[0].iter = node.generators[0].iter, _name(f"{PREFIX}items")
        self.generic_visit(node)
        return _at(_later(node, f"{PREFIX}items"), node), self._items(items)

    # Calls, reads and writes.

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Name("super"), []):  # it could not find these from inside a side
                node.args = [_name("__class__"), _name(self.first_parameter)]
                return node
            case ast.Call(ast.Name("all" | "any")):
                return self._items(node)
            case ast.Call(ast.Name("sum") | ast.Attribute(attr="sum"), [terms, *_], []):
                if isinstance(terms, (ast.GeneratorExp, ast.ListComp)):
                    _filter_as_branch(terms, node.func)
                if isinstance(terms, ast.GeneratorExp) and _can_be_a_loop(terms):
                    return self._sum(node, terms)
        self.generic_visit(node)
        node.func = _at(hook("callee", node.func), node.func)
        return node

    def visit_Name(self, node: ast.Name) -> Any:
        is_read = isinstance(node.ctx, ast.Load)
        return hook("load", node) if is_read and node.id in self.merged else node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if isinstance(node.value, ast.Constant) and node.value.value == HOOKS:
            return node
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = hook("Target", node.value)
        elif node.attr in _WATCHED:
            return hook("attribute", node.value, ast.Constant(node.attr))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if isinstance(node.ctx, ast.Load):
            self.generic_visit(node)
            return hook("item", node.value, node.slice)
        holder, keys = node.value, list[ast.expr]()
        while isinstance(holder, ast.Subscript):  # as in `table[i][j] = x`
            keys, holder = [holder.slice, *keys], holder.value
        node.value = hook("Target", *map(self.visit, [holder, *keys]))
        node.slice = self.visit(node.slice)
        return node

    def visit_Slice(self, node: ast.Slice) -> Any:
        self.generic_visit(node)
        return hook(
            "slice", *(x or ast.Constant(None) for x in (node.lower, node.upper, node.step))
        )

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        repeats = isinstance(node.op, ast.Mult) and isinstance(node.left, (ast.List, ast.Tuple))
        self.generic_visit(node)
        return hook("repeated", node.left, node.right) if repeats else node

    def visit_Assign(self, node: ast.Assign) -> Any:
        for part in node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]:
            if isinstance(part, ast.List) and len(part.elts) <= 1:
                part.may_grow = True  # type: ignore[attr-defined]
        return self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        appends = ast.Constant(isinstance(node.op, ast.Add))
        current = hook("in_place", self.visit(_name(node.target.id)), appends)
        return [ast.Assign([node.target], current), node]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self.visit(ast.Assign([node.target], node.value)) if node.value else ast.Pass()

    def visit_List(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
            return node
        return hook("new", hook("List", node) if hasattr(node, "may_grow") else node)

    visit_Dict = visit_DictComp = visit_Set = visit_SetComp = visit_List

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        return hook("watched", self.generic_visit(node))


class _Patterns(ast.NodeTransformer):
    def visit_MatchSingleton(self, node: ast.MatchSingleton) -> Any:
        """`case True` asks `is True`, which no Symbol is."""
        if node.value is None:
            return node
        return _at(ast.MatchValue(hook("TRUE" if node.value else "FALSE").func), node)


def _filter_as_branch(terms: ast.GeneratorExp | ast.ListComp, function: ast.expr) -> None:
    """In a sum, `x for x in xs if x > 0` is `x if x > 0 else 0 for x in xs`, which has one path."""
    loop = terms.generators[-1]
    while loop.ifs and isinstance(function, ast.Name):
        terms.elt = ast.IfExp(loop.ifs.pop(), terms.elt, hook("no_term", _name(function.id)))


def _can_be_a_loop(node: ast.ListComp | ast.GeneratorExp) -> bool:
    """Whether the comprehension means the same if it is given its items one at a time."""
    makes_closures = any(isinstance(x, ast.Lambda) for x in ast.walk(node))
    return _can_wait(node) and not (makes_closures or isinstance(node.elt, ast.GeneratorExp))


def _has_calls(node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
    return ast.Constant(any(isinstance(x, ast.Call) for x in ast.walk(node.elt)))


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _module(statements: list[Any]) -> ast.Module:
    return ast.Module(statements, [])


def _at(new: Any, old: ast.AST) -> Any:
    return ast.copy_location(new, old)


def _later(expression: ast.expr, *parameters: str) -> ast.expr:
    arguments = ast.arguments([], [ast.arg(x) for x in parameters], None, [], [], None, [])
    return ast.Lambda(arguments, expression)


def _mentioning(names: list[str]) -> ast.expr:
    return _later(ast.Tuple(list(map(_name, names)), ast.Load()))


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


def _bound(statements: list[Any]) -> list[str]:
    """The variables that the statements assign to."""
    nodes = list(in_scope(_module(statements)))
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
