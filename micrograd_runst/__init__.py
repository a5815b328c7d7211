"""A scalar autodiff engine that you can read in one sitting and that compiles to vector code.

The public names are listed in `__init__.pyi`. Each loads on first use, so that a program which
needs no NumPy, LLVM or Graphviz does not wait for them.
"""

import sys
from typing import Any

import lazy_loader

from . import copying, ops  # noqa: F401  (these complete the class Value)
from .core import comparisons, micrograd_compat  # noqa: F401

if sys.platform == "emscripten":  # Python in a browser
    from .core import freeing  # noqa: F401

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    globals()[name] = found = _load(name)  # so that only the first use comes this way
    return found
