"""NumPy's functions of whole arrays, on Values and traced numbers.

Each is either known to be safe, or written out here, or refused. NumPy's own code accepts arrays
of objects more often than it gets them right: `np.nan_to_num`, for one, leaves them as they are.
"""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from .. import branches, ops, reductions
from ..engine import Value
from .floats import Traced, select
from .ndarrays import NotFollowedError
from .nodes import data_of
from .ufuncs import ObjectArray, each, fold, is_nan, narrowed, not_followed, ours, plain, store

# NumPy's code for these only moves elements about, or adds and multiplies them.
SAFE = frozenset(
    """
    shape ndim size reshape ravel transpose matrix_transpose swapaxes moveaxis rollaxis squeeze
    expand_dims atleast_1d atleast_2d atleast_3d broadcast_to broadcast_arrays copy copyto resize
    concatenate stack hstack vstack dstack column_stack block append insert delete unstack split
    array_split hsplit vsplit dsplit tile repeat flip fliplr flipud roll rot90 pad meshgrid take
    take_along_axis choose put put_along_axis compress diag diagflat diagonal fill_diagonal tril
    triu sliding_window_view zeros_like ones_like empty_like full_like real iscomplexobj isrealobj
    result_type can_cast may_share_memory shares_memory array_repr array_str array2string diff
    ediff1d trapz trapezoid trace outer kron cross einsum convolve correlate vander polyval polyadd
    polysub linalg.multi_dot
    """.split()
)
# And for these it only calls ufuncs, which come back to us.
BY_UFUNCS = frozenset(
    "sum prod max min amax amin any all cumsum cumprod ptp clip apply_along_axis".split()
)
# These give positions, counts or truths, which have no slope. So they get the plain numbers.
QUERIES = frozenset(
    """
    argsort argpartition argwhere nonzero flatnonzero searchsorted digitize nanargmax nanargmin
    array_equal array_equiv isin isposinf isneginf isreal iscomplex
    """.split()
)


