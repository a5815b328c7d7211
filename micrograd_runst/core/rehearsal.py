"""Before we follow a call to NumPy, NumPy itself makes that call on ordinary numbers.

That rehearsal raises NumPy's own error for a wrong shape, axis or type, so that our versions of
its functions need no checks. It also shows the dtype of the result, which ours is then given.
A Value plays its `.data` there. A traced number is not known yet, so it plays a 1.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..engine import Value
from .floats import Traced
from .ndarrays import not_followed
from .nodes import data_of
from .object_arrays import cast, cast_all, dtype_of, one_of_each_type, ours, plain

DTYPES = frozenset(map(np.dtype, (float, int, np.int64, bool)))  # those that we follow


class Rehearsal:
    """One call of `function` on ordinary numbers. `dtype` is one that the caller asked for."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        dtype: Any = None,
    ) -> None:
        self.name, self.has_values, self.is_traced = name, False, False
        self._dtypes = frozenset(DTYPES)
        self.args = [self._played(x) for x in args]
        options = {key: self._played(x) for key, x in kwargs.items()}
        errors = {kind: how if how == "raise" else "ignore" for kind, how in np.geterr().items()}
        if self.is_traced and "raise" in errors.values():
            advice = "Test the result with np.isfinite instead."
            raise not_followed(f"{name}, while NumPy is set to raise on NaN or overflow,", advice)
        with np.errstate(**errors):  # type: ignore[arg-type]
            self.expected = function(*self.args, **options)
        parts = self.expected if isinstance(self.expected, (tuple, list)) else [self.expected]
        self.dtype = np.asarray(parts[0] if parts else 0.0).dtype
        # A truth, a count or a position has no slope, so NumPy's answer can stand.
        self.is_final = self.has_values and not self.is_traced and self.dtype.kind in "biu"
        is_rounded = dtype is not None or not (self.has_values and self.dtype.kind == "f")
        if is_rounded and not self.is_final and self.dtype not in (*self._dtypes, object):
            advice = "Use float64, int64 or bool, and convert the result afterwards."
            raise not_followed(f"{name}, with a result of dtype {self.dtype},", advice)

    def finish(self, compute: Callable[[], Any]) -> Any:
        """What `compute` gives, with the containers and types that NumPy gave."""
        return self.expected if self.is_final else self.converted(compute(), self.expected)

    def converted(self, result: Any, expected: Any) -> Any:
        if isinstance(expected, (tuple, list)):
            parts = map(self.converted, result, expected)
            return getattr(expected, "_make", type(expected))(parts)
        dtype = np.asarray(expected).dtype
        if dtype.kind == "O" or (self.has_values and dtype.kind == "f"):
            return ours(result)
        if not np.ndim(expected):
            kind = dtype.type if isinstance(expected, np.ndarray) else type(expected)
            return cast(plain(result).item(), kind)
        array = cast_all(result, dtype.type)
        is_known = not any(isinstance(x, Traced) for x in one_of_each_type(array.ravel().tolist()))
        return array.astype(dtype) if is_known and dtype.kind == "b" else ours(array)

    def _played(self, x: Any) -> Any:
        """`x` with ordinary numbers in it. Arrays are copied, as the call may write to them."""
        if isinstance(x, Value):
            self.has_values = True
            return np.float64(self._played(x.data))
        if isinstance(x, Traced):
            self.is_traced = True
            kind: Any = x.__class__
            if kind is np.float32:  # then the whole program is compiled in that precision
                self._dtypes |= {np.dtype(kind)}
            return kind(1)
        if isinstance(x, Sequence) and not isinstance(x, (str, bytes)):
            return (tuple if isinstance(x, tuple) else list)(map(self._played, x))
        if not (isinstance(x, np.ndarray) or hasattr(x, "iloc")):
            return x
        array = plain(x)
        if array.dtype != object:
            self._dtypes |= {array.dtype} if array.dtype == np.float32 else set()
            return array.copy()
        items = array.ravel().tolist()
        numbers = list(map(data_of, items))
        for item in one_of_each_type(items):
            self._played(item)
        if any(isinstance(number, Traced) for number in one_of_each_type(numbers)):
            self.is_traced = True
            return np.ones(array.shape, dtype_of(x if isinstance(x, np.ndarray) else array))
        return np.array(numbers, dtype_of(array)).reshape(array.shape)
