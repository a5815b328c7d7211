"""Our own versions of those NumPy and SciPy functions whose code goes wrong on arrays of objects.

Each takes the arguments that we follow, under NumPy's names and in NumPy's order. None checks
them, because NumPy has already rehearsed the call: see `rehearsal.py`.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from .. import branches, ops, reductions
from ..engine import Value
from .floats import Traced, is_rare, select
from .ndarrays import NotFollowedError, not_followed
from .nodes import data_of
from .object_arrays import as_array, dtype_of, each, fold, ours, plain, store
from .ufuncs import is_nan

PADDINGS = "constant", "edge", "reflect", "symmetric", "wrap"
LARGEST_EXPONENT = 80.0  # whose exp is still a float32


def needs_numbers(name: str) -> NotFollowedError:
    return NotFollowedError(
        f"{name} needs numbers that are not known while compiling. "
        "Use np.where, np.max or np.argmax, or call it outside and pass in the result."
    )


def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return np.full(np.shape(a) if shape is None else shape, plain(fill_value), object)


def zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full_like(a, 0.0, shape=shape)


def ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full_like(a, 1.0, shape=shape)


def result_type(*arrays_and_dtypes: Any) -> Any:
    """The dtype that the arrays stand for, except that only an array of objects holds Values."""

    def played(x: Any) -> Any:
        if not isinstance(x, (Value, Traced, np.ndarray)) or (array := plain(x)).dtype != object:
            return x
        return object if any(isinstance(y, Value) for y in array.flat) else dtype_of(array)

    return np.result_type(*map(played, arrays_and_dtypes))


def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    if mode not in PADDINGS:
        raise not_followed(f"np.pad with mode={mode!r}", f"Use one of {', '.join(PADDINGS)}.")
    options = {"constant_values": constant_values} if mode == "constant" else {}
    return np.pad(plain(array), pad_width, mode, **options)


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    return np.nonzero(condition) if x is None else each(branches.where, condition, x, y)


def select_first(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist))):
        default = where(condition, choice, default)
    return default


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return each(branches.clip, a, low, high)


def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    high = sys.float_info.max if posinf is None else posinf
    low = -sys.float_info.max if neginf is None else neginf
    result = select_first([np.isnan(x), x == math.inf, x == -math.inf], [nan, high, low], x)
    return result if copy or not np.ndim(x) else store(result, x, "np.nan_to_num")


def _mean_of(row: list[Any], ddof: float = 0) -> Any:
    return ops.divide(reductions.sum(row), max(len(row) - ddof, 0))


def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return fold(_mean_of, a, axis, keepdims)


def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    def variance(row: list[Any]) -> Any:
        centre = _mean_of(row)
        return _mean_of([ops.raise_to(x - centre, 2) for x in row], ddof)

    return fold(variance, a, axis, keepdims)


def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = as_array(a) * 1.0, as_array(weights) * 1.0
    if np.shape(weights) != np.shape(a):  # then they run along the axes
        along = np.atleast_1d(axis).tolist()
        last = range(-len(along), 0)
        weights = np.broadcast_to(weights, np.moveaxis(a, along, last).shape)
        weights = np.moveaxis(weights, last, along)
    totals = np.sum(weights, axis, keepdims=keepdims)
    if is_rare(np.any(np.equal(totals, 0))):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return np.sum(a * weights, axis, keepdims=keepdims) / totals


def nansum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(where(np.isnan(a), 0.0, a), axis, keepdims=keepdims)


def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = count_nonzero(np.logical_not(np.isnan(a)), axis, keepdims=keepdims)
    return np.divide(nansum(a, axis, keepdims=keepdims), count)


def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(np.not_equal(a, 0), axis, keepdims=keepdims)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x) * 1.0
    is_matrix = (np.ndim(x) if axis is None else np.size(axis)) > 1
    if ord in (None, "fro") or (ord == 2 and not is_matrix):
        return fold(reductions.norm, x, axis, keepdims)
    if is_matrix:
        if ord not in (1, math.inf) or axis is not None:
            raise not_followed(f"np.linalg.norm of a matrix with ord={ord!r}")
        return np.max(np.sum(abs(x), 0 if ord == 1 else 1, keepdims=True), keepdims=keepdims)
    if ord == 0:
        return count_nonzero(x, axis, keepdims=keepdims) * 1.0
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    total = np.sum(abs(x) ** ord, axis, keepdims=keepdims)
    if ord < 0:
        return np.power(total, 1 / ord)
    return total if ord == 1 else where(total == 0, 0.0, np.power(total, 1 / ord))


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    rows, columns = fold(_boxed, a, of_a), fold(_boxed, b, of_b)
    products = np.frompyfunc(lambda x, y: reductions.dot(x(), y()), 2, 1)
    with np.errstate(all="ignore"):  # our operations give their own warnings
        return ours(products.outer(plain(rows), plain(columns)))


def _boxed(row: list[Any]) -> Callable[[], list[Any]]:
    """A row that NumPy takes for one element. It would take a bare list for one more axis."""
    return lambda: row


def dot(a: Any, b: Any) -> Any:
    return tensordot(a, b, (-1, -min(np.ndim(b), 2)) if np.ndim(a) and np.ndim(b) else 0)


def vdot(a: Any, b: Any) -> Any:
    return dot(plain(a).ravel(), plain(b).ravel())


def inner(a: Any, b: Any) -> Any:
    return tensordot(a, b, (-1, -1) if np.ndim(a) and np.ndim(b) else 0)


def argmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return fold(lambda row: _position_of_best(row, lambda x, y: x > y), a, axis, keepdims)


def argmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return fold(lambda row: _position_of_best(row, lambda x, y: x < y), a, axis, keepdims)


def _position_of_best(row: list[Any], beats: Callable[[Any, Any], Any]) -> Any:
    index, best = 0, data_of(row[0])
    for i, x in enumerate(map(data_of, row[1:]), 1):
        wins = (beats(x, best) | is_nan(x)) & (best == best)  # the first NaN beats all
        index, best = select(wins, i, index), select(wins, x, best)
    return index


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    numbers = list(map(data_of, plain(a).flat))
    if any(isinstance(x, Traced) for x in numbers):
        raise needs_numbers("np.sort")
    order = np.array(numbers, float).reshape(np.shape(a)).argsort(axis, "stable")
    return np.take_along_axis(plain(a), order, axis)


def quantile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    if np.ndim(q):
        return np.stack([quantile(a, share, axis, keepdims=keepdims) for share in q])
    if not 0 <= q <= 1:
        raise ValueError("Quantiles must be in the range [0, 1]")

    def of_row(row: list[Any]) -> Any:
        if not row:
            return math.nan
        row, place = sort(np.array(row, object)), q * (len(row) - 1)
        low, high = row[math.floor(place)], row[math.ceil(place)]
        if is_nan(row[-1]):
            return row[-1]
        return low if math.floor(place) == place else low + (high - low) * (place % 1)

    return fold(of_row, a, axis, keepdims)


def percentile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile(a, np.divide(q, 100), axis, keepdims=keepdims)


def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    def of_row(row: list[Any]) -> Any:
        row = list(sort(np.array(row, object)))
        middle = row[(len(row) - 1) // 2 : len(row) // 2 + 1]
        return row[-1] if row and is_nan(row[-1]) else _mean_of(middle)

    return fold(of_row, a, axis, keepdims)


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    xs, ys = plain(xp).tolist(), plain(fp).tolist()
    if not np.all(as_array(xp)[:-1] <= as_array(xp)[1:]):
        raise not_followed("np.interp with points that do not increase", "Sort xp and fp first.")
    widths = [q - p for p, q in pairwise(xs)]
    # A piece of no width is a jump. Past the last point comes one more piece, which is flat.
    slopes = [(b - a) / branches.where(w == 0, 1.0, w) for a, b, w in zip(ys, ys[1:], widths)]
    ends_in_jump = data_of(widths[-1]) == 0 if widths else False

    def at(t: Any) -> Any:
        passed = [*(t >= knot for knot in xs[1:-1]), (t >= xs[-1]) & ends_in_jump]
        piece = reductions.sum(select(is_passed, 1, 0) for is_passed in passed)
        start, height, slope = (branches.take(table, piece) for table in (xs, ys, [*slopes, 0]))
        y = branches.where(t < xs[0], ys[0] if left is None else left, height + slope * (t - start))
        return branches.where(t > xs[-1], ys[-1] if right is None else right, y)

    return each(at, x)


def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, dtype: Any = None
) -> Any:
    step = np.subtract(as_array(stop), start) / max(num - bool(endpoint), 1)
    points = as_array(np.multiply.outer(np.arange(num), step) + start)
    if endpoint and num > 1:
        points[-1] = stop
    return points


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    def is_close(*numbers: Any) -> Any:
        x, y, rtol, atol = (data_of(number) * 1.0 for number in numbers)
        return (x == y) | ((abs(x - y) <= atol + rtol * abs(y)) & (abs(y) < math.inf))

    return each(is_close, a, b, rtol, atol)


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return np.all(isclose(a, b, rtol, atol))


def around(a: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


def sinc(x: Any) -> Any:
    angle = math.pi * where(x == 0, 1.0, x)
    return where(x == 0, 1 - np.square(math.pi * x) / 6, np.sin(angle) / angle)


def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    tables = [np.atleast_2d(as_array(x) * 1.0) for x in (m, y) if x is not None]
    if not rowvar and any(np.ndim(x) == 2 and len(x) == 1 for x in (m, y)):
        raise not_followed("np.cov of one sample, with rowvar=False,", "Pass its transpose.")
    rows = np.vstack([x if rowvar or len(x) == 1 else x.T for x in tables])
    rows = rows - rows.mean(1, keepdims=True)
    count = rows.shape[1] - ((not bias) if ddof is None else ddof)
    return np.squeeze(rows @ rows.T / max(count, 0))


def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariances = np.atleast_2d(cov(x, y, rowvar))
    spreads = np.sqrt(np.diag(covariances))
    return np.squeeze(covariances / np.outer(spreads, spreads))


def gradient(f: Any, step: Any = 1.0) -> Any:
    if np.ndim(f) != 1 or np.ndim(step):
        raise not_followed("np.gradient of a table, or with uneven steps,", "Use np.diff.")
    f = as_array(f)
    return np.hstack([f[1] - f[0], (f[2:] - f[:-2]) / 2, f[-1] - f[-2]]) / step


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    if b is None:
        a = np.atleast_1d(plain(a))
        return fold(lambda row: reductions.logsumexp(row or [-math.inf]), a, axis, keepdims)

    # A term with no weight adds nothing, however far above the rest it is.
    a, b = np.broadcast_arrays(np.atleast_1d(as_array(a)), as_array(b))
    shift = fold(reductions.shift_for, where(b == 0, -math.inf, a), axis, keepdims=True)
    gaps = where((b == 0) & ~(a - shift < LARGEST_EXPONENT), LARGEST_EXPONENT, a - shift)
    result = shift + np.log(np.sum(b * np.exp(gaps), axis, keepdims=True))
    return result if keepdims else np.squeeze(result, axis)


def log_softmax(x: Any, axis: Any = None) -> Any:
    x = as_array(x) - fold(reductions.shift_for, x, axis, keepdims=True)
    return x - logsumexp(x, axis, keepdims=True)


def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(as_array(x) - fold(reductions.shift_for, x, axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)
