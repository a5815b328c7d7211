"""Neural networks, as plain scalar code on Values.

    model = MLP(2, [16, 1], activation="tanh")
    model([0.5, -1.0])      # a Value

A neuron is a weighted sum and an activation, a layer is a list of neurons, and an MLP is a list
of layers. The compiler knows none of these classes: your own Module runs just as fast.
"""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from . import init as initialisers
from . import ops
from .branches import checked_index, take, where
from .core.arguments import as_count, as_flat_list, as_list, has_items, look_up
from .core.arrays import to_array
from .core.contents import lists_its_own
from .core.modes import shared_generator
from .core.names import models_in, weights_in
from .core.nodes import data_of, to_value
from .engine import Value
from .init import Initialiser
from .reductions import dot, log_softmax, softmax

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Activation = Callable[[Any], Any]
Seed = int | random.Random | None
AnyModule = TypeVar("AnyModule", bound="Module")


def linear(x: Value) -> Value:
    return x


# These two take all of a layer's sums at once. The others take one neuron's.
JOINT_ACTIVATIONS: dict[str, Activation] = {"softmax": softmax, "log_softmax": log_softmax}
ACTIVATIONS: dict[str, Activation] = {
    "linear": linear, "relu": ops.relu, "leaky_relu": ops.leaky_relu, "tanh": ops.tanh,
    "sigmoid": ops.sigmoid, "silu": ops.silu, "softplus": ops.softplus, "gelu": ops.gelu,
    **JOINT_ACTIVATIONS,
}  # fmt: skip
_NAMES = {id(function): name for name, function in ACTIVATIONS.items()}
_OF_ONE_VALUE = {*_NAMES, *map(id, [abs, *ops.FUNCTIONS.values()])}


class Module:
    """Anything with parameters. Subclass it, keep Values in attributes, and write `__call__`."""

    training = True  # False after `eval()`
    _built_of: tuple[str, ...] = ()  # the attributes in which a built-in Module keeps its weights

    def parameters(self) -> list[Value]:
        """The Values in the attributes, at any depth, once each. Kept outputs are left out."""
        if (weights := unaltered_weights(self)) is not None:
            return list(dict.fromkeys(weights))

        def ask(part: Any) -> list[Value] | None:
            if part is not self and lists_its_own(part):
                return list(part.parameters())
            if type(part) is Embedding and vars(part).keys() <= _USUAL_ATTRIBUTES | {"rows"}:
                return list(chain.from_iterable(part.rows))  # quicker than a search of each row
            return unaltered_weights(part)

        if self._built_of and lists_its_own(self):  # [*super().parameters(), self.extra]
            return weights_in([getattr(self, name) for name in self._built_of], ask)
        return weights_in(self, ask)

    def zero_grad(self) -> None:
        for p in self.parameters():
            p.grad = 0

    def train(self: AnyModule, mode: bool = True) -> AnyModule:
        """Set `training` in this Module and in all its parts. Dropout acts only while it is on."""
        for part in models_in(self):
            if isinstance(part, Module):
                part.training = bool(mode)
        return self

    def eval(self: AnyModule) -> AnyModule:
        """`train(False)`"""
        return Module.train(self, False)


class Neuron(Module):
    """activation(b + w[0]*x[0] + w[1]*x[1] + ...)"""

    _built_of = ("w", "b")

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
        x = x if type(x) is list else as_flat_list(x)
        if len(x) != len(self.w):
            raise ValueError(f"This neuron takes {len(self.w)} input(s), but it got {len(x)}.")
        return self.activation(dot(self.w, x, self.b))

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

    _built_of = ("neurons",)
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
            _check_rivals(nout)
            self.joint_activation, activation = activation, linear
        self.neurons = [
            Neuron(nin, activation=activation, seed=rng, fan_out=nout, **kwargs)
            for _ in range(nout)
        ]

    def __call__(self, x: Any) -> Any:
        """A list of Values or, from a layer of one neuron, a bare Value."""
        x = list(map(to_value, as_flat_list(x)))  # once, so that the neurons share these nodes
        out = [neuron.__call__(x) for neuron in self.neurons]  # quicker than neuron(x)
        if self.joint_activation:
            out = self.joint_activation(out)
        return out[0] if len(out) == 1 else out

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

    _built_of = ("layers",)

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

    def __repr__(self) -> str:
        return f"MLP of [{', '.join(map(str, self.layers))}]"


