"""Neural networks, as plain scalar code on Values.

    model = MLP(2, [16, 1], activation="tanh")
    model([0.5, -1.0])      # a Value

A neuron is a weighted sum and an activation, a layer is a list of neurons, and an MLP is a list
of layers. The compiler knows none of these classes: your own Module runs just as fast.
"""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import init as initialisers
from . import ops
from .core.arguments import as_count, as_list, look_up
from .core.nodes import to_value
from .engine import Value, operands
from .init import Initialiser
from .reductions import dot, log_softmax, softmax

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Activation = Callable[[Any], Any]
Seed = int | random.Random | None


def linear(x: Value) -> Value:
    return x


# These two take all of a layer's sums at once. The others take one neuron's.
JOINT_ACTIVATIONS: dict[str, Activation] = {"softmax": softmax, "log_softmax": log_softmax}
ACTIVATIONS: dict[str, Activation] = {
    "linear": linear, "relu": ops.relu, "leaky_relu": ops.leaky_relu, "tanh": ops.tanh,
    "sigmoid": ops.sigmoid, "silu": ops.silu, "softplus": ops.softplus, "gelu": ops.gelu,
    **JOINT_ACTIVATIONS,
}  # fmt: skip


class Module:
    """Anything with parameters. Subclass it, keep Values in attributes, and write `__call__`."""

    def parameters(self) -> list[Value]:
        """The leaf Values in the attributes, also inside lists, dicts and Modules: each once."""
        return list(_leaves_in(vars(self), seen={id(self): self}))

    def zero_grad(self) -> None:
        for p in self.parameters():
            p.grad = 0


class Neuron(Module):
    """activation(b + w[0]*x[0] + w[1]*x[1] + ...)"""

    def __init__(
        self,
        nin: int,
        nonlin: bool = True,
        *,
        activation: str | Activation | None = None,
        init: str | Initialiser = "uniform",
        bias_init: str | Initialiser = "zeros",
        seed: Seed = None,
        fan_out: int = 1,
    ) -> None:
        """Without an `activation`, `nonlin` chooses between ReLU and none, as in micrograd."""
        nin, rng = as_count(nin, "The number of inputs"), _generator(seed)
        self.nonlin = nonlin
        if activation is not None:
            self.activation = look_up("activation", activation, ACTIVATIONS)
        if self.activation in JOINT_ACTIVATIONS.values():
            raise ValueError("Softmax compares neurons with each other: give it to a Layer or MLP.")
        draw_weight, draw_bias = initialisers.get(init), initialisers.get(bias_init)
        self.w = [Value(draw_weight(nin, fan_out, rng)) for _ in range(nin)]
        self.b = Value(draw_bias(nin, fan_out, rng))

    def __call__(self, x: Any) -> Value:
        x = x if type(x) is list else as_list(x)
        if len(x) != len(self.w):
            raise ValueError(f"This neuron takes {len(self.w)} input(s), but it got {len(x)}.")
        return self.activation(dot(self.w, x, self.b))

    def parameters(self) -> list[Value]:
        return [*self.w, self.b]

    @property
    def nonlin(self) -> bool:
        return self.activation is not linear

    @nonlin.setter
    def nonlin(self, on: bool) -> None:
        if isinstance(on, str) or callable(on):
            raise TypeError(f"nonlin is True or False. Did you mean activation={on!r}?")
        self.activation = ops.relu if on else linear

    def __repr__(self) -> str:
        return f"{_title(self.activation)}Neuron({len(self.w)})"


