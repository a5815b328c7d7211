"""Give SciPy's `logsumexp`, `softmax` and `log_softmax` the hook that they lack.

They are Python functions that never ask their arguments, as NumPy's do, and their own code is
wrong on Values: `logsumexp` would give all the gradient of a tie to one term. A program holds the
very function objects, after `from scipy.special import logsumexp`, so the only place for a hook is
inside them. Outside a derivative, and on ordinary numbers, they go on to SciPy's own code.
"""

from __future__ import annotations

from functools import cache
from threading import Lock
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .array_functions import SCIPYS, follow
from .modes import inside_derivative

_lock = Lock()


@cache
def add_hooks(special: ModuleType) -> None:
    """Put a hook in each of those functions of the module `scipy.special`."""
    with _lock:
        for name in SCIPYS:
            function = getattr(special, name)
            is_plain = type(function) is FunctionType and not function.__closure__
            if is_plain and function.__code__ is not _go_to_hook.__code__:
                _add_hook(function)


def _add_hook(function: Any) -> None:
    code, scope = function.__code__, function.__globals__
    original = FunctionType(code, scope, None, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__

    def hook(*args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        if inside_derivative.get() and any(map(_holds_objects, given)):
            return follow(function, args, kwargs)
        return original(*args, **kwargs)

    function.__wrapped__ = original  # for help() and inspect.signature
    function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "_hook": hook}
    function.__code__ = _go_to_hook.__code__


def _go_to_hook(*args: Any, _hook: Any, **kwargs: Any) -> Any:
    return _hook(*args, **kwargs)


def _holds_objects(x: Any) -> bool:
    return x is not None and np.asarray(x).dtype == object
