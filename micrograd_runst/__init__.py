"""A scalar autodiff engine that you can read in one sitting and that compiles to vector code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import copying, init, losses, nn, optim, views  # noqa: F401  (copying, views: add to Value)
from .branches import maximum, minimum, take, where
from .calculus import grad, hessian, jacobian, value_and_grad
from .define import define_op
from .engine import Value
from .modes import no_grad
from .ops import (
    atan,
    cos,
    erf,
    exp,
    expm1,
    gelu,
    leaky_relu,
    log,
    log1p,
    relu,
    sigmoid,
    silu,
    sin,
    softplus,
    sqrt,
    tan,
    tanh,
)
from .reductions import dot, log_softmax, logsumexp, softmax, sum

if TYPE_CHECKING:
    from .checking import GradientError, gradcheck
    from .compiler.graph import TraceError
    from .compiler.jit import jit
    from .grader import grade
    from .history import History
    from .storage import load, save
    from .train import fit, predict
    from .viz.dot import draw_dot
    from .viz.explanation import explain
    from .viz.explorer import explore
    from .viz.graph import trace
    from .viz.network import draw_network

# These need NumPy, LLVM or Graphviz, so they load on first use and the import stays instant.
_LAZY: dict[str, str] = {
    "grade": ".grader",
    "gradcheck": ".checking",
    "GradientError": ".checking",
    "jit": ".compiler.jit",
    "TraceError": ".compiler.graph",
    "fit": ".train",
    "predict": ".train",
    "History": ".history",
    "load": ".storage",
    "save": ".storage",
    "trace": ".viz.graph",
    "draw_dot": ".viz.dot",
    "explain": ".viz.explanation",
    "draw_network": ".viz.network",
    "explore": ".viz.explorer",
}

__all__ = [
    "GradientError",
    "History",
    "TraceError",
    "Value",
    "atan",
    "cos",
    "define_op",
    "dot",
    "draw_dot",
    "draw_network",
    "erf",
    "exp",
    "explain",
    "explore",
    "expm1",
    "fit",
    "gelu",
    "grad",
    "gradcheck",
    "grade",
    "hessian",
    "init",
    "jacobian",
    "jit",
    "leaky_relu",
    "load",
    "log",
    "log1p",
    "log_softmax",
    "logsumexp",
    "losses",
    "maximum",
    "minimum",
    "nn",
    "no_grad",
    "optim",
    "predict",
    "relu",
    "save",
    "sigmoid",
    "silu",
    "sin",
    "softmax",
    "softplus",
    "sqrt",
    "sum",
    "take",
    "tan",
    "tanh",
    "trace",
    "value_and_grad",
    "where",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(_LAZY[name], __name__), name)
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})  # so that tab completion offers what has yet to load