class Sequential(Module):
    """Parts that each take the output of the one before.

    A part is a Module, an activation or its name, or any function of the whole output so far.
    """

    def __init__(self, *modules: str | Callable[..., Any]) -> None:
        if any(isinstance(part, (list, tuple, type)) for part in modules):
            raise TypeError("Give Sequential its parts one by one: Sequential(Layer(2, 3), ...).")
        self.layers: list[Any] = [look_up("activation", part, ACTIVATIONS) for part in modules]

    def __call__(self, x: Any) -> Any:
        for part in self.layers:
            if part in JOINT_ACTIVATIONS.values():
                _check_rivals(len(x := as_flat_list(x)))
                x = part(x)
            else:
                x = _for_each(part, x) if id(part) in _OF_ONE_VALUE else part(x)
        return x

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self.layers[index]
        part = Sequential(*self.layers[index])
        if hasattr(self, "_column_names") and 0 in range(len(self))[index][:1]:
            vars(part)["_column_names"] = self._column_names[0], None  # it takes the same inputs
        return part

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __repr__(self) -> str:
        return f"Sequential of [{', '.join(activation_name(x) or str(x) for x in self.layers)}]"


class Embedding(Module):
    """A row of `width` weights for each of `count` things, such as the letters of an alphabet."""

    def __init__(
        self, count: int, width: int, *, init: str | Initialiser = "normal", seed: Seed = None
    ) -> None:
        count, width = as_count(count, "The number of rows"), as_count(width, "The width")
        draw, rng = initialisers.get(init), _generator(seed)
        self.rows = [[Value(draw(count, width, rng)) for _ in range(width)] for _ in range(count)]

    def __call__(self, index: Any) -> Any:
        """The row with this index or, for a list of indices, a list of rows."""
        if has_items(index):
            return [self(each) for each in index]
        index = checked_index(data_of(index), len(self.rows), allow_negative=False)
        return list(take(self.rows, index))

    @property
    def weights(self) -> NDArray[Any]:
        """A read-only copy of the rows. Assign a whole matrix to change them."""
        return _read(self.rows)

    @weights.setter
    def weights(self, matrix: ArrayLike) -> None:
        _write(self.rows, matrix, "weights")

    def __repr__(self) -> str:
        return f"Embedding({len(self.rows)}, {len(self.rows[0])})"


class Dropout(Module):
    """In training, sets each input to 0 with probability `p`, and scales up the others to match."""

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"Dropout's p is a probability, from 0 to 1, not {p!r}.")
        self.p = float(p)

    def __call__(self, x: Any) -> Any:
        if not (self.training and self.p):
            return x
        if has_items(x):
            return _like(x, [self(item) for item in x])
        scale = 1 / (1 - self.p) if self.p < 1 else 0.0
        return where(_generator(None).random() < self.p, 0.0, x * scale)

    def __repr__(self) -> str:
        return f"Dropout({self.p})"


def input_count(model: Any) -> int | None:
    """How many numbers the model takes, if that is known without calling it."""
    if type(model) is Neuron:
        return len(model.w)
    if type(model) is Layer:
        return input_count(model.neurons[0])
    if type(model) in (MLP, Sequential):
        sized = (x for x in model.layers if type(x) is not Dropout and not activation_name(x))
        if count := input_count(next(sized, None)):
            return count
    inputs, _ = getattr(model, "_column_names", (None, None))
    return len(inputs) if inputs else None


def activation_name(function: object) -> str | None:
    return _NAMES.get(id(function))


def unaltered_weights(module: Any) -> list[Value] | None:
    """A short cut past the search of a model: for an MLP, Layer or Neuron with nothing added."""
    kind = type(module)
    if kind not in _OWN_ATTRIBUTES or not vars(module).keys() <= _OWN_ATTRIBUTES[kind]:
        return None
    if kind is Neuron:
        return [*module.w, module.b] if id(module.activation) in _NAMES else None
    weights = []
    for part in module.layers if kind is MLP else module.neurons:
        if (own := unaltered_weights(part)) is None:
            return None
        weights += own
    return weights


_USUAL_ATTRIBUTES = {"training", "_column_names"}  # which any Module may gain
_OWN_ATTRIBUTES = {
    Neuron: {*_USUAL_ATTRIBUTES, "w", "b", "activation"},
    Layer: {*_USUAL_ATTRIBUTES, "neurons", "joint_activation"},
    MLP: {*_USUAL_ATTRIBUTES, "layers"},
}


def _check_rivals(count: int) -> None:
    if count == 1:
        raise ValueError(
            "The softmax of one output is always 1, so nothing could be learnt. For one "
            'probability use "sigmoid", or else give each class an output.'
        )


def _for_each(function: Activation, x: Any) -> Any:
    return _like(x, [_for_each(function, item) for item in x]) if has_items(x) else function(x)


def _like(x: Any, items: list[Any]) -> Any:
    """`items`, as an array if `x` is one."""
    if not hasattr(x, "ndim"):
        return items
    shape = (len(items), *getattr(items[0], "shape", ())) if items else x.shape
    return to_array(as_flat_list(items), shape)


def _generator(seed: Seed) -> Any:
    if seed is None or seed is random:  # type: ignore[comparison-overlap]
        return shared_generator.get()()  # the module `random`, which has a generator's methods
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
