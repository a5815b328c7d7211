"""A correct "write your own Value" homework, and a way to put mistakes in it."""

import json

HOMEWORK = """
import math

class Number:
    def __init__(self, data, parents=()):
        self.data, self.grad = data, 0.0
        self.parents, self.step = set(parents), lambda: None

    def __add__(self, other):
        other = other if isinstance(other, Number) else Number(other)  # add
        total = Number(self.data + other.data, (self, other))
        def step():
            self.grad += total.grad
            other.grad += total.grad
        total.step = step
        return total

    def __mul__(self, other):
        other = other if isinstance(other, Number) else Number(other)  # mul
        product = Number(self.data * other.data, (self, other))
        def step():
            self.grad += other.data * product.grad
            other.grad += self.data * product.grad
        product.step = step
        return product

    def __pow__(self, n):
        power = Number(self.data ** n, (self,))
        def step():
            self.grad += n * self.data ** (n - 1) * power.grad
        power.step = step
        return power

    def tanh(self):
        t = Number(math.tanh(self.data), (self,))
        def step():
            self.grad += (1 - t.data ** 2) * t.grad
        t.step = step
        return t

    def exp(self):
        e = Number(math.exp(self.data), (self,))
        def step():
            self.grad += e.data * e.grad
        e.step = step
        return e

    def relu(self):
        r = Number(max(self.data, 0), (self,))
        def step():
            self.grad += (self.data > 0) * r.grad
        r.step = step
        return r

    __radd__, __rmul__ = __add__, __mul__
    def __neg__(self): return self * -1
    def __sub__(self, other): return self + -other
    def __rsub__(self, other): return -self + other
    def __truediv__(self, other): return self * other ** -1
    def __rtruediv__(self, other): return self ** -1 * other

    def sort(self, order, seen):
        if self not in seen:
            seen.add(self)
            for parent in self.parents: parent.sort(order, seen)
            order.append(self)
        return order

    def recurse(self):
        self.step()
        for parent in self.parents: parent.recurse()

    def depth_first(self, seen):
        if self not in seen:
            seen.add(self)
            self.step()
            for parent in self.parents: parent.depth_first(seen)

    def breadth_first(self):
        queue = [self]
        for node in queue:
            node.step()
            queue += [parent for parent in node.parents if parent not in queue]

    def backward(self):
        self.grad = 1.0
        for node in reversed(self.sort([], set())): node.step()
"""


def edited(source, *edits):
    for old, new in edits:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def homework(*edits):
    names = {}
    exec(compile(edited(HOMEWORK, *edits), "homework.py", "exec"), names)
    return names["Number"]


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    prose = {"cell_type": "markdown", "source": "class Value: pass"}
    return json.dumps({"cells": [*cells, prose], "nbformat": 4})


GOOD = HOMEWORK.replace("Number", "Value")
BAD = edited(GOOD, ("other.grad += total", "other.grad = total"))
