"""Pictures of graphs that were built from somebody else's class."""

import re

import numpy as np
import pytest
from own_values import (
    AddOverwrites,
    Closures,
    ForgetsUpstream,
    Overwrites,
    Slopes,
    WrongTanh,
    network_loss,
    ordered,
)

import micrograd_runst as mg
from micrograd_runst.viz.graph import Graph


def example(kind):
    a, b = kind(0.5), kind(-0.3)
    product = a * b
    h = (product + a).tanh()
    square = h * h
    y = (b - square) ** 3 * 2
    return locals()


def wrong_edges(variables):
    graph = Graph(variables["y"], variables)
    return {(graph.name(node), graph.name(operand)) for node, operand in graph.faults}


@pytest.mark.parametrize("kind", [Closures, Slopes])
def test_a_right_class_is_explained_like_ours_and_has_no_marks(kind):
    theirs, ours = example(kind), example(mg.Value)
    theirs["y"].backward()
    found = mg.explain(theirs["y"], theirs["a"], names=theirs)
    assert found.gradient == pytest.approx(theirs["a"].grad)
    assert found.path_count == mg.explain(ours["y"], ours["a"]).path_count == 4
    assert str(found).startswith("d(y)/d(a)")
    source = mg.draw_dot(theirs["y"], names=theirs).source
    assert "<b>tanh</b>" in source and "<b>**3</b>" in source and "<b>product</b>" in source
    assert "wrong" not in source and "should" not in source


@pytest.mark.parametrize("kind", [Closures, Overwrites, Slopes])
@pytest.mark.parametrize("after_backward", [False, True])
def test_their_graph_is_left_as_it_was(kind, after_backward):
    variables = example(kind)
    y = variables["y"]
    if after_backward:
        y.backward()
    nodes, pairs = mg.trace(y)
    assert (variables["a"], variables["product"]) in pairs and {type(x) for x in nodes} == {kind}
    before = [repr((x.data, x.grad, getattr(x, "__dict__", None))) for x in nodes]
    mg.draw_dot(y), mg.explore(y), mg.explain(y, variables["a"])
    assert [repr((x.data, x.grad, getattr(x, "__dict__", None))) for x in nodes] == before


def test_one_mistake_marks_only_its_own_edges():
    assert wrong_edges(example(WrongTanh)) == {("h", "")}
    assert wrong_edges(example(Overwrites)) == {("square", "h"), ("product", "a"), ("product", "b")}
    assert ("y", "") not in wrong_edges(example(ForgetsUpstream))  # where the upstream is 1
    assert ("product", "a") in wrong_edges(example(ForgetsUpstream))


def test_a_wrong_edge_is_told_in_the_picture_and_the_explanation():
    a, b = Overwrites(2.0), Overwrites(3.0)
    y = a * b + a
    y.backward()
    source = mg.draw_dot(y).source
    assert re.findall(r"<b>(wrong[^<]*|should[^<]*)", source) == [
        "wrong: overwrites 1 with 3",
        "should add 3",
    ]
    assert "should be" in source
    assert "to a, your backward pass overwrites 1 with 3, but should add 3" in str(mg.explain(y, a))


def test_right_steps_in_a_wrong_order_are_marked_where_it_first_shows():
    class Unreversed(Closures):
        def backward(self):
            self.grad = 1.0
            for node in ordered(self, "_prev", {}):
                node._backward()

    variables = example(Unreversed)
    y = variables["y"]
    y.backward()
    assert len(wrong_edges(variables)) == 1
    assert "ends at 0, but should end at" in str(mg.explain(y, variables["a"]))


def test_a_part_of_a_right_graph_is_not_blamed_for_its_gradients():
    variables = example(Closures)
    variables["y"].backward()
    assert "should" not in mg.draw_dot(variables["h"]).source
    variables["a"].data -= 0.1  # as after a step of training
    assert "should" not in mg.draw_dot(variables["y"]).source


@pytest.mark.parametrize("kind", [Closures, Slopes])
def test_a_right_class_is_not_blamed_for_what_an_earlier_pass_left(kind):
    a = kind(0.5)
    (a * 3).backward()
    y = a * a
    y.backward()
    assert "should" not in mg.draw_dot(y).source
    assert "now holds 4: each backward() adds to it" in str(mg.explain(y, a))
    assert (a.grad, y.grad) == (4, 1)


