"""NumPy's functions of each element (`np.sin`, `+`, `>`), which it calls ufuncs, as our operations.

The ufuncs, methods and keywords that we follow are listed here, and any other is refused.

The elements may be Values, traced numbers or plain ones, mixed. Nothing here branches on one,
since a traced number is not known yet: choices go through `where` and `select`.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from functools import cache, partial, reduce
from importlib import import_module
from typing import Any

import numpy as np

from .. import branches, ops, reductions
from ..engine import ADD, MULTIPLY, Value
from .floats import Traced
from .modes import setting, warning_is_on
from .ndarrays import not_followed
from .nodes import data_of, to_value
from .object_arrays import Mask as Mask  # pickles look for these two here
from .object_arrays import ObjectArray as ObjectArray
from .object_arrays import cast_all, each, fold, ours, plain, store, write_in_place
from .rehearsal import Rehearsal

Function = Callable[..., Any]

_CLIP = import_module("numpy.core.umath" if np.__version__ < "2" else "numpy._core.umath").clip


def is_nan(x: Any) -> Any:
    return data_of(x) != data_of(x)


def _is_true(x: Any) -> Any:
    return data_of(x) != 0


def _has_minus_sign(x: Any) -> Any:
    return ops.atan2(data_of(x), -1.0) < 0  # -π for -0.0 too


def _sqrt(x: Any) -> Any:
    """The square root, but with slope 0 where a sum of squares is 0, as `mg.norm` has.

    `np.linalg.norm([a, b])`, of a list, reaches us only as the root of a*a + b*b.
    """
    if not isinstance(x, Value) or (x.data == 0) is False:
        return ops.sqrt(x)
    rest = x
    while rest._rule is ADD and _is_square(rest._b):
        rest = rest._a
    return branches.where(x.data == 0, 0.0, ops.sqrt(x)) if _is_square(rest) else ops.sqrt(x)


def _is_square(term: Value) -> bool:
    return term._rule is MULTIPLY and term._a is term._b


def _heaviside(x: Any, at_zero: Any) -> Any:
    return branches.where(x == 0, at_zero, (ops.sign(x) + 1) / 2)


def _matmul(a: Any, b: Any) -> Any:
    """`a @ b`, with one `dot` node for each entry."""
    a, b = plain(a), plain(b)
    absent = (-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)
    rows = fold(list, np.atleast_2d(a), -1, keepdims=True)
    columns = fold(list, b if b.ndim > 1 else b[:, None], -2, keepdims=True)
    return ours(plain(each(reductions.dot, rows, columns)).squeeze(absent))


# Those whose results are true or false.
TESTS: dict[Any, Function] = {
    np.less: lambda a, b: data_of(a) < data_of(b),
    np.less_equal: lambda a, b: data_of(a) <= data_of(b),
    np.greater: lambda a, b: data_of(a) > data_of(b),
    np.greater_equal: lambda a, b: data_of(a) >= data_of(b),
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.signbit: _has_minus_sign,
    np.isnan: is_nan,
    np.isinf: lambda x: abs(data_of(x)) == math.inf,
    np.isfinite: lambda x: abs(data_of(x)) < math.inf,
    np.logical_and: lambda a, b: _is_true(a) & _is_true(b),
    np.logical_or: lambda a, b: _is_true(a) | _is_true(b),
    np.logical_xor: lambda a, b: _is_true(a) != _is_true(b),
    np.logical_not: lambda x: data_of(x) == 0,
}
# What other ufuncs mean when all their arguments are bools. The bitwise ones take nothing else.
ON_MASKS: dict[Any, Any] = {
    **dict.fromkeys([np.bitwise_and, np.multiply, np.minimum], np.logical_and),
    **dict.fromkeys([np.bitwise_or, np.add, np.maximum], np.logical_or),
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}
_SAME_NAMES = """exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh floor ceil sign
    logaddexp divide floor_divide remainder""".split()
UFUNCS: dict[Any, Function] = {
    **TESTS,
    **{getattr(np, name): getattr(ops, name) for name in _SAME_NAMES},
    **{getattr(np, name): operation for name, operation in ops.NUMPY_NAMES.items()},
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: abs,
    np.sqrt: _sqrt,
    np.divmod: lambda a, b: (ops.floor_divide(a, b), ops.remainder(a, b)),
    np.power: ops.raise_to,
    np.float_power: ops.raise_to,
    np.square: lambda x: ops.raise_to(x, 2),
    np.reciprocal: lambda x: ops.divide(1, x),
    np.logaddexp2: lambda a, b: ops.logaddexp(a * ops.LN2, b * ops.LN2) / ops.LN2,
    np.maximum: branches.maximum,
    np.minimum: branches.minimum,
    np.fmax: lambda a, b: branches.where((a >= b) | is_nan(b), a, b),
    np.fmin: lambda a, b: branches.where((a <= b) | is_nan(b), a, b),
    _CLIP: branches.clip,
    np.heaviside: _heaviside,
    np.copysign: lambda a, b: branches.where(_has_minus_sign(b), -abs(a), abs(a)),
}
# These work on whole rows.
PRODUCTS: dict[Any, Function] = {np.matmul: _matmul}
if hasattr(np, "vecdot"):
    PRODUCTS[np.vecdot] = lambda a, b: each(operator.mul, a, b).sum(-1)
# Those of scipy.special, which is not imported for this.
SCIPYS: dict[str, Function] = {
    "erf": ops.erf,
    "erfc": lambda x: 2 * ops.normal_cdf(x * -math.sqrt(2)),
    "ndtr": ops.normal_cdf,
    "expit": ops.sigmoid,
    "log_expit": lambda x: -ops.softplus(-x),
    "logit": ops.logit,
    "gammaln": ops.lgamma,
    "psi": ops.digamma,  # also called digamma
    "betaln": ops.betaln,
    "xlogy": ops.xlogy,
    "xlog1py": ops.xlog1py,
}
KEYWORDS = {
    "__call__": {"out", "dtype", "where"},
    "reduce": {"out", "dtype", "axis", "keepdims", "initial", "where"},
    "accumulate": {"out", "dtype", "axis"},
    "reduceat": {"out", "dtype", "axis"},
    "outer": {"out", "dtype"},
    "at": set(),
}
# A reduction takes `where` only if some number leaves its total unchanged.
NEUTRAL: dict[Any, Any] = {
    np.add: 0, np.multiply: 1, np.maximum: -math.inf, np.minimum: math.inf,
    np.logical_and: True, np.logical_or: False,
}  # fmt: skip
_SMOOTH = {np.exp, np.expm1, np.log, np.log1p, np.sqrt, np.sin, np.cos, np.tanh}
_OPERATORS = {
    np.add: "__radd__", np.subtract: "__rsub__", np.multiply: "__rmul__", np.divide: "__rtruediv__"
}  # fmt: skip


def is_followed(ufunc: Any) -> bool:
    """Whether this very ufunc works on Values and traced numbers."""
    return isinstance(ufunc, np.ufunc) and (
        ufunc in ON_MASKS or ufunc in PRODUCTS or _operation(ufunc) is not None
    )


def _operation(ufunc: Any) -> Function | None:
    if ufunc in UFUNCS:
        return UFUNCS[ufunc]
    return SCIPYS.get(ufunc.__name__) if _is_scipys(ufunc) else None


def _is_scipys(ufunc: Any) -> bool:
    return getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc


def follow(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Do what `getattr(ufunc, method)(*inputs, **options)` does to ordinary numbers."""
    if ufunc in _OPERATORS and method == "__call__" and not options:
        a, b = inputs
        if type(a) is np.float64 and type(b) is Value:  # a short cut for `array[i] * x`
            return UFUNCS[ufunc](to_value(a), b)
        if type(a) is np.float64 and isinstance(b, Traced):
            return getattr(b, _OPERATORS[ufunc])(a)
    if method == "__call__" and not options and _is_ordinary(ufunc, inputs):
        return UFUNCS[ufunc](*inputs)  # and one for `np.exp(x)`
    if any(map(_has_its_own_hook, inputs)):
        return NotImplemented  # a pandas column, say, which will come back with its array
    if ufunc.__name__.endswith("(vectorized)"):  # the user's Python, which may well read `.data`
        with np.errstate(all="ignore"):
            result = getattr(ufunc, method)(*map(plain, inputs), **options)
        holds_values = any(isinstance(x, (Value, Traced)) for x in np.asarray(result).flat)
        return ours(result) if holds_values else result

    name = _checked_name(ufunc, method, options)
    dtype = options.pop("dtype", None)
    if dtype is not None and np.dtype(dtype).kind != "O":
        options["dtype"] = dtype
    rehearsal = Rehearsal(name, getattr(ufunc, method), inputs, options, options.get("dtype"))
    given = [np.asarray(x).dtype for x in rehearsal.args] if method != "at" else [np.dtype(float)]
    if options.pop("dtype", None) is not None:
        if ufunc not in TESTS and not all(np.can_cast(x, dtype) for x in given):
            raise not_followed(f"{name} with dtype={np.dtype(dtype)}", "Leave out the dtype.")
    elif all(x.kind == "b" for x in given) and (ufunc is not np.add or rehearsal.dtype == bool):
        ufunc = ON_MASKS.get(ufunc, ufunc)
    if ufunc in ON_MASKS and ufunc not in UFUNCS:
        raise not_followed(f"{name} of whole numbers", "Use % and //, or compare them first.")
    if ufunc in (np.equal, np.not_equal):
        rehearsal.is_final = False  # two weights are equal only if they are the same node
    if not (rehearsal.has_values or ufunc in TESTS or rehearsal.dtype.kind in "bO"):
        inputs = tuple(_promoted(x, rehearsal.dtype.type) for x in inputs)

    (out,) = options.pop("out", (None,))
    errors = np.geterr()
    is_silenced = "ignore" in (errors["invalid"], errors["divide"]) or "where" in options

    def compute() -> Any:
        warns = warning_is_on.get() and not is_silenced
        with setting(warning_is_on, warns), np.errstate(all="ignore"):
            return _apply(name, ufunc, method, inputs, options, out)

    result = rehearsal.finish(compute)
    return result if out is None else store(result, out, name)


