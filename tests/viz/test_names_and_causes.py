"""`explain`, the explorer and the pictures call things the same, and give the same reasons."""

import math
import random
import re

import pytest
from graphs import fading, shown, tangles
from hypothesis import given, settings
from own_values import Closures, WrongTanh

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.engine import operands
from micrograd_runst.viz.graph import Graph
from micrograd_runst.viz.survey.causes import cause_at, cause_index, causes_among

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def names_in(root, **variables):
    graph = Graph(root, variables)
    return [graph.naming.of(node) for node in graph.nodes]


def test_a_softmax_is_called_one():
    z = [Value(2.0), Value(1.0), Value(-1.0)]
    found = names_in(-mg.softmax(z)[1].log(), z=z)
    assert {"max", "z[1] − max", "exp(z[1] − max)", "sum of the exps"} < set(found)
    assert found[-3:] == ["softmax(z)[1]", "log(softmax(z)[1])", "−log(softmax(z)[1])"]


def test_a_softmax_that_was_written_out_is_called_one_too():
    cat, dog = Value(2.0), Value(1.0)
    exps = [cat.exp(), dog.exp()]
    assert names_in(exps[1] * sum(exps) ** -1, cat=cat, dog=dog)[-1] == "softmax of dog"


def test_what_only_looks_like_a_softmax_is_not_called_one():
    a, b = Value(2.0), Value(1.0)
    top, low = (a - 5).exp(), (b - 5).exp()
    assert not any("softmax" in x for x in names_in(top / (top + low + 1), a=a, b=b))
    assert not any("max" in x.split() for x in names_in(top / (top + low), a=a, b=b))


def test_formulas_stay_whole():
    ws = [Value(k / 10) for k in range(20)]
    x, w, b = [Value(0.1) for _ in ws], ws, Value(0.0)
    assert names_in(mg.dot(x, w, b).tanh(), x=x, w=w, b=b)[-1] == "tanh(dot(x, w) + b)"
    total = sum((w * (k + 0.5) for k, w in enumerate(ws)), b)
    assert Graph(total, {"ws": ws}).outline.whole.members[-1].title == "sum(ws, input)"


def test_a_loops_variable_names_its_earlier_values():
    speed, position = Value(0.0), Value(1.0)
    for _ in range(30):
        speed = speed - position.sin()
        position = position + speed.tanh()
    assert "speed in time step 7" in names_in(position, speed=speed, position=position)


@settings(max_examples=30)
@given(tangles(40, layers=True))
def test_every_node_has_a_name_that_is_well_formed(tangle):
    for name in names_in(tangle[1]):
        assert name and name.count("(") == name.count(")")
        assert not re.search(r"^[+×÷] |^v\d|[+×÷−] [,)]| in .*[a-z]\(", name)


def small(build, kind=Value):
    x = kind(2.0)
    return {"x": x, "y": build(x)}


@pytest.mark.parametrize(
    ("example", "begins"),
    [
        (lambda: small(lambda x: (x - 3).log() * 2), "The first NaN is in [log(x − 3)]"),
        (lambda: small(lambda x: (x * 500).exp() + 1), "The first inf is in [exp(x × 500)]"),
        (lambda: small(lambda x: (x - 2).sqrt() + 1), "The first inf is a slope"),
        (lambda: small(lambda x: x * Value(math.nan, label="gap")), "The first NaN is in gap"),
        (lambda: small(lambda x: (-x).relu() + 1), "Dead ReLU"),
        (lambda: small(lambda x: (x * 4).tanh()), "Saturated tanh"),
        (lambda: small(lambda x: x.tanh(), WrongTanh), "Wrong edge"),
        (lambda: fading(0.5), "Vanishing over time"),
        (lambda: fading(2.0), "Exploding over time"),
    ],
)
def test_all_three_give_the_same_sentence(example, begins, page, tmp_path):
    variables = example()
    x, y = variables["x"], variables["y"]
    y.backward()
    (cause,) = (x for x in mg.explain(y, x, names=variables).causes if x.startswith(begins))
    picture = mg.draw_dot(y, max_nodes=30, names=variables)
    assert cause in " ".join(shown(picture, "graph")[0])
    page.goto(mg.explore(y, names=variables).save(tmp_path / "page.html").as_uri())
    page.wait_for_selector(".box")
    page.keyboard.press("End")
    unbracketed = [
        re.sub(r"[][]", "", x) for x in (cause, *page.locator(".remark").all_inner_texts())
    ]
    assert unbracketed[1:] == unbracketed[:1]


def test_the_rate_of_fading_is_the_weight():
    variables = fading(0.5)
    assert "on average come to 0.5." in str(mg.explain(variables["y"], variables["x"]))


def test_a_deep_stack_of_sigmoids_fades_with_depth():
    model = mg.nn.MLP(2, [4] * 6 + [1], activation="sigmoid", seed=0)
    found = mg.explain(model([1.0, 2.0]), model.layers[0].neurons[0].b)
    assert re.search(r"Vanishing with depth: .* in layer 6, .* in layer 0", str(found))


def test_a_healthy_pass_and_a_mask_are_not_remarked_on():
    x = Value(0.5)
    assert causes_among(Graph(x.tanh() * x.relu() + mg.maximum(x, -math.inf), {}).nodes) == {}
    assert causes_among(Graph(Closures(0.5).tanh(), {}).nodes) == {}


def test_the_causes_are_the_same_compiled_and_plain_and_at_a_quick_look(monkeypatch):
    # Users cannot compile the code for pictures, but the playground does.
    monkeypatch.setattr("micrograd_runst.compiler.trace.boundary._OUTSIDE_THE_GRAPH", ())

    def graph(a, b):
        a, b = Value(a), Value(b)
        y = mg.sum([(a * b).relu().sqrt(), (a / b).tanh(), b.log(), a.exp().sigmoid()])
        return Graph(y, {}).nodes

    compiled = mg.jit(lambda a, b: [cause_index(x) for x in graph(a, b)], strict=True)
    rng, seen = random.Random(0), set()
    for _ in range(60):
        inputs = rng.choices([-1.0, 0.0, 0.5, 9.0, 1000.0, math.inf, math.nan], k=2)
        nodes = graph(*inputs)
        assert list(compiled(*inputs)) == [cause_index(x) for x in nodes]
        causes = causes_among(nodes)
        assert causes == {x: cause_at(x) for x in nodes if cause_at(x)}
        origins = [x for x in nodes if math.isnan(x.data)]
        origins = [x for x in origins if not any(math.isnan(y.data) for y in operands(x))]
        assert origins == [x for x, cause in causes.items() if cause.mark == "first NaN"]
        seen.update(causes.values())
    assert len(seen) == 7
