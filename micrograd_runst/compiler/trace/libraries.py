"""Whose code is this, and may a compiled function use it?

The user's code is followed. A library's is not, so it may be used only if it is known to compute
from its arguments alone. Everything else is *opaque*: a clock, a file, a cache, `print`.
"""

from __future__ import annotations

import sys
import sysconfig
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

OWN_PACKAGE = __name__.partition(".")[0]
USERS = ""
CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__new__"})

_STANDARD_FOLDER = sysconfig.get_path("stdlib")
_LARGE_PACKAGES = frozenset(
    """IPython _pytest dask jax jaxlib matplotlib mpmath numpy pandas scipy sklearn
    torch tqdm""".split()
)
_PURE_PACKAGES = frozenset(
    """abc bisect builtins cmath collections contextlib copy dataclasses enum fractions
    functools heapq itertools math numbers numpy operator pandas random re scipy statistics
    string types typing""".split()
)
_IMPURE_MODULES = (
    "pandas.io",
    "pandas.plotting",
    "pandas._libs.tslibs",
    "scipy.io",
    "scipy.datasets",
)
_OUR_IMPURE_NAMES = ("draw_dot", "draw_network", "export", "grade", "load", "playground", "save")
_IMPURE_NAMES = frozenset(
    """__import__ breakpoint chdir datetime64 dump eval exec fromfile genfromtxt globals hist
    geterr get_printoptions info input load loadtxt locals memmap open print save savetxt savez
    savez_compressed set_printoptions seterr SystemRandom to_csv to_excel to_json to_parquet
    to_pickle tofile""".split()
)


def module_of(thing: Any) -> str:
    """The library module that defines a function, class or module, or USERS."""
    if isinstance(thing, (FunctionType, ModuleType)):
        return module_of_scope(thing.__globals__ if type(thing) is FunctionType else vars(thing))
    name = getattr(thing, "__module__", None)
    if not isinstance(name, str):  # a method written in C
        owner = getattr(thing, "__objclass__", None) or type(getattr(thing, "__self__", thing))
        name = str(owner.__module__)
    return _library(name, getattr(sys.modules.get(name), "__file__", None))


def module_of_scope(scope: dict[str, Any]) -> str:
    return _library(str(scope.get("__name__")), scope.get("__file__"))


@cache
def _library(module: str, file: str | None) -> str:
    package = module.partition(".")[0]
    if package in _LARGE_PACKAGES or package == OWN_PACKAGE:
        return module
    # By its file too: a user's own module may be called `code` or `types`.
    is_standard = package in sys.stdlib_module_names and (
        file is None or file.startswith(_STANDARD_FOLDER) or not file.endswith(".py")
    )
    return module if is_standard else USERS


def constructors_of(cls: type) -> list[FunctionType]:
    found = (vars(base).get(name) for base in cls.__mro__ for name in sorted(CONSTRUCTORS))
    functions = (getattr(x, "__func__", x) for x in found)
    return [
        x
        for x in functions
        if type(x) is FunctionType and (module_of(x) == USERS or is_ours(module_of(x)))
    ]


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == OWN_PACKAGE


def is_impure(thing: Any) -> bool:
    """Whether this function, class or module is a library's, and not known to be harmless."""
    module, name = module_of(thing), str(getattr(thing, "__name__", ""))
    if isinstance(thing, np.ufunc):
        return name.endswith("(vectorized)")  # np.frompyfunc hides the function that it calls
    if module == USERS:
        return False
    if is_ours(module):
        return name in _OUR_IMPURE_NAMES
    is_pure_package = module.partition(".")[0].lstrip("_") in _PURE_PACKAGES
    return not is_pure_package or module.startswith(_IMPURE_MODULES) or name in _IMPURE_NAMES