def _is_ordinary(ufunc: Any, inputs: tuple[Any, ...]) -> bool:
    """Whether this is a smooth function of one Value, for which NumPy has nothing to check."""
    return (
        ufunc in _SMOOTH
        and type(inputs[0]) is Value
        and np.geterr() == {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}
    )


def _checked_name(ufunc: Any, method: str, options: dict[str, Any]) -> str:
    """What the user calls this ufunc. It is an error if it or a keyword is not listed."""
    name = f"{'scipy.special' if _is_scipys(ufunc) else 'np'}.{ufunc.__name__}"
    name += "" if method == "__call__" else f".{method}"
    if not is_followed(ufunc):
        raise not_followed(name)
    if options.get("where") is True:
        del options["where"]
    if options.get("initial") is np._NoValue:
        del options["initial"]
    listed = KEYWORDS[method] - ({"out", "where"} if ufunc.nout > 1 else set())
    if ufunc in PRODUCTS or (method == "reduce" and ufunc not in NEUTRAL):
        listed -= {"where"}
    for keyword in sorted(options.keys() - listed):
        raise not_followed(f"{name} with the keyword {keyword}", f"Leave out {keyword}=.")
    return name


def _promoted(x: Any, kind: type) -> Any:
    """NumPy converts the arguments to the result's type first, so that True + True can be 2."""
    is_ours = isinstance(x, Traced) or (isinstance(x, np.ndarray) and x.dtype == object)
    return cast_all(x, kind) if is_ours else x


