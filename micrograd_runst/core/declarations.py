"""Tell editors and type checkers about the parts of `Value` that other modules add."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ..engine import Value
    from .floats import Number


class TypeHints:
    """The base class of `Value`. It has only annotations, so it is empty when the program runs."""

    __slots__ = ()

    if TYPE_CHECKING:
        _a: Any
        _b: Any
        _slope_a: Number
        _slope_b: Number
        _wide: Any

        # core/micrograd_compat.py
        _prev: set[Value]
        _op: str
        _backward: Callable[[], None]

        def _link(self, children: Iterable[Value], op: Any) -> None: ...

        # core/comparisons.py
        def __lt__(self, other: Value | Number) -> bool: ...
        def __int__(self) -> int: ...

        __le__ = __gt__ = __ge__ = __lt__

        # ops.py
        def __neg__(self) -> Value: ...
        def __sub__(self, other: Value | Number) -> Value: ...
        def __round__(self, ndigits: int | None = None) -> Value: ...
        def clip(self, low: Value | Number, high: Value | Number) -> Value: ...

        __rsub__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __sub__
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = atan2 = hypot = logaddexp = __sub__
        exp2 = log2 = log10 = cbrt = asin = acos = sinh = cosh = asinh = acosh = atanh = __neg__
        lgamma = digamma = floor = ceil = sign = __floor__ = __ceil__ = __trunc__ = __neg__
        __pos__ = __abs__ = exp = expm1 = log = log1p = sqrt = sin = cos = tan = atan = __neg__
        tanh = erf = relu = leaky_relu = sigmoid = softplus = silu = gelu = detach = __neg__
