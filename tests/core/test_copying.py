"""copy, deepcopy and pickle of graphs and models."""

import copy
import io
import pickle
from fractions import Fraction
from itertools import pairwise

import pytest

import micrograd_runst as mg
from micrograd_runst import Value, copying
from micrograd_runst.core.nodes import all_nodes, local_slopes
from micrograd_runst.engine import CONSTANT, operands


@pytest.fixture(params=["deepcopy", 0, pickle.HIGHEST_PROTOCOL])
def duplicate(request):
    if request.param == "deepcopy":
        return copy.deepcopy
    return lambda thing: pickle.loads(pickle.dumps(thing, request.param))


class Tagged(Value):
    __slots__ = ("tag", "unset")

    def __init__(self, data, tag):
        super().__init__(data)
        self.tag = tag


def chain(length):
    nodes = [Value(1.0)]
    for _ in range(length):
        nodes.append(nodes[-1] + nodes[0])
    return nodes


def described(root):
    return [
        (x.data, x.grad, x._op, x.label, x._rule is CONSTANT, local_slopes(x))
        for x in all_nodes(root)
    ]


def test_a_copy_is_exact_and_separate(duplicate):
    a, b = Value(0.3, label="a"), Value(Fraction(2, 3))
    own = mg.define_op("own", lambda x: 2 * x, lambda x, y: 2)
    y = mg.dot([a, a * b], [own(b), (a**3).tanh()], 1) / mg.maximum(a, b) + 2
    y.backward()
    before, first_grad = described(y), a.grad
    y2, a2 = duplicate((y, a))
    assert described(y2) == before
    assert not set(all_nodes(y)) & set(all_nodes(y2))
    y2.backward()
    assert a2.grad == pytest.approx(2 * first_grad)
    assert described(y) == before


def test_depth(duplicate):
    nodes = chain(30_000)
    y, x = duplicate((nodes[-1], nodes[0]))
    y.backward()
    assert (y.data, x.grad, nodes[0].grad) == (30_001, 30_001, 0)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_list_of_nodes_of_one_graph_takes_linear_work(duplicate, direction, monkeypatch):
    visits = []
    monkeypatch.setattr(copying, "operands", lambda x: visits.append(x) or operands(x))
    nodes = duplicate(chain(2000)[::direction])[::direction]
    assert all(operands(b) == (a, nodes[0]) for a, b in pairwise(nodes))
    assert len(visits) < 10 * len(nodes)


def test_a_pickler_that_is_still_alive_does_not_confuse_the_next():
    nodes = chain(5000)
    earlier = pickle.Pickler(io.BytesIO())
    earlier.dump(nodes[3000])
    for node in (nodes[-1], nodes[3000], nodes[10]):
        assert described(pickle.loads(pickle.dumps(node))) == described(node)


def test_subclasses_and_attributes(duplicate):
    x = Tagged(2.0, tag=["a"])
    y = x * x
    x.m, x.result, y.label = 0.5, y, "y"
    y2 = duplicate(y)
    (x2,) = y2._prev
    assert (type(x2), x2.tag, x2.m, x2.result, y2.label) == (Tagged, ["a"], 0.5, y2, "y")
    assert x2.tag is not x.tag and not hasattr(x2, "unset")


def test_an_attribute_that_points_far_ahead(duplicate):
    nodes = chain(5000)
    nodes[1].later = nodes[4000]
    assert all_nodes(duplicate(nodes[-1]))[1].later.data == 4001


def test_a_closure_becomes_its_slopes(duplicate):
    x = Value(3.0)
    y = Value(9.0, (x, x), "square")
    y._backward = lambda: setattr(x, "grad", x.grad + 2 * x.data * y.grad)
    x2, y2 = duplicate([x, y])
    (y2 * 2).backward()
    assert (x2.grad, x.grad, y2._op) == (12, 0, "square")


def test_a_model_with_its_optimiser(duplicate):
    model = mg.nn.MLP(2, [3, 1], activation="tanh", seed=0)
    before = model([1, 2]).data
    twin, optimizer = duplicate((model, mg.optim.Adam(model.parameters())))
    assert twin([1, 2]).data == before
    twin([1, 2]).backward()
    optimizer.step()
    assert twin([1, 2]).data < before == model([1, 2]).data


def test_a_shallow_copy_shares_its_operands():
    x = Value(3.0)
    y = x * x
    twin = copy.copy(y)
    twin.backward()
    assert (twin._prev, x.grad, y.grad) == ({x}, 6, 0)