def _apply(name: str, ufunc: Any, method: str, inputs: Any, options: Any, out: Any) -> Any:
    if ufunc in PRODUCTS:
        return PRODUCTS[ufunc](*inputs)
    if method == "reduce":
        return _reduce(ufunc, *inputs, **options)
    if method == "at":
        target, places, *numbers = inputs
        at = _on_objects(ufunc).at
        return write_in_place(name, lambda array: at(array, places, *map(plain, numbers)), target)
    if ufunc is np.power and method == "__call__" and _means_sqrt(inputs[1]):
        ufunc, inputs = np.sqrt, inputs[:1]
    call = partial(getattr(_on_objects(ufunc), method), *map(plain, inputs))
    if "where" in options:
        return each(branches.where, options["where"], call(), 0.0 if out is None else out)
    return ours(call(**options))


def _means_sqrt(exponent: Any) -> bool:
    """Whether this version of NumPy takes that power as a square root, which is NaN at -inf."""
    is_half = type(exponent) in (float, np.float64) and exponent == 0.5
    return is_half and np.isnan(np.power([-math.inf], exponent)[0])


def _reduce(
    ufunc: Any,
    array: Any,
    axis: Any = 0,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    operation = _operation(ufunc)
    assert operation is not None
    if where is not None:
        array = each(branches.where, where, array, NEUTRAL[ufunc])

    def of_row(row: list[Any]) -> Any:
        if initial is not None:
            row = [initial, *row]
        elif ufunc in TESTS or not row:
            row = row if ufunc.identity is None else [ufunc.identity, *row]
        return reductions.sum(row) if ufunc is np.add else reduce(operation, row)

    return fold(of_row, array, axis, keepdims)


@cache
def _on_objects(ufunc: Any) -> Any:
    operation: Any = _operation(ufunc)
    return np.frompyfunc(operation, ufunc.nin, ufunc.nout)


def _has_its_own_hook(x: object) -> bool:
    return hasattr(x, "__array_ufunc__") and not isinstance(x, (Value, Traced, np.ndarray))
