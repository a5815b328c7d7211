"""The grader's own backward pass, over the slopes that a student's class stores."""

from hypothesis import given
from hypothesis import strategies as st

from micrograd_runst import Value
from micrograd_runst.grader.slopes import follow_paths


class Stored:
    __slots__ = ("data", "grad", "inputs", "partials")

    def __init__(self, data, inputs=(), partials=()):
        self.data, self.grad, self.inputs, self.partials = data, 0, inputs, partials

    def __add__(self, other):
        return Stored(self.data + other.data, [self, other], [1, 1])

    def __mul__(self, other):
        return Stored(self.data * other.data, [self, other], [other.data, self.data])


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9), st.integers(0, 9)), max_size=5))
def test_it_agrees_with_the_engine_on_any_graph(steps):
    def gradients(cls, backward):
        nodes = [cls(1.5), cls(-0.5)]
        for is_sum, i, j in steps:
            a, b = nodes[i % len(nodes)], nodes[j % len(nodes)]
            nodes.append(a + b if is_sum else a * b)
        backward(nodes[-1])
        return [node.grad for node in nodes[:2]]

    assert gradients(Stored, follow_paths) == gradients(Value, Value.backward)
