"""Tell the user's own code from that of libraries.

A search for weights goes into the user's objects and stays out of a library's, which hold no
weights and lead to much else. Likewise the compiler follows the user's code line by line, and
knows a library's only by the lists in `compiler/trace/boundary.py`.
"""

from __future__ import annotations

import os
import sys
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

OWN_PACKAGE = __name__.partition(".")[0]
USERS = ""  # what `library_of` gives for code that is no library's

_LARGE_PACKAGES = frozenset(
    """IPython _pytest dask ipykernel jax jaxlib matplotlib mpmath numpy pandas scipy sklearn torch
    tqdm""".split()
)
_STANDARD_FOLDER = os.path.dirname(os.path.dirname(os.__file__))
_IS_IMMUTABLE = 1 << 8  # a flag of the classes that are written in C


def library_of(thing: Any) -> str:
    """The package that defines a function, a class or a module, or else USERS."""
    if isinstance(thing, (FunctionType, ModuleType)):
        return library_of_globals(getattr(thing, "__globals__", None) or vars(thing))
    name = getattr(thing, "__module__", None)
    if not isinstance(name, str):  # a method written in C
        owner = getattr(thing, "__objclass__", None) or type(getattr(thing, "__self__", thing))
        name = str(owner.__module__)
    if name == "builtins" and isinstance(thing, type) and not thing.__flags__ & _IS_IMMUTABLE:
        return name if issubclass(thing, BaseException) else USERS  # made by `exec`
    return _library(name, getattr(sys.modules.get(name), "__file__", None))


def library_of_globals(scope: dict[str, Any]) -> str:
    return _library(str(scope.get("__name__")), scope.get("__file__"))


@cache
def _library(module: str, file: str | None) -> str:
    package = module.partition(".")[0]
    if package in _LARGE_PACKAGES or package == OWN_PACKAGE:
        return package
    # The file counts too, because a user's own module may be called `code` or `types`.
    is_standard = package in sys.stdlib_module_names and (
        file is None or file.startswith(_STANDARD_FOLDER) or not file.endswith(".py")
    )
    return package if is_standard else USERS
