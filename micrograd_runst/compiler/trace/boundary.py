"""The boundary: what a traced function may use from libraries.

A library's code is not followed, so it must be known to compute from its arguments alone. Each
such function is listed here, as the very object and not by its package. A listed function either
works on Symbols as it is, has an overload in `overloads.py`, or asks a Symbol for its number,
which ends in a guard or a refusal. Anything else is *opaque*: to use it stops the trace.
"""

from __future__ import annotations

import builtins
import sys
from enum import Enum
from fractions import Fraction
from functools import cache
from importlib.util import resolve_name
from re import Pattern
from types import GenericAlias, MethodDescriptorType, ModuleType, UnionType, WrapperDescriptorType
from typing import Any

import numpy as np

from ...core import array_functions
from ...core.libraries import OWN_PACKAGE, library_of
from ...core.modes import no_grad
from .errors import Postponed, Unusable, users_line
from .overloads import OVERLOADS
from .recording import current

LISTED = {
    "builtins": """abs all any ascii bin bool bytes callable chr classmethod complex delattr dict
        divmod enumerate filter float format frozenset getattr hasattr hex id int isinstance
        issubclass iter len list map max min next object oct ord pow property range repr reversed
        round set setattr slice sorted staticmethod str sum super tuple type vars zip""",
    "bisect": "bisect bisect_left bisect_right insort insort_left insort_right",
    "cmath": "cos exp log phase polar rect sin sqrt",
    "collections": "Counter OrderedDict defaultdict deque",
    "collections.abc": "Callable Iterable Mapping Sequence Sized",
    "copy": "copy deepcopy",
    "dataclasses": "asdict astuple replace",
    "fractions": "Fraction",
    "functools": "partial reduce wraps",
    "heapq": "heapify heappop heappush heappushpop heapreplace nlargest nsmallest",
    "itertools": """accumulate batched chain combinations combinations_with_replacement compress
        count cycle dropwhile filterfalse groupby islice pairwise permutations product repeat
        starmap takewhile zip_longest""",
    "math": """acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh degrees dist
        erf erfc exp exp2 expm1 fabs factorial floor fmod frexp fsum gamma gcd hypot isclose
        isfinite isinf isnan isqrt lcm ldexp lgamma log log10 log1p log2 modf nextafter perm pow
        prod radians remainder sin sinh sqrt sumprod tan tanh trunc ulp""",
    "numbers": "Integral Number Real",
    "operator": """abs add and_ attrgetter eq floordiv ge getitem gt index itemgetter le lt matmul
        mod mul ne neg not_ or_ pos pow sub truediv xor""",
    "random": "Random",
    "types": "SimpleNamespace",
    "typing": "cast",
    # All ufuncs are listed too, and NumPy's and SciPy's functions in core/array_functions.py.
    "numpy": """arange array asanyarray asarray ascontiguousarray bool_ diag_indices dtype empty
        errstate eye finfo float32 float64 floating full generic geomspace identity iinfo indices
        int32 int64 integer isscalar issubdtype ix_ logspace ndarray ndenumerate ndindex number ones
        tri tril_indices triu_indices uint8 zeros""",
    "numpy.random": "RandomState default_rng",
}
# Their numbers and strings, such as `math.pi`, never change.
CONSTANT_MODULES = ("cmath", "math", "numpy", "scipy.constants", "string", OWN_PACKAGE)
_SYSTEM_CONSTANTS = ("maxsize", "float_info")
# Our own functions and classes are listed too, except the public ones in these parts.
_OUTSIDE_THE_GRAPH = tuple(
    f"{OWN_PACKAGE}.{part}"
    for part in "cli core.gradcheck estimators grader logarithm training viz".split()
)
_IMMUTABLE = (
    Enum, Fraction, Pattern, GenericAlias, UnionType, np.number, np.bool_, np.str_, np.dtype,
    np.finfo, np.iinfo, type(sys.float_info), MethodDescriptorType, WrapperDescriptorType,
)  # fmt: skip


def admitted(thing: Any, name: str) -> Any:
    """What a traced function gets in the place of a library's function, class or object."""
    if not (is_listed(thing) or type(thing) is object or isinstance(thing, _IMMUTABLE)):
        return opaque(name or getattr(thing, "__name__", "something"))
    # A class has to stay itself, for `isinstance`. A call of one is overloaded by `hooks.callee`.
    return thing if isinstance(thing, type) else OVERLOADS.get(id(thing), thing)


def is_listed(thing: Any) -> bool:
    if isinstance(thing, np.ufunc):
        return not thing.__name__.endswith("(vectorized)")  # that hides the function it calls
    if isinstance(thing, type) and issubclass(thing, (BaseException, Enum)):
        return True
    if library_of(type(thing)) in ("dataclasses", "typing"):  # markers, and annotations
        return True
    if not callable(thing):
        return False
    if thing is no_grad:  # its decorator makes it look like contextlib's
        return True
    if library_of(thing) == OWN_PACKAGE:
        is_public = not str(getattr(thing, "__name__", "")).startswith("_")
        return not (is_public and str(thing.__module__).startswith(_OUTSIDE_THE_GRAPH))
    modules = (x for x in LISTED if x in sys.modules)
    return any(id(thing) in _listed_in(x) for x in modules) or array_functions.is_followed(thing)


@cache
def _listed_in(module: str) -> dict[int, Any]:
    found = (getattr(sys.modules[module], name, None) for name in LISTED[module].split())
    return {id(x): x for x in found if x is not None}


def constant(module: ModuleType, name: str) -> Any:
    """A number or a string in a library's module."""
    is_fixed = module.__name__.startswith(CONSTANT_MODULES) or name in _SYSTEM_CONSTANTS
    return getattr(module, name) if is_fixed else current().refuse(uses_opaque(name))


def opaque(name: str) -> Unusable:
    return Unusable(lambda: current().refuse(uses_opaque(name)))


def uses_opaque(name: str) -> str:
    if name in ("fit", "predict"):
        return f"it uses `{name}`, which compiles by itself. Call model(x) there"
    return (
        f"it uses `{name}`, which is not on the list of what the compiler can follow. "
        "Use it outside the function, and pass numbers in or return them"
    )


def check_imported(
    name: str, scope: Any = None, _: Any = None, __: Any = (), level: int = 0
) -> None:
    """The first import of a module runs its code, which only a plain call may do."""
    name = resolve_name("." * level + name, scope["__package__"]) if level else name
    if name not in sys.modules:
        current().stop(Postponed(f"it imports `{name}`. Import that outside", users_line()))


BUILTINS = {
    name: thing if name.startswith("__") and not callable(thing) else admitted(thing, name)
    for name, thing in vars(builtins).items()
    if name not in ("Ellipsis", "NotImplemented")
} | {"Ellipsis": Ellipsis, "NotImplemented": NotImplemented}