class Layer(Module):
    """`nout` neurons that share their inputs. The keywords are those of Neuron."""

    joint_activation: Activation | None = None  # softmax, applied after the neurons

    def __init__(
        self,
        nin: int,
        nout: int,
        *,
        activation: str | Activation | None = None,
        seed: Seed = None,
        **kwargs: Any,
    ) -> None:
        nout, rng = as_count(nout, "The number of neurons"), _generator(seed)
        if activation is not None:
            activation = look_up("activation", activation, ACTIVATIONS)
        if activation in JOINT_ACTIVATIONS.values():
            self.joint_activation, activation = activation, linear
        self.neurons = [
            Neuron(nin, activation=activation, seed=rng, fan_out=nout, **kwargs)
            for _ in range(nout)
        ]

    def __call__(self, x: Any) -> Any:
        """A list of Values or, from a layer of one neuron, a bare Value."""
        x = list(map(to_value, as_list(x)))  # once, so that the neurons share these nodes
        out = [neuron.__call__(x) for neuron in self.neurons]  # quicker than neuron(x)
        if self.joint_activation:
            out = self.joint_activation(out)
        return out[0] if len(out) == 1 else out

    def parameters(self) -> list[Value]:
        return [p for neuron in self.neurons for p in neuron.parameters()]

    @property
    def weights(self) -> NDArray[Any]:
        """A read-only copy, with a row for each neuron. Assign a whole matrix to change them."""
        return _read([neuron.w for neuron in self.neurons])

    @weights.setter
    def weights(self, matrix: ArrayLike) -> None:
        _write([neuron.w for neuron in self.neurons], matrix, "weights")

    @property
    def biases(self) -> NDArray[Any]:
        """A read-only copy, with an entry for each neuron. Assign a whole vector to change them."""
        return _read([neuron.b for neuron in self.neurons])

    @biases.setter
    def biases(self, vector: ArrayLike) -> None:
        _write([neuron.b for neuron in self.neurons], vector, "biases")

    def __repr__(self) -> str:
        after = f" then {_title(self.joint_activation)}" if self.joint_activation else ""
        return f"Layer of [{', '.join(map(str, self.neurons))}]{after}"


class MLP(Module):
    """Layers of the widths in `nouts`, one after another.

    With `seed=None` the weights come from Python's `random`, in micrograd's order.
    """

    def __init__(
        self,
        nin: int,
        nouts: Iterable[int],
        *,
        activation: str | Activation = "relu",
        output_activation: str | Activation = "linear",
        init: str | Initialiser = "uniform",
        bias_init: str | Initialiser = "zeros",
        seed: Seed = None,
    ) -> None:
        widths, rng = as_list(nouts), _generator(seed)
        if not widths:
            raise ValueError("An MLP needs at least one layer: MLP(2, [16, 1]) has two.")
        hidden = look_up("activation", activation, ACTIVATIONS)
        last = look_up("activation", output_activation, ACTIVATIONS)
        activations = [*[hidden] * (len(widths) - 1), last]
        self.layers = [
            Layer(fan_in, width, activation=chosen, init=init, bias_init=bias_init, seed=rng)
            for fan_in, width, chosen in zip([nin, *widths], widths, activations)
        ]

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def parameters(self) -> list[Value]:
        return [p for layer in self.layers for p in layer.parameters()]

    def __repr__(self) -> str:
        return f"MLP of [{', '.join(map(str, self.layers))}]"


def _leaves_in(thing: Any, seen: dict[int, Any]) -> Iterator[Value]:
    if id(thing) in seen:  # a shared weight, or a link back to a parent
        return
    seen[id(thing)] = thing  # kept alive, so that its id is not used again
    if isinstance(thing, Value):
        if not operands(thing):  # not a result that the module kept
            yield thing
    else:
        for item in _contents(thing):
            yield from _leaves_in(item, seen)


def _contents(thing: Any) -> Iterable[Any]:
    if isinstance(thing, Module):
        lists_its_own = type(thing).parameters is not Module.parameters
        return thing.parameters() if lists_its_own else vars(thing).values()
    if isinstance(thing, Mapping):
        return thing.values()
    if getattr(thing, "dtype", None) == "object":  # a NumPy array of Values
        return getattr(thing, "flat", ())
    return thing if isinstance(thing, (list, tuple)) else ()


def _generator(seed: Seed) -> Any:
    if seed is None or seed is random:  # type: ignore[comparison-overlap]
        return random  # the module has the same methods as a generator
    return seed if isinstance(seed, random.Random) else random.Random(operator.index(seed))


def _title(activation: Activation) -> str:
    name = getattr(activation, "__name__", type(activation).__name__)
    return name.strip("<>").title().replace("_", "").replace("Relu", "ReLU")


def _read(values: list[Any]) -> NDArray[Any]:
    import numpy as np

    array = np.vectorize(operator.attrgetter("data"), otypes=[float])(values)
    array.flags.writeable = False  # a write to this copy would be lost without a word
    return array


def _write(values: list[Any], numbers: ArrayLike, name: str) -> None:
    import numpy as np

    places, array = np.array(values, dtype=object), np.asarray(numbers, dtype=float)
    if array.shape != places.shape:
        raise ValueError(f"This layer's {name} have shape {places.shape}, not {array.shape}.")
    for value, number in zip(places.flat, array.ravel().tolist()):
        value.data = number