@pytest.mark.parametrize(("slope", "is_wrong"), [(4, False), (2, True)])
def test_a_power_whose_name_lacks_its_exponent(slope, is_wrong):
    a, exponent = Closures(2.0), 2
    y = Closures(4.0, [a], "**")
    y._backward = lambda: a.give(slope * exponent / 2, y.grad)
    assert mg.explain(y, a).gradient == 4
    assert ("wrong" in mg.draw_dot(y).source) == is_wrong


def test_arrays_as_data_are_named():
    a = Closures(np.ones(2))
    a.grad = np.ones(2)
    with pytest.raises(TypeError, match="must be a plain number"):
        mg.draw_dot(a)


def test_a_step_that_is_missing_or_raises():
    a = Closures(2.0)
    y = a.tanh()
    y._backward = lambda: None
    assert "wrong: adds 0" in mg.draw_dot(y).source
    y._backward = lambda: a.missing
    assert "wrong: raises AttributeError" in mg.draw_dot(y).source


def test_an_op_that_we_do_not_know_keeps_its_own_slope():
    a = Closures(2.0)
    found = mg.explain(a.cube(), a)
    assert (found.gradient, found.causes) == (12, [])


def test_their_network_folds_by_layer():
    class Network:
        def __init__(self):
            self.first, self.second = ([[] for _ in range(6)] for _ in range(2))
            for row in self.parameters():
                row += [Slopes(k / 9) for k in range(6)]

        def parameters(self):
            return self.first + self.second

    net, x = Network(), [1.0] * 6
    for matrix in (net.first, net.second):
        x = [sum(w * xi for w, xi in zip(row, x)).tanh() for row in matrix]
    source = mg.draw_dot(x).source
    assert "<b>net.first</b>" in source and source.count("6 neurons, tanh") == 2


def test_what_cannot_be_followed_is_named():
    a = Closures(1.0)
    y = a + 1
    with pytest.raises(TypeError, match="`_prev` or `_children`"):
        mg.draw_dot(type("Bare", (), {"data": 1, "grad": 0})())
    assert "Not connected" in str(mg.explain(y, Closures(1.0)))
    a._prev = {y}
    with pytest.raises(ValueError, match="made from itself"):
        mg.draw_dot(y)


def test_a_list_of_outputs():
    a = mg.Value(3.0)
    outputs = [a * a, a.exp()]
    assert mg.trace(outputs) == ({a, *outputs}, {(a, output) for output in outputs})
    source = mg.draw_dot(outputs).source
    assert "outputs[0]" in source and "outputs[1]" in source and "sum" not in source
    assert mg.explain(outputs, a).gradient == 6 + a.exp().data


@pytest.mark.parametrize("sum_is_first", [True, False])
def test_an_overwrite_is_marked_just_when_their_own_order_made_it_happen(sum_is_first):
    outcomes, kept = set(), []
    for _ in range(60):  # the order of a set of nodes changes with their addresses
        a, b = AddOverwrites(2.0), AddOverwrites(3.0)
        total, product = a + b, a * b
        y = total * product if sum_is_first else product * total
        y.backward()
        is_right = (a.grad, b.grad) == (21, 16)
        marked = wrong_edges({"a": a, "b": b, "total": total, "product": product, "y": y})
        assert marked == (set() if is_right else {("total", "a"), ("total", "b")})
        outcomes.add(is_right), kept.append(y)
    assert outcomes == {True, False}


def test_two_arrows_into_one_node_are_told_together():
    p, q = Overwrites(2.0), Overwrites(3.0)
    (cause,) = mg.explain((p + p) * q, p).causes
    assert "leaves 3, but should add 3 + 3" in cause and "one overwrote the other" in cause


@pytest.mark.parametrize(
    ("kind", "why"),
    [
        (WrongTanh, "Your tanh acts as if its slope were 0.5379 here, and it is 0.7864."),
        (ForgetsUpstream, "Your tanh adds its slope alone"),
    ],
)
def test_the_mistake_itself_is_named(kind, why):
    a = kind(0.5)
    assert why in str(mg.explain(a.tanh() * 3, a))


def test_their_neurons_and_samples_are_counted_as_they_wrote_them():
    variables = network_loss(WrongTanh)
    source = mg.draw_dot(variables["y"], names=variables).source
    assert re.findall(r">(\d+) neurons?, tanh", source) == ["4", "4", "1"]
    assert source.count("× 4 samples, same weights") == 3
    assert re.findall(r"(\d+) wrong edges", source) == ["16", "16", "4"]