def follow(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Do what `function(*args, **kwargs)` does to floats."""
    name = function.__name__
    if "linalg" in function.__module__ or "fft" in function.__module__:
        name = f"{function.__module__.split('.')[1]}.{name}"
    if name in WRITTEN_OUT:
        return _call_ours(name, args, kwargs)
    if name in BY_UFUNCS:
        args = _converted(args, _as_array)
        return ours(function._implementation(*args, **kwargs))
    if name not in SAFE and name not in QUERIES:
        raise not_followed(name)
    convert = plain if name in SAFE else partial(_known, name)
    options = {key: _converted(option, convert) for key, option in kwargs.items()}
    return ours(function(*_converted(args, convert), **options))


def _call_ours(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    options = {key: option for key, option in kwargs.items() if key not in ("out", "dtype")}
    try:
        result = WRITTEN_OUT[name](*args, **options)
    except TypeError:
        try:
            inspect.signature(WRITTEN_OUT[name]).bind(*args, **options)
        except TypeError as error:
            message = f"NumPy's {name} can be followed only with its usual arguments: {error}."
            raise NotFollowedError(message) from None
        raise
    return result if kwargs.get("out") is None else store(result, kwargs["out"], name)


def _converted(x: Any, convert: Callable[[Any], Any]) -> Any:
    if type(x) in (list, tuple):
        return type(x)(_converted(item, convert) for item in x)
    return convert(x) if isinstance(x, (Value, Traced, ObjectArray)) else x


def _as_array(x: Any) -> Any:
    return x if isinstance(x, ObjectArray) else plain(x).astype(object).view(ObjectArray)


def _known(name: str, x: Any) -> Any:
    numbers = narrowed(plain(x), float)
    if numbers.dtype == object:
        raise NotFollowedError(
            f"NumPy's {name} needs numbers that are not known while compiling. "
            "Use np.where, np.max or np.argmax, or call it outside and pass in the result."
        )
    return numbers


def _where(condition: Any, *choices: Any) -> Any:
    return each(branches.where, condition, *choices) if choices else np.nonzero(condition)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = _where(condition, choice, default)
    return default


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    high = sys.float_info.max if posinf is None else posinf
    low = -sys.float_info.max if neginf is None else neginf
    result = _select([np.isnan(x), x == math.inf, x == -math.inf], [nan, high, low], x)
    return result if copy or not np.ndim(x) else store(result, x, "nan_to_num")


def _mean_of(row: list[Any], ddof: float = 0) -> Any:
    return ops.divide(reductions.sum(row), max(len(row) - ddof, 0))


def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return fold(_mean_of, a, axis, keepdims)


def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    def variance(row: list[Any]) -> Any:
        mean = _mean_of(row)
        return _mean_of([ops.raise_to(x - mean, 2) for x in row], ddof)

    return fold(variance, a, axis, keepdims)


def _std(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof, keepdims=keepdims))


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    a, weights = _as_array(a), _as_array(weights)
    if weights.shape != a.shape:  # then they run along the axis
        weights = np.broadcast_to(weights, np.swapaxes(a, axis, -1).shape).swapaxes(axis, -1)
    return (a * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, keepdims=keepdims)


def _nansum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(_where(np.isnan(a), 0.0, a), axis, keepdims=keepdims)


def _nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = _count_nonzero(np.logical_not(np.isnan(a)), axis, keepdims=keepdims)
    return np.divide(_nansum(a, axis, keepdims=keepdims), count)


def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(np.not_equal(a, 0), axis, keepdims=keepdims)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_matrix = (np.ndim(x) if axis is None else np.size(axis)) > 1
    if ord in (None, "fro") or (ord == 2 and not is_matrix):
        return fold(reductions.norm, x, axis, keepdims)
    if is_matrix:
        if ord not in (1, math.inf) or axis is not None:
            raise not_followed(f"linalg.norm of a matrix with ord={ord!r}")
        return np.max(np.sum(abs(x), 0 if ord == 1 else 1, keepdims=True), keepdims=keepdims)
    if ord == 0:
        return _count_nonzero(x, axis, keepdims=keepdims)
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    total = np.sum(abs(x) ** ord, axis, keepdims=keepdims)
    return total if ord == 1 else _where(total == 0, 0.0, total ** (1 / ord))


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    rows, columns = fold(_boxed, a, of_a), fold(_boxed, b, of_b)
    return ours(np.frompyfunc(lambda x, y: reductions.dot(x(), y()), 2, 1).outer(rows, columns))


def _boxed(row: list[Any]) -> Callable[[], list[Any]]:
    """NumPy would take a bare list for one more axis."""
    return lambda: row


def _dot(a: Any, b: Any) -> Any:
    return _tensordot(a, b, (-1, -min(np.ndim(b), 2)) if np.ndim(a) and np.ndim(b) else 0)


def _arg_best(beats: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    def position(row: list[Any]) -> Any:
        if not row:
            raise ValueError("An empty array has no largest or smallest element.")
        index, best = 0, data_of(row[0])
        for i, x in enumerate(map(data_of, row[1:]), 1):
            wins = (beats(x, best) | is_nan(x)) & (best == best)  # the first NaN beats all
            index, best = select(wins, i, index), select(wins, x, best)
        return index

    return narrowed(fold(position, a, axis, keepdims), np.intp)


def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return ours(np.take_along_axis(plain(a), _known("sort", a).argsort(axis, "stable"), axis))


def _quantile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    if np.ndim(q):
        return np.stack([_quantile(a, share, axis, keepdims=keepdims) for share in q])
    if not 0 <= q <= 1:
        raise ValueError("A quantile lies between 0 and 1, and a percentile between 0 and 100.")

    def of_row(row: list[Any]) -> Any:
        row, place = _sort(row), q * (len(row) - 1)
        low, high = row[math.floor(place)], row[math.ceil(place)]
        if is_nan(row[-1]):
            return row[-1]
        return low if low is high else low + (high - low) * (place % 1)

    return fold(of_row, a, axis, keepdims)


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xs, ys = _as_array(x), plain(xp).tolist(), plain(fp).tolist()
    slopes = [ops.divide(b - a, q - p) for p, q, a, b in zip(xs, xs[1:], ys, ys[1:])]

    def at(t: Any) -> Any:
        piece = reductions.sum(select(t >= knot, 1, 0) for knot in xs[1:-1])
        start, height, slope = (branches.take(table, piece) for table in (xs, ys, [*slopes, 0]))
        y = branches.where(t < xs[0], ys[0] if left is None else left, height + slope * (t - start))
        return branches.where(t > xs[-1], ys[-1] if right is None else right, y)

    return each(at, x)


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    shares = np.linspace(0, 1, num, endpoint)
    return np.multiply.outer(1 - shares, start) + np.multiply.outer(shares, stop)


def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    def is_close(x: Any, y: Any) -> Any:
        x, y = data_of(x), data_of(y)
        return (x == y) | ((abs(x - y) <= atol + rtol * abs(y)) & (abs(y) < math.inf))

    return narrowed(each(is_close, a, b), bool)


def _round(a: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


def _sinc(x: Any) -> Any:
    angle = math.pi * _where(x == 0, 1.0, x)
    return _where(x == 0, 1 - (math.pi * x) ** 2 / 6, np.sin(angle) / angle)


def _cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    tables = [_as_array(x) for x in (m, y) if x is not None]
    rows = np.vstack([x if rowvar else x.T for x in tables])
    rows = rows - rows.mean(1, keepdims=True)
    return np.squeeze(rows @ rows.T / (rows.shape[1] - ((not bias) if ddof is None else ddof)))


def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariances = np.atleast_2d(_cov(x, y, rowvar))
    spreads = np.sqrt(np.diag(covariances))
    return np.squeeze(covariances / np.outer(spreads, spreads))


def _gradient(f: Any, step: Any = 1.0) -> Any:
    if np.ndim(f) != 1 or np.ndim(step):
        raise not_followed("gradient of a table, or with uneven steps,")
    return np.hstack([f[1] - f[0], (f[2:] - f[:-2]) / 2, f[-1] - f[-2]]) / step


def _matrix_power(a: Any, n: int) -> Any:
    factor = a if n >= 0 else np.linalg.inv(a)
    return reduce(np.matmul, [factor] * abs(n)) if n else np.eye(len(a))


def _solve(a: Any, b: Any) -> Any:
    """The x for which a @ x = b, by Gauss-Jordan elimination with partial pivoting."""
    if np.ndim(a) != 2 or len(a) != len(a[0]) or len(a) != len(b) or np.ndim(b) > 2:
        raise NotFollowedError("np.linalg's solve and inv take one square matrix at a time.")
    n = len(a)
    rows = np.column_stack([_as_array(a), _as_array(b)]).tolist()
    for k in range(n):
        for i in range(k + 1, n):
            swap = abs(data_of(rows[i][k])) > abs(data_of(rows[k][k]))
            if swap is not False:
                pairs = list(zip(rows[i], rows[k]))
                rows[k] = [branches.where(swap, x, y) for x, y in pairs]
                rows[i] = [branches.where(swap, y, x) for x, y in pairs]
        pivot = rows[k][k]
        if (data_of(pivot) == 0) is True:
            raise np.linalg.LinAlgError("Singular matrix")
        rows[k][k + 1 :] = scaled = [x / pivot for x in rows[k][k + 1 :]]
        for row in rows[:k] + rows[k + 1 :]:
            row[k + 1 :] = [x - row[k] * y for x, y in zip(row[k + 1 :], scaled)]
    return _as_array(rows)[:, n:].reshape(np.shape(b))


WRITTEN_OUT: dict[str, Callable[..., Any]] = {
    "where": _where,
    "select": _select,
    "nan_to_num": _nan_to_num,
    "mean": _mean,
    "var": _var,
    "std": _std,
    "average": _average,
    "nansum": _nansum,
    "nanmean": _nanmean,
    "count_nonzero": _count_nonzero,
    "dot": _dot,
    "vdot": lambda a, b: _dot(np.ravel(a), np.ravel(b)),
    "inner": lambda a, b: _tensordot(a, b, (-1, -1) if np.ndim(a) and np.ndim(b) else 0),
    "tensordot": _tensordot,
    "argmax": partial(_arg_best, lambda x, best: x > best),
    "argmin": partial(_arg_best, lambda x, best: x < best),
    "sort": _sort,
    "quantile": _quantile,
    "percentile": lambda a, q, axis=None: _quantile(a, np.divide(q, 100), axis),
    "median": lambda a, axis=None, *, keepdims=False: _quantile(a, 0.5, axis, keepdims=keepdims),
    "interp": _interp,
    "linspace": _linspace,
    "isclose": _isclose,
    "allclose": lambda a, b, rtol=1e-5, atol=1e-8: np.all(_isclose(a, b, rtol, atol)),
    "round": _round,
    "around": _round,
    "sinc": _sinc,
    "linalg.norm": _norm,
    "cov": _cov,
    "corrcoef": _corrcoef,
    "gradient": _gradient,
    "linalg.matrix_power": _matrix_power,
    "linalg.solve": _solve,
    "linalg.inv": lambda a: _solve(a, np.eye(len(a))),
}
