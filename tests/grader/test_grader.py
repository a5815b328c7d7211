"""The grader, on a correct homework and on the same homework with each classic mistake."""

import pytest

import micrograd_runst as mg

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
WALK = "for node in reversed(self.sort([], set())): node.step()"
EQ = "def __eq__(self, other): return self.data == other.data\n    "


def homework(*edits):
    source = HOMEWORK
    for old, new in edits:
        assert source.count(old) == 1
        source = source.replace(old, new)
    names = {}
    exec(compile(source, "homework.py", "exec"), names)
    return names["Number"]


MISTAKES = [
    ("self.grad += total", "self.grad = total", "(a + b) + a", "+ overwrites"),
    ("other.grad += total", "other.grad = total", "a + a", "+ overwrites"),
    ("self.grad += other.data", "self.grad = other.data", "(a * b) + a", "* overwrites"),
    ("other.grad += self.data", "other.grad = self.data", "(a * b) + b", "* overwrites"),
    ("self.grad += (1 - t", "self.grad = (1 - t", "(a.tanh()) + a", "tanh overwrites"),
    ("self.grad = 1.0", "pass", "a + b", "setting its own grad to 1"),
    ("data, 0.0", "data, 1.0", "a + b", "starts at 0"),
    ("data, 0.0", "data, None", "a + b", "not None"),
    ("reversed(self.sort([], set()))", "self.sort([], set())", "(a + b) + c", "in reverse"),
    (WALK, "self.step()", "(a + b) + c", "visit every node"),
    (WALK, "self.recurse()", "((d := a + b) + c) + (d + c)", "topologically"),
    (WALK, "self.depth_first(set())", "((d := a + b) + c) + (d + c)", "topologically"),
    (WALK, "self.breadth_first()", "(d := a + b) + ((d + c) + c)", "topologically"),
    ("seen.add(self)\n            for", "for", "((d := a + b) + c) + (d + c)", "visited set"),
    ("def backward(self):", "def backward(self, memory=([], set())):\n        self.sort(*memory)"
     "\n        self.sort = lambda *_: memory[0]", "a + b", "earlier call"),
    ("self.grad += total.grad", "self.grad += 1", "(d := a + b) + d", "+ breaks the chain rule"),
    ("other.data * product.grad", "other.data", "(a * b) * c", "* breaks the chain rule"),
    (" * t.grad", "", "(a.tanh()) * c", "tanh breaks the chain rule"),
    ("* other.data, (self, other)", "* other.data", "(a + b) * c", "* does not list"),
    ("tanh(self.data), (self,)", "tanh(self.data)", "(a + c).tanh()", "tanh does not list"),
    ("tanh(self.data), (self,)", "tanh(self.data), (self)", "a.tanh()", "comma"),
    ("other.data * product.grad\n            other.grad += self.data",
     "self.data * product.grad\n            other.grad += other.data", "a * b", "swapped"),
    ("1 - t.data ** 2", "1 - self.data ** 2", "a.tanh()", "t is the result"),
    ("1 - t.data ** 2", "t.data ** 2 - 1", "a.tanh()", "sign is wrong"),
    ("** (n - 1)", "** n", "a ** 3", "n * a**(n - 1)"),
    ("(self.data > 0)", "(r.data >= 0)", "a.relu()", "otherwise 0"),
    ("max(self.data, 0)", "min(self.data, 0)", "a.relu()", "forward pass"),
    (" t.step = step", " t.step = step()", "a.tanh()", "no brackets"),
    (" t.step = step", " pass", "a.tanh()", "attach its step"),
    ("return t\n", "pass\n", "a.tanh()", "does not return"),
    ("+= other.data * product", "+= other * product", "a * b", "its .data belongs"),
    ("return -self + other", "return self - other", "3 - a", "other - self"),
    ("return self ** -1 * other", "return self / other", "3 / a", "other / self"),
    ("def __neg__", EQ + "def __neg__", "a + b", "__hash__"),
    ("def __neg__", EQ + "def __hash__(self): return hash(self.data)\n    def __neg__",
     "(a + b) + (a + c)", "taken for one"),
    ("def backward", "def backwards", "a + b", "no backward()"),
]  # fmt: skip


@pytest.mark.parametrize(("old", "new", "expression", "mistake"), MISTAKES)
def test_each_classic_mistake_is_named_once(old, new, expression, mistake):
    report = mg.grade(homework((old, new)))
    (failure,) = report.failures
    assert not report and not report.passed
    assert failure.expression.endswith(f"y = {expression}")
    assert mistake in failure.mistake


def test_naive_recursion_over_a_tuple_of_operands():
    report = mg.grade(homework(("set(parents)", "tuple(parents)"), (WALK, "self.recurse()")))
    assert "topologically" in report.failures[0].mistake


def test_correct_classes_pass():
    report = mg.grade(homework())
    assert report, report
    assert {"+", "*", "/", "tanh", "number - Value"} <= set(report.right)
    assert {"exp", "Value ** Value"} <= set(report.missing)
    with mg.no_grad():
        ours = mg.grade(mg.Value)
    assert ours and not ours.missing and not ours.postponed


def test_a_class_with_only_addition_and_no_sort_passes():
    class Minimal:
        def __init__(self, data, *parents):
            self.data, self.grad, self.parents = data, 0, parents

        def __add__(self, other):
            return Minimal(self.data + other.data, self, other)

        def backward(self):  # one visit for each path: slow, but right
            self.grad += 1
            for parent in self.parents:
                parent.backward()

    report = mg.grade(Minimal)
    assert report.passed and report.right == ["+"]


def test_independent_mistakes_are_all_reported_and_consequences_are_not():
    report = mg.grade(homework(("** (n - 1)", "** n"), ("(self.data > 0)", "1")))
    assert [failure.expression for failure in report.failures] == ["y = a ** 3", "y = a.relu()"]
    assert "/" in report.postponed


def test_the_printed_report():
    text = str(mg.grade(homework(("other.grad += total", "other.grad = total"))))
    lines = [line.split() for line in text.splitlines()]
    assert text.startswith("Number failed.\n\ny = a + a    at a = 1.5\n")
    assert ["y.data", "3", "3"] in lines and ["a.grad", "2", "1", "<-", "wrong"] in lines

    unwrapped = ("other = other if isinstance(other, Number) else Number(other)  # add", "")
    text = str(mg.grade(homework(unwrapped)))
    assert "AttributeError" in text and "in __add__, line 11" in text and "wrap a plain" in text


def test_things_that_are_not_homework():
    with pytest.raises(TypeError, match="the class itself"):
        mg.grade(mg.Value(1.0))
    assert not mg.grade(object) and not mg.grade(float)
