"""NumPy's functions of each element (`np.sin`, `+`, `>`), and their folds, as our operations.

The elements may be Values, traced numbers or plain ones, mixed. Nothing here branches on one,
since a traced number is not known yet: choices go through `where` and `select`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np

from .. import branches, ops, reductions
from ..engine import ADD, MULTIPLY, Value
from .floats import Traced, select
from .modes import warning_is_on
from .ndarrays import NotFollowedError, function_hook, object_array, ufunc_hook
from .nodes import data_of, to_value

Function = Callable[..., Any]

_OPERATORS = {np.add, np.subtract, np.multiply, np.divide}
_SCALARS = {Value, np.float64}


def is_nan(x: Any) -> Any:
    return data_of(x) != data_of(x)


def _is_true(x: Any) -> Any:
    return data_of(x) != 0


def _has_minus_sign(x: Any) -> Any:
    return ops.atan2(data_of(x), -1.0) < 0  # -π for -0.0 too


def _sqrt(x: Any) -> Any:
    """`np.linalg.norm([a, b])` reaches us only as the root of a*a + b*b. It too is flat at 0."""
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


# Those whose results are true or false.
TESTS: dict[str, Function] = {
    "less": lambda a, b: data_of(a) < data_of(b),
    "less_equal": lambda a, b: data_of(a) <= data_of(b),
    "greater": lambda a, b: data_of(a) > data_of(b),
    "greater_equal": lambda a, b: data_of(a) >= data_of(b),
    "signbit": _has_minus_sign,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "isnan": is_nan,
    "isinf": lambda x: abs(data_of(x)) == math.inf,
    "isfinite": lambda x: abs(data_of(x)) < math.inf,
    "logical_and": lambda a, b: _is_true(a) & _is_true(b),
    "logical_or": lambda a, b: _is_true(a) | _is_true(b),
    "logical_xor": lambda a, b: _is_true(a) != _is_true(b),
    "logical_not": lambda x: data_of(x) == 0,
}
# What other functions mean when all their arguments are masks.
ON_MASKS = {
    "bitwise_and": "logical_and", "multiply": "logical_and", "minimum": "logical_and",
    "bitwise_or": "logical_or", "add": "logical_or", "maximum": "logical_or",
    "bitwise_xor": "logical_xor", "invert": "logical_not",
}  # fmt: skip
UFUNCS: dict[str, Function] = {
    **TESTS,
    **ops.FUNCTIONS,
    **ops.NUMPY_NAMES,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "positive": operator.pos,
    "absolute": abs,
    "sqrt": _sqrt,
    "divide": ops.divide,
    "floor_divide": ops.floor_divide,
    "remainder": ops.remainder,
    "divmod": lambda a, b: (ops.floor_divide(a, b), ops.remainder(a, b)),
    "power": ops.raise_to,
    "float_power": ops.raise_to,
    "square": lambda x: ops.raise_to(x, 2),
    "reciprocal": lambda x: ops.divide(1, x),
    "logaddexp": ops.logaddexp,
    "logaddexp2": lambda a, b: ops.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "maximum": branches.maximum,
    "minimum": branches.minimum,
    "fmax": lambda a, b: branches.where((a >= b) | is_nan(b), a, b),
    "fmin": lambda a, b: branches.where((a <= b) | is_nan(b), a, b),
    "clip": branches.clip,
    "heaviside": _heaviside,
    "copysign": lambda a, b: branches.where(_has_minus_sign(b), -abs(a), abs(a)),
    "expit": ops.sigmoid,  # these four are SciPy's, like erf
    "log_expit": lambda x: -ops.softplus(-x),
    "gammaln": ops.lgamma,
    "psi": ops.digamma,
    "ndtr": ops.normal_cdf,
    "erfc": lambda x: 2 * ops.normal_cdf(x * -math.sqrt(2)),
}


def _as_method(function: Any) -> Function:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


class ObjectArray(np.ndarray[Any, Any]):
    """Stands for an array of floats, though its elements are Values or traced numbers."""

    __array_ufunc__ = ufunc_hook
    __array_function__ = function_hook

    # NumPy's own methods of these names would go round the hooks.
    argmax, argmin, argsort = map(_as_method, (np.argmax, np.argmin, np.argsort))
    mean, var, std = map(_as_method, (np.mean, np.var, np.std))
    dot, round, nonzero = map(_as_method, (np.dot, np.round, np.nonzero))

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        kind = np.dtype(dtype).kind
        if kind == "b":
            return self != 0
        if kind not in "fiuO":
            return plain(self).astype(dtype, *args, **kwargs)
        if isinstance(self, Mask):
            return each(lambda x: select(x, 1.0, 0.0) if kind == "f" else select(x, 1, 0), self)
        return self.copy() if kind in "fO" else narrowed(each(ops.trunc, self), dtype)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is not int:
            if isinstance(key, Mask):
                raise NotFollowedError(
                    "The length of array[mask] depends on numbers that are not known while "
                    "compiling. Keep the length fixed, with np.where(mask, array, 0)."
                )
            if isinstance(key, Traced):
                return ours(branches.take(self, key))
            if isinstance(key, ObjectArray):
                return ours(np.array([self[i] for i in key], object))
        return super().__getitem__(key)

    def __setitem__(self, key: Any, new: Any) -> None:
        if isinstance(key, Mask) and key.shape == self.shape and not np.ndim(new):
            key, new = ..., each(branches.where, key, new, self)
        super().__setitem__(key, new)


class Mask(ObjectArray):
    """Stands for an array of bools, some of which are traced."""


def plain(x: Any) -> Any:
    """`x` as an array that NumPy will not hand back to us."""
    if type(x) is not np.ndarray and np.ma.is_masked(x):
        raise NotFollowedError("Values cannot be masked. Use np.where(mask, 0, array) instead.")
    return np.asarray(x)


def ours(result: Any) -> Any:
    """What NumPy returned, with each array of objects made one of ours."""
    if isinstance(result, (list, tuple)):
        return type(result)(map(ours, result))
    if type(result) is not np.ndarray or result.dtype != object:
        return result
    return result.view(ObjectArray) if result.ndim else result[()]


def narrowed(result: Any, dtype: Any) -> Any:
    """A result with no slope, as an ordinary array if its numbers are known."""
    if not isinstance(result, np.ndarray):
        return result if isinstance(result, Traced) else np.dtype(dtype).type(result)
    numbers = list(map(data_of, result.flat))
    if any(isinstance(x, Traced) for x in numbers):
        return object_array(numbers, result.shape, mask=dtype is bool)
    return np.array(numbers, dtype).reshape(result.shape)


def each(function: Function, *arrays: Any) -> Any:
    """`function` of each element, with the arrays broadcast."""
    with np.errstate(all="ignore"):  # our operations give their own warnings
        return ours(np.frompyfunc(function, len(arrays), 1)(*map(plain, arrays)))


def fold(function: Function, array: Any, axis: Any, keepdims: bool = False) -> Any:
    """`function` of each list of elements along `axis`, which may be several axes, or None."""
    array = plain(array)
    axes = range(array.ndim) if axis is None else np.atleast_1d(axis).tolist()
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    kept = array.ndim - len(axes)
    shape = moved.shape[:kept]
    rows = moved.reshape(math.prod(shape), math.prod(moved.shape[kept:])).tolist()
    results = plain(object_array(map(function, rows), shape))
    return ours(np.expand_dims(results, tuple(axes)) if keepdims else results)


def matmul(a: Any, b: Any) -> Any:
    """`a @ b`, with one `dot` node for each entry."""
    a, b = plain(a), plain(b)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"A matrix product cannot join the shapes {a.shape} and {b.shape}.")
    absent = (-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)
    rows = fold(list, np.atleast_2d(a), -1, keepdims=True)
    columns = fold(list, b if b.ndim > 1 else b[:, None], -2, keepdims=True)
    products = each(reductions.dot, rows, columns)
    return ours(plain(products).squeeze(absent))


def follow(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Do what `getattr(ufunc, method)(*inputs, **options)` does to floats."""
    is_call = method == "__call__" and not options
    if is_call and ufunc in _OPERATORS and set(map(type, inputs)) == _SCALARS:
        return UFUNCS[ufunc.__name__](*map(to_value, inputs))  # a short cut for `array[i] * x`
    if any(map(_has_its_own_hook, inputs)):
        return NotImplemented  # a pandas column, say, which will come back with its array
    name, (out, *_) = ufunc.__name__, options.pop("out", (None,))
    if np.dtype(options.pop("dtype", None)).kind in "iuc" and not all(map(_is_mask, inputs)):
        raise NotFollowedError(f"np.{name} gives real numbers here: leave out its dtype.")
    if name in ON_MASKS and all(map(_is_mask, inputs)) and (method == "__call__" or name != "add"):
        name = ON_MASKS[name]
    errors = np.geterr()
    is_silenced = "ignore" in (errors["invalid"], errors["divide"]) or "where" in options
    token = warning_is_on.set(warning_is_on.get() and not is_silenced)
    try:
        with np.errstate(all="ignore"):
            result = _apply(ufunc, name, method, inputs, options, out)
    finally:
        warning_is_on.reset(token)
    if name in TESTS:
        result = narrowed(result, bool)
    return result if out is None else store(result, out, name)


