"""The models in tests/fixtures. Pickles name this module and its classes: never rename them."""

from functools import partial

import micrograd_runst as mg
from micrograd_runst import Value, nn


class Gated(nn.Module):
    """A user's Module, with weights in a submodule, a dict, a list and a private attribute."""

    def __init__(self, seed):
        self.inner = nn.MLP(2, [3, 1], activation="tanh", seed=seed)
        self.gains = {"x": Value(seed + 0.5), "y": Value(seed - 0.25)}
        self.shift = [Value(seed + 0.125), Value(seed + 0.75)]
        self._floor = Value(seed - 2.0)

    def __call__(self, x):
        scaled = [self.gains["x"] * x[0] + self.shift[0], self.gains["y"] * x[1] + self.shift[1]]
        return self.inner(scaled) + self._floor


class Scaled(nn.MLP):
    """A subclass that lists its extra Value."""

    def __init__(self, seed):
        super().__init__(2, [3, 1], activation=partial(mg.maximum, 0.0), seed=seed)
        self.scale = Value(seed + 1.5)

    def __call__(self, x):
        return self.scale * super().__call__(x)

    def parameters(self):
        return [*super().parameters(), self.scale]


class Shifted(nn.MLP):
    """A subclass that does not list its extra Value, so a version 1 file does not hold it."""

    def __init__(self, seed):
        super().__init__(2, [3, 1], seed=seed)
        self.shift = Value(0.25)

    def __call__(self, x):
        return super().__call__(x) + self.shift


class Frozen(nn.Module):
    """It trains only its head, and keeps its latest output."""

    def __init__(self, seed):
        self.body = nn.Layer(2, 2, activation="tanh", seed=seed)
        self._head = [Value(seed + 1.0) * 0.5, Value(seed - 3.0)]

    def __call__(self, x):
        self.latest = mg.dot(self._head, self.body(x))
        return self.latest

    def parameters(self):
        return self._head


def cubed(x):
    return x**3


class Compiled(nn.Module):
    """It holds compiled functions: one of a plain function, and one of its own network."""

    def __init__(self, seed):
        self.inner = nn.MLP(2, [3, 1], activation="tanh", seed=seed)
        self.network = mg.jit(self.inner)
        self.cube = mg.jit(cubed, strict=True, dtype="float32")
        self.cubes = mg.vmap(cubed)

    def __call__(self, x):
        return self.network(x)
