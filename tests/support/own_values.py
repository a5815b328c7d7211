"""Value classes as students write them, in the two usual styles, and with the usual mistakes."""

import math
import random


class Closures:
    """In micrograd's style."""

    def __init__(self, data, _children=(), _op="", label=""):
        self.data, self.grad, self.label = data, 0.0, label
        self._prev, self._op, self._backward = set(_children), _op, lambda: None

    def give(self, slope, upstream):
        self.grad += slope * upstream

    def _made(self, data, op, *links):
        out = type(self)(data, [x for x, _ in links], op)
        out._backward = lambda: [x.give(slope, out.grad) for x, slope in links]
        return out

    def _wrapped(self, other):
        return other if isinstance(other, Closures) else type(self)(other)

    def __add__(self, other):
        other = self._wrapped(other)
        return self._made(self.data + other.data, "+", (self, 1), (other, 1))

    def __sub__(self, other):
        other = self._wrapped(other)
        return self._made(self.data - other.data, "-", (self, 1), (other, -1))

    def __mul__(self, other):
        other = self._wrapped(other)
        return self._made(self.data * other.data, "*", (self, other.data), (other, self.data))

    def __pow__(self, n):
        return self._made(self.data**n, f"**{n}", (self, n * self.data ** (n - 1)))

    def tanh(self):
        t = math.tanh(self.data)
        return self._made(t, "tanh", (self, 1 - t * t))

    def cube(self):
        return self._made(self.data**3, "cube", (self, 3 * self.data**2))

    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        self.grad = 1.0
        for node in reversed(ordered(self, "_prev", {})):
            node._backward()


class Overwrites(Closures):
    def give(self, slope, upstream):
        self.grad = slope * upstream


class ForgetsUpstream(Closures):
    def give(self, slope, upstream):
        self.grad += slope


class WrongTanh(Closures):
    def tanh(self):
        t = math.tanh(self.data)
        return self._made(t, "tanh", (self, 1 - t))


class Slopes:
    """In microgpt's style."""

    __slots__ = ("_children", "_local_grads", "data", "grad")

    def __init__(self, data, children=(), local_grads=()):
        self.data, self.grad, self._children, self._local_grads = data, 0, children, local_grads

    def __add__(self, other):
        other = other if isinstance(other, Slopes) else Slopes(other)
        return Slopes(self.data + other.data, (self, other), (1, 1))

    def __sub__(self, other):
        return self + other * -1

    def __mul__(self, other):
        other = other if isinstance(other, Slopes) else Slopes(other)
        return Slopes(self.data * other.data, (self, other), (other.data, self.data))

    def __pow__(self, n):
        return Slopes(self.data**n, (self,), (n * self.data ** (n - 1),))

    def tanh(self):
        t = math.tanh(self.data)
        return Slopes(t, (self,), (1 - t * t,))

    def exp(self):
        return Slopes(math.exp(self.data), (self,), (math.exp(self.data),))

    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        self.grad = 1
        for node in reversed(ordered(self, "_children", {})):
            for child, slope in zip(node._children, node._local_grads):
                child.grad += slope * node.grad


def ordered(node, links, done):
    for child in getattr(node, links):
        if child not in done:
            ordered(child, links, done)
    done[node] = None
    return done


class AddOverwrites(Closures):
    """Only its `+` has `=` for `+=`."""

    def __add__(self, other):
        out = type(self)(self.data + other.data, (self, other), "+")

        def backward():
            self.grad = out.grad
            other.grad = out.grad

        out._backward = backward
        return out


def network_loss(kind):
    """The variables of a 3-4-4-1 network's loss on four samples, built from `kind`."""
    rng = random.Random(0)

    class Network:
        def __init__(self):
            self.layers = [
                [[kind(rng.uniform(-1, 1)) for _ in range(n + 1)] for _ in range(m)]
                for n, m in [(3, 4), (4, 4), (4, 1)]
            ]

        def parameters(self):
            return [w for layer in self.layers for row in layer for w in row]

        def __call__(self, x):
            for layer in self.layers:
                x = [sum((w * xi for w, xi in zip(ws, x)), b).tanh() for *ws, b in layer]
            return x[0]

    net = Network()
    y = sum((net([k, 0.5, -1.0]) - 1) ** 2 for k in range(4))
    y.backward()
    return {"net": net, "y": y}
