"""NumPy's functions of whole arrays, on Values and traced numbers.

The functions and keywords that we follow are listed here, and any other is refused. NumPy's own
code accepts arrays of objects more often than it gets them right: `np.nan_to_num`, for one,
leaves them as they are.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..engine import Value
from . import formulas, linalg
from .floats import Traced
from .ndarrays import not_followed
from .object_arrays import as_array, ours, plain, store, write_in_place
from .rehearsal import Rehearsal

Function = Callable[..., Any]

_signature = cache(inspect.signature)


def _numpys(names: str) -> set[Function]:
    """NumPy's functions of these names. A few are not in all of its versions."""
    return {attrgetter(name)(np) for name in names.split() if hasattr(np, name.partition(".")[0])}


# NumPy's own code serves for these. The first only describe an array, or give a view of it.
VIEWS = {sliding_window_view} | _numpys(
    """shape ndim size iscomplexobj isrealobj may_share_memory shares_memory array_repr array_str
    array2string reshape ravel transpose matrix_transpose swapaxes moveaxis rollaxis squeeze
    expand_dims atleast_1d atleast_2d atleast_3d broadcast_to broadcast_arrays unstack split
    array_split hsplit vsplit dsplit flip fliplr flipud rot90 diagonal real copy"""
)
# These move elements into a new array, from a sequence of arrays or from their arguments.
JOINS = _numpys("concatenate stack hstack vstack dstack column_stack")
MOVES = _numpys(
    """block append insert delete resize tile repeat roll meshgrid take take_along_axis choose
    compress diag diagflat tril triu"""
)
# These move them into their first argument.
WRITES = _numpys("copyto put put_along_axis fill_diagonal")
# These add and multiply them.
SUMS = _numpys(
    """diff ediff1d trapz trapezoid trace outer kron cross einsum convolve correlate vander polyval
    polyadd polysub linalg.multi_dot"""
)
# These only call ufuncs, which come back to us and check their own keywords.
BY_UFUNCS = _numpys("sum prod max min amax amin any all cumsum cumprod ptp apply_along_axis")
# These give positions, counts or truths, which have no slope, but need the numbers themselves.
QUERIES = _numpys(
    """argsort argpartition argwhere nonzero flatnonzero searchsorted digitize nanargmax nanargmin
    array_equal array_equiv isin isposinf isneginf isreal iscomplex"""
)
# The keywords with which NumPy's own code is still right. `out` and `dtype` are handled apart.
KEYWORDS = frozenset(
    """a arr array b v m x y axis axes axis1 axis2 axisa axisb axisc source destination start shape
    newshape new_shape order subok copy indices_or_sections window_shape k offset shift reps repeats
    obj values val indices mode wrap indexing sparse n prepend append to_begin to_end dx N
    increasing optimize precision suppress_small max_line_width separator""".split()
)

LIKE: dict[Function, Function] = {
    np.zeros_like: formulas.zeros_like,
    np.empty_like: formulas.zeros_like,
    np.ones_like: formulas.ones_like,
    np.full_like: formulas.full_like,
}
OF_SQUARE_MATRICES: dict[Function, Function] = {
    getattr(np.linalg, name): getattr(linalg, name)
    for name in "solve inv det slogdet cholesky matrix_power".split()
}
_SAME_NAMES = """where clip nan_to_num pad mean var std average nansum nanmean count_nonzero dot
    vdot inner tensordot argmax argmin sort quantile percentile median interp linspace isclose
    allclose around sinc cov corrcoef gradient""".split()
# For these we have our own code, whose signature lists the arguments that we follow.
WRITTEN_OUT: dict[Function, Function] = {
    **LIKE,
    **OF_SQUARE_MATRICES,
    **{getattr(np, name): getattr(formulas, name) for name in _SAME_NAMES},
    np.round: formulas.around,
    np.select: formulas.select_first,
    np.linalg.norm: formulas.norm,
}
# Those of scipy.special that are not ufuncs: see `scipy_hooks.py`.
SCIPYS: dict[str, Function] = {
    "logsumexp": formulas.logsumexp,
    "softmax": formulas.softmax,
    "log_softmax": formulas.log_softmax,
}
NUMPYS = frozenset(
    {*VIEWS, *JOINS, *MOVES, *WRITES, *SUMS, *BY_UFUNCS, *QUERIES, *WRITTEN_OUT, np.result_type}
)
_IDENTITIES = frozenset(map(id, NUMPYS))


def is_followed(function: Any) -> bool:
    """Whether `follow` can stand in for this very function, which is not a ufunc."""
    return id(function) in _IDENTITIES or _scipys(function) is not None