def store(result: Any, out: Any, name: str) -> Any:
    if out.dtype != object and np.asarray(result).dtype == object:
        raise NotFollowedError(
            f"np.{name} cannot store its result in an array of plain numbers. Write a = a + b "
            "for a += b, or make the array with np.zeros_like(argument)."
        )
    out[...] = result
    return out


def _apply(ufunc: Any, name: str, method: str, inputs: Any, options: Any, out: Any) -> Any:
    if name == "matmul" and not options:
        return matmul(*inputs)
    if name == "vecdot" and not options:
        return each(operator.mul, *inputs).sum(-1)
    if name in UFUNCS and method == "reduce":
        return _reduce(name, ufunc.identity, *inputs, **options)
    if name.endswith("(vectorized)"):  # made from Python code, which may well read `.data`
        result = getattr(ufunc, method)(*map(plain, inputs), **options)
        holds_values = any(isinstance(x, (Value, Traced)) for x in np.asarray(result).flat)
        return ours(result) if holds_values else result
    if name not in UFUNCS:
        raise not_followed(name)
    ufunc = _on_objects(name, ufunc.nin, ufunc.nout)
    if "where" in options:
        chosen = options.pop("where")
        results = ufunc(*map(plain, inputs))
        return each(branches.where, chosen, results, 0.0 if out is None else out)
    arrays = (x if type(x) is tuple and method == "at" else plain(x) for x in inputs)
    return ours(getattr(ufunc, method)(*arrays, **options))


