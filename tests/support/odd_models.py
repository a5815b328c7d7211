"""Models that are not MLPs, each with data, for comparing WebAssembly with native code."""

import math
import operator

import numpy as np

import micrograd_runst as mg
from micrograd_runst import Value, nn, ops

RNG = np.random.default_rng(0)

ON_ONE = {**ops.FUNCTIONS, "neg": operator.neg, "abs": abs, "round": round, "cube": lambda x: x**3}
ON_TWO = {
    name: getattr(mg, name, None) or getattr(operator, name)
    for name in [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "atan2",
        "hypot",
        "logaddexp",
        "maximum",
        "minimum",
    ]
}
ON_LISTS = {
    "sum": mg.sum,
    "norm": mg.norm,
    "logsumexp": mg.logsumexp,
    "dot": lambda xs: mg.dot(xs, xs[::-1]),
    "softmax": lambda xs: mg.softmax(xs)[0],
    "log_softmax": lambda xs: mg.log_softmax(xs)[1],
    "where": lambda xs: mg.where(xs[0] > xs[1], xs[0], 2 * xs[1]),
    "clip": lambda xs: mg.clip(xs[0], -0.5, 0.5),
    "take": lambda xs: mg.take(xs, (xs[0] > xs[1]) * 1),
}
# Each as a function of a list of two numbers.
EVERY_OP = {
    **{name: lambda xs, f=f: f(xs[0]) for name, f in ON_ONE.items()},
    **{name: lambda xs, f=f: f(*xs) for name, f in ON_TWO.items()},
    **ON_LISTS,
}


def weights(*shape):
    return np.vectorize(Value)(RNG.uniform(-1, 1, shape)).tolist()


class EveryOp(nn.Module):
    """Each op on a row's numbers, which takes vector code, and on weights alone, which does not."""

    def __init__(self):
        self.w = [[Value(1.5 if name == "acosh" else 0.7), Value(0.4)] for name in EVERY_OP]

    def __call__(self, x):
        return [
            f([a + 0.1 * x[0], b + 0.1 * x[1]]) + f([a, b])
            for f, (a, b) in zip(EVERY_OP.values(), self.w)
        ]


class Wave(nn.Module):
    def __init__(self):
        self.size, self.decay, self.pitch = Value(1.0), Value(0.3), Value(2.0)

    def __call__(self, x):
        return self.size * (-self.decay * x[0]).exp() * (self.pitch * x[0]).sin()


class Recurrent(nn.Module):
    def __init__(self):
        self.cell, self.head = (
            nn.Layer(4, 3, activation="tanh", seed=0),
            nn.Neuron(3, False, seed=1),
        )

    def __call__(self, x):
        state = [0.0] * 3
        for item in x:
            state = self.cell([item, *state])
        return self.head(state)


class Bigram(nn.Module):
    def __init__(self):
        self.logits = weights(5, 5)

    def __call__(self, x):
        return mg.take(self.logits, x[0].data)


class Branching(nn.Module):
    """Ordinary Python: `if`, `max`, `math` and an index."""

    def __init__(self):
        self.w, self.offsets = weights(3), weights(4)

    def __call__(self, x):
        total = self.w[0] * x[0] + self.offsets[int(x[1].data)]
        if total > 0:
            return total * self.w[1] + math.cos(x[0].data)
        return max(total * self.w[2], self.w[1])


def _letters():
    hidden = nn.Layer(6, 4, activation="tanh", seed=0)
    return nn.Sequential(nn.Embedding(70, 2, seed=0), hidden, nn.Layer(4, 3, nonlin=False, seed=0))


def _uniform(*shape):
    return RNG.uniform(-1, 1, shape)


# The class, X, y and the loss.
ODD_MODELS = {
    "every op": (EveryOp, _uniform(23, 2), _uniform(23, len(EVERY_OP)), "mse"),
    "wave": (Wave, _uniform(23, 1) + 1, _uniform(23), "huber"),
    "recurrent": (Recurrent, _uniform(23, 6), RNG.integers(0, 2, 23), "binary_cross_entropy"),
    "branching": (Branching, np.c_[_uniform(23), np.arange(23) % 4], _uniform(23), "mse"),
    "letters": (_letters, RNG.integers(0, 70, (23, 3)), RNG.integers(0, 3, 23), "cross_entropy"),
    "bigram": (Bigram, RNG.integers(0, 5, (23, 1)), RNG.integers(0, 5, 23), "cross_entropy"),
}