def _scipys(function: Any) -> Function | None:
    special = sys.modules.get("scipy.special")
    found = (ours for name, ours in SCIPYS.items() if getattr(special, name, SCIPYS) is function)
    return next(found, None)


def follow(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Do what `function(*args, **kwargs)` does to ordinary numbers."""
    module = function.__module__.partition("._")[0].replace("numpy", "np")
    name, kwargs = f"{module}.{function.__name__}", dict(kwargs)
    if not is_followed(function):
        raise not_followed(name)
    if function is np.result_type:
        return formulas.result_type(*args)
    if function in BY_UFUNCS:
        options = {key: _converted(x, as_array) if key == "a" else x for key, x in kwargs.items()}
        return ours(function._implementation(*_converted(args, as_array), **options))
    out = kwargs.pop("out", None)
    if function in QUERIES:
        rehearsal = Rehearsal(name, function, args, kwargs)
        if rehearsal.is_traced:
            raise formulas.needs_numbers(name)
        result = rehearsal.expected
    elif formula := WRITTEN_OUT.get(function) or _scipys(function):
        result = _by_our_code(name, function, formula, args, kwargs)
    else:
        result = _by_numpys_code(name, function, args, kwargs)
    return result if out is None else store(result, out, name)


def _by_our_code(name: str, function: Any, formula: Function, args: Any, kwargs: Any) -> Any:
    signature = _signature(formula)
    _check_keywords(name, kwargs, signature.parameters)
    try:
        dtype = signature.bind(*args, **kwargs).arguments.get("dtype")
    except TypeError:
        advice = "Pass the later ones by name."
        raise not_followed(f"{name} with {len(args)} arguments by position", advice) from None
    if function not in LIKE:
        _check_dtype(name, dtype)

    def on_identity(a: Any, *others: Any, **options: Any) -> Any:
        """Traced numbers play 1s, and a matrix of those would be singular."""
        is_played = np.ndim(a) > 1 and np.all(np.equal(a, 1))
        return function(np.triu(np.tril(a)) if is_played else a, *others, **options)

    is_square = function in OF_SQUARE_MATRICES
    if is_square and args:
        args = (plain(args[0]), *args[1:])
    rehearsal = Rehearsal(name, on_identity if is_square else function, args, kwargs, dtype)
    return rehearsal.finish(partial(formula, *args, **kwargs))


def _by_numpys_code(name: str, function: Any, args: Any, kwargs: Any) -> Any:
    dtype = kwargs.pop("dtype", None)
    _check_dtype(name, dtype)
    _check_keywords(name, kwargs, KEYWORDS)
    if function in JOINS:  # if that is one array, its elements would bring NumPy back here
        args = (list(args[0]), *args[1:])
    options = {key: _converted(option, plain) for key, option in kwargs.items()}
    if function in VIEWS:
        return ours(function(*_converted(args, plain), **options))
    rehearsal = Rehearsal(name, function, args, kwargs | ({"dtype": dtype} if dtype else {}))
    if function in SUMS and any(np.asarray(x).dtype == bool for x in _arrays(rehearsal.args)):
        raise not_followed(f"{name} of bools", "Convert them with .astype(float) first.")
    if function in WRITES:
        target, *others = args
        others = _converted(others, plain)
        return write_in_place(name, lambda array: function(array, *others, **options), target)
    with np.errstate(all="ignore"):  # our operations give their own warnings
        return rehearsal.finish(partial(function, *_converted(args, plain), **options))


def _arrays(args: Any) -> list[Any]:
    return [x for x in args if isinstance(x, np.ndarray) and x.ndim]


def _check_keywords(name: str, kwargs: dict[str, Any], listed: Any) -> None:
    for keyword in kwargs:
        if keyword not in listed:
            raise not_followed(f"{name} with the keyword {keyword}", f"Leave out {keyword}=.")


def _check_dtype(name: str, dtype: Any) -> None:
    if dtype is not None and np.dtype(dtype) not in (float, object):
        raise not_followed(f"{name} with dtype={np.dtype(dtype)}", "Leave out the dtype.")


def _converted(x: Any, convert: Function) -> Any:
    """`x` with `convert` applied to each Value, traced number or array of them that it holds."""
    if isinstance(x, Sequence) and not isinstance(x, (str, bytes)):
        return (tuple if isinstance(x, tuple) else list)(_converted(item, convert) for item in x)
    is_ours = isinstance(x, (Value, Traced)) or (isinstance(x, np.ndarray) and x.dtype == object)
    return convert(x) if is_ours else x