def _reduce(
    name: str,
    identity: Any,
    array: Any,
    axis: Any = 0,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    start = [] if initial is None or initial is np._NoValue else [initial]
    if where is not True:
        array = each(branches.where, where, array, start[0] if identity is None else identity)

    def of_row(row: list[Any]) -> Any:
        row = start + row
        if identity is not None and (name in TESTS or not row):
            row = [identity, *row]
        if not row:
            raise ValueError(f"An empty array has no {name}.")
        return reductions.sum(row) if name == "add" else reduce(UFUNCS[name], row)

    return fold(of_row, array, axis if np.ndim(array) else None, keepdims)


def not_followed(name: str) -> NotFollowedError:
    return NotFollowedError(
        f"NumPy's {name} cannot be differentiated or compiled. Write it with operators and "
        "simpler functions, or declare it with mg.define_op(name, value, slopes). If no gradient "
        "should flow through it, give it the plain numbers: [x.data for x in xs]."
    )


@cache
def _on_objects(name: str, inputs: int, outputs: int) -> Any:
    return np.frompyfunc(UFUNCS[name], inputs, outputs)


def _has_its_own_hook(x: object) -> bool:
    return hasattr(x, "__array_ufunc__") and not isinstance(x, (Value, Traced, np.ndarray))


def _is_mask(x: object) -> bool:
    return isinstance(x, Mask) or type(x) is bool or getattr(x, "dtype", None) == np.bool_
