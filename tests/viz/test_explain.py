import math

import pytest
from graphs import log_network_loss, tangles
from hypothesis import given

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.core.nodes import local_slopes
from micrograd_runst.engine import operands
from micrograd_runst.nn import MLP


def every_product(node, wrt):
    if node is wrt:
        return [1]
    pairs = zip(operands(node), local_slopes(node))
    return [slope * product for x, slope in pairs for product in every_product(x, wrt)]


def test_why_is_this_gradient_4():
    a, b = Value(2.0), Value(3.0)
    y = a * b + a
    assert str(mg.explain(y, a)).splitlines() == [
        "d(y)/d(a) = 4",
        "",
        "It is a sum over 2 paths from a to y. A path adds the product of its local slopes:",
        "",
        "  3 = 3 × 1",
        "      along a → [a × b] → y",
        "  1 = 1",
        "      along a → y",
    ]


@given(tangles(9))
def test_it_lists_the_largest_of_all_paths_and_adds_up_the_rest(tangle):
    (*_, wrt), root = tangle
    products = sorted(every_product(root, wrt), key=abs, reverse=True)
    found = mg.explain(root, wrt, paths=4)
    root.backward()
    assert found.gradient == wrt.grad
    assert found.path_count == len(products)
    assert [abs(p.product) for p in found.paths] == pytest.approx([abs(p) for p in products[:4]])
    assert sum(p.product for p in found.paths) + found.rest == pytest.approx(sum(products))


@pytest.mark.parametrize(("depth", "words"), [(200, "about 1.61e+60"), (2000, "more than 1e308")])
def test_exponentially_many_paths(depth, words):
    x = y = Value(1.0)
    for _ in range(depth):
        y = y * 0.5 + y * 0.5
    found = mg.explain(y, x)
    assert found.gradient == 1 and found.rest == pytest.approx(1) and len(found.paths) == 5
    assert f"1 from the rest: {words} paths" in str(found)
    assert len(str(found)) < 2000


def test_paths_through_a_network_name_its_neurons():
    model, loss = log_network_loss()
    found = mg.explain(loss, model.layers[0].neurons[3].w[0])
    assert f"{found.path_count}" == "500"
    assert "d(loss)/d(model.layers[0].neurons[3].w[0])" in str(found)
    assert "[weighted sum in layer 0, neuron 3, sample 9] → [tanh]" in str(found)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda x: (-x).relu() * 3, "Dead ReLU: [ReLU(−x)] got -2"),
        (lambda x: x * Value(-1.0).relu(), "Dead ReLU: in y, x is multiplied by"),
        (lambda x: (x * 4).tanh(), "Saturated tanh: y got 8"),
        (lambda x: (x * 500).tanh(), "Saturated tanh: y got 1000"),
        (lambda x: (x * -10).sigmoid(), "Saturated sigmoid"),
        (lambda x: x.detach() * 3, "Detached"),
        (lambda x: (x * 5).detach() * 3, "It may be detached"),
        (lambda x: Value(x.data) * 3, "Not connected"),
        (lambda x: mg.maximum(x, 5.0), "branch not taken"),
        (
            lambda x: x * 3 - x * 3,
            "cancel: the positive paths add up to 3 and the negative ones to -3",
        ),
        (lambda x: x.sin() ** 2 + x.cos() ** 2, "Contributions cancel"),
        (lambda x: x * 0, "Multiplied by zero"),
        (lambda x: (x - 2) ** 2, "Flat point"),
        (lambda x: Value(1.0, (x,), "mine"), "No backward rule"),
        (lambda x: math.prod([0.1] * 400, start=x), "Vanishing: even the strongest path has 400"),
        (lambda x: (x - 3).sqrt() * 2 + 1, "first NaN is in [sqrt(x − 3)]: sqrt(-1) gives nan"),
        (lambda x: (x - 3).log() + 1, "log(-1) gives nan"),
        (lambda x: (x * 500).exp() * 0, "first inf is in [exp(x × 500)]: exp(1000) gives inf"),
        (lambda x: 1 / (x - 2), "1 ÷ 0 gives inf"),
        (lambda x: (x - 2).sqrt(), "sqrt(0) is 0, but its slope for [x − 2] is inf"),
        (lambda x: x * Value(math.nan, label="gap"), "first NaN is in gap"),
        (lambda x: math.prod([5.0] * 10, start=x), "Exploding: the strongest path multiplies 10"),
        (lambda x: (x * 8).exp(), "Steep: in y, exp(16) has slope 8886111"),
        (lambda x: mg.sum([x] * 5000), "Many paths"),
        (lambda x: (x - 2) * 1e200 * 1e200, "overflows"),
    ],
)
def test_the_cause_is_named(build, cause):
    x = Value(2.0)
    y = build(x)
    assert cause in str(mg.explain(y, x))


def test_a_healthy_gradient_needs_no_cause():
    x = Value(0.5)
    assert mg.explain(x.tanh() * 3 + (-x).relu(), x).causes == []
    assert mg.explain(x, x).gradient == 1


def test_a_dead_layer_is_reported_once():
    model = MLP(1, [4, 1], init=lambda *_: 1.0)
    x = Value(-1.0)
    (cause,) = mg.explain(model([x]), x).causes
    assert cause.startswith("Dead ReLU") and "3 more places" in cause


def test_it_points_out_a_gradient_that_has_piled_up():
    x = Value(3.0)
    y = x * x
    y.backward()
    assert "now holds" not in str(mg.explain(y, x))
    y.backward()
    assert "x.grad now holds 12" in str(mg.explain(y, x))


def test_mistakes_are_named():
    x = Value(1.0)
    with pytest.raises(TypeError, match="`wrt` must be one Value"):
        mg.explain(x, x.data)
    with pytest.raises(ValueError, match="paths must be from 1"):
        mg.explain(x, x, paths=0)


def test_a_slope_too_large_to_square():
    x = Value(1.0)
    assert mg.explain(x * 1e200, x).causes[0].startswith("Steep")


def test_the_dead_relu_that_blocks_every_path_is_the_one_named():
    network = mg.nn.MLP(3, [4, 4, 1], seed=4)
    loss = (network([2.0, 3.0, -1.0]) - 1) ** 2
    cause = str(mg.explain(loss, network.layers[0].neurons[0].w[0])).split("\n\n")[1]
    assert "layer 0, neuron 0" in cause and "Likewise" not in cause
