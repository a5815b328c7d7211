"""Folds are what the author of the graph would call its parts."""

import math
import random
import re

import pytest
from graphs import attention, convolution, lstm, tangles
from hypothesis import given

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.engine import operands
from micrograd_runst.nn import MLP, Layer
from micrograd_runst.viz.folds import chains
from micrograd_runst.viz.folds.fold import Fold
from micrograd_runst.viz.graph import Graph


def folds(root, **names):
    """The outer folds, by title."""
    return {x.title: x for x in Graph(root, names).whole(0).members if isinstance(x, Fold)}


def matrix(rows, columns):
    rng = random.Random(rows * columns)
    return [[Value(rng.gauss(0, 0.5)) for _ in range(columns)] for _ in range(rows)]


def as_dot(row, x):
    return mg.dot(row, x)


def as_products(row, x):
    return sum(w * xi for w, xi in zip(row, x))


def own_softmax(scores):
    top = max(score.data for score in scores)
    weights = [(score - top).exp() for score in scores]
    total = sum(weights)
    return [weight / total for weight in weights]


def test_a_batch_goes_through_each_layer_together():
    model = MLP(3, [4, 4, 1], activation="tanh", seed=1)
    ypred = [model([k, 1.0, -1.0]) for k in range(4)]
    loss = sum((p - k) ** 2 for k, p in enumerate(ypred))
    found = folds(loss, model=model, ypred=ypred, loss=loss)
    assert [*found] == ["inputs", "layer 0", "layer 1", "layer 2", "(ypred − const)**2", "loss"]
    assert "× 4 samples, same weights" in found["layer 1"].notes
    assert ypred[2] in operands(found["(ypred − const)**2"].members[2].nodes[1])
    source = mg.draw_dot(loss, open="sample 2").source
    assert "const)**2, sample 2" in source
    assert all(f">{x.data:.4g}<" in source for x in ypred)  # a fold shows its outputs


def test_neurons_on_plain_numbers_are_one_layer():
    neurons = [mg.dot(w, [0.5, -1.0], Value(0.0)).tanh() for w in matrix(16, 2)]
    ((title, layer),) = folds(mg.sum(neurons)).items()
    assert (title, layer.notes) == ("layer 0", ["16 neurons, tanh"])


@pytest.mark.parametrize("steps", [6, 20])
@pytest.mark.parametrize("last_outputs", [1, 3])
def test_a_layer_that_feeds_itself_folds_by_time_step(steps, last_outputs):
    cell, states = Layer(4, 3, activation="tanh", seed=1), [[0.0] * 3]
    for t in range(steps):
        states.append(cell([math.sin(t), *states[-1]]))
    found = folds(mg.sum(states[-1][:last_outputs]), cell=cell)
    middle = f"time steps 1 to {steps - 2}"
    assert [*found] == ["weights of cell", "time step 0", middle, f"time step {steps - 1}"]
    assert f"shared: used {steps} times" in found["weights of cell"].notes
    (step,) = (x for x in found[middle].members if x.title == "time step 3")
    assert set(states[4]) <= set(step.nodes) and set(states[3]).isdisjoint(step.nodes)


@pytest.mark.parametrize("linear", [as_dot, as_products])
def test_a_recurrence_with_a_loss_at_each_step(linear):
    inner, outer, readout = matrix(4, 4), matrix(4, 2), matrix(3, 4)
    h, loss = [Value(0.0) for _ in range(4)], 0
    for t in range(20):
        h = [(linear(u, h) + linear(w, [t, 1.0])).tanh() for u, w in zip(inner, outer)]
        loss += mg.losses.cross_entropy([linear(row, h) for row in readout], t % 3)
    found = folds(loss, inner=inner, outer=outer, readout=readout)
    assert {"shared weights", "time step 0", "time steps 1 to 18", "time step 19"} <= set(found)
    assert len(found) <= 6 and "readout, cross_entropy" in " ".join(found["time step 0"].notes)


def test_a_long_simulation_keeps_the_count_of_its_steps():
    stiffness, position, speed = Value(2.0), Value(1.0), Value(0.0)
    for _ in range(1000):
        speed -= 0.01 * stiffness * position
        position += 0.01 * speed
    assert [*folds(position**2)][-2:] == ["time steps 1 to 998", "time step 999"]
    assert ">time step 500<" in mg.draw_dot(position, open="time step 500").source


@pytest.mark.parametrize("linear", [as_dot, as_products])
def test_a_table_of_data_is_not_taken_for_weights(linear):
    (w,), xs = matrix(1, 3), matrix(8, 3)
    graph = Graph(mg.sum(linear(w, x).sigmoid() for x in xs), {"w": w, "xs": xs})
    assert graph.parameters <= set(w)


def test_layers_with_weights_of_their_own_are_not_time_steps():
    model = MLP(2, [2] * 8, seed=0)
    assert [*folds(model([1.0, 2.0]), model=model)][1:] == [f"layer {i}" for i in range(8)]


@pytest.mark.parametrize(("linear", "softmax"), [(as_dot, mg.softmax), (as_products, own_softmax)])
def test_attention_folds_by_the_names_of_its_matrices(linear, softmax):
    model = mg.nn.Module()
    model.embeddings, model.query, model.key, model.value = (matrix(4, 4) for _ in range(4))
    keys, values, mixed = [], [], []
    for row in model.embeddings:
        x = [entry.tanh() for entry in row]
        q, k, v = ([linear(w, x) for w in m] for m in (model.query, model.key, model.value))
        keys.append(k), values.append(v)
        shares = softmax([linear(q, key) / 2 for key in keys])
        mixed += [linear(shares, column) for column in zip(*values)]
    assert [*folds(mixed, model=model)] == [
        "model.embeddings", "tanh(embeddings)", "model.query", "model.key", "dot(query, key) ÷ 2",
        "softmax", "model.value", "dot(softmax, value)",
    ]  # fmt: skip


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_fold_tells_of_the_nan_and_infinity_inside():
    xs = [Value(float(k)) for k in range(-1, 40)]
    y = mg.sum(x.log().tanh() for x in xs)
    y.backward()
    told = re.findall(r"(?:NaN|inf) in the data of \d+", mg.draw_dot(y).source)
    assert told == ["NaN in the data of 2", "inf in the data of 1"]


@given(tangles(60, layers=True))
def test_every_title_opens_a_fold(tangle):
    _, root = tangle
    for title in list(folds(root))[-3:]:
        assert mg.draw_dot(root, max_nodes=0, open=title, names={}).source


@given(tangles(60, layers=True))
def test_folds_hold_each_node_once_and_in_order(tangle):
    leaves, root = tangle
    model = mg.nn.Module()
    model.weights = leaves
    graph = Graph(root, {"model": model})
    nodes = graph.whole(0).nodes
    assert len(nodes) == len(set(nodes)) == len(graph.nodes)
    place = {node: i for i, node in enumerate(nodes)}
    assert all(place[x] < place[node] for node in nodes for x in operands(node) if operands(x))


def folds_of(variables):
    return folds(variables["y"], **variables)


def test_the_inputs_of_an_lstm_are_not_among_its_weights():
    variables = lstm()
    found = folds_of(variables)
    gates = [variables[name] for name in ("forget", "admit", "show", "propose")]
    assert set(found["shared weights"].nodes) == {p for gate in gates for p in gate.parameters()}
    assert found["xs"].role == "input"


@pytest.mark.parametrize("as_pixel", [float, Value])
@pytest.mark.parametrize(("pool", "used"), [(max, 4), (mg.sum, 16)])
def test_the_positions_of_a_convolution_are_not_samples(as_pixel, pool, used):
    notes = folds_of(convolution(as_pixel, pool))["kernel"].notes
    assert f"× {used} positions, same weights" in notes
    assert ("only 4 of the 16 in features are used" in notes) == (pool is max)


def test_tokens_that_attend_to_each_other_are_not_samples():
    assert "× 4 positions, same weights" in folds_of(attention())["model.key"].notes


def test_data_that_comes_first_in_a_dot_is_not_taken_for_weights():
    x, w = matrix(2, 5)
    assert Graph(mg.dot(x, w, 1.0), {"x": x, "w": w}).parameters.isdisjoint(x)


def test_a_fold_is_opened_only_by_what_the_picture_calls_it():
    with pytest.raises(ValueError, match="No fold is called 'run 0'"):
        mg.draw_dot(attention()["y"], open="run 0")


@pytest.mark.parametrize(
    "step",
    [
        lambda y, x: y.tanh(),
        lambda y, x: (y * x + 0.1).tanh(),
        lambda y, x: x.sin() * y.cos(),
        lambda y, x: 0.9 * x + 0.1 * y,
        lambda y, x: y - 0.01 * y * x,
    ],
)
def test_a_very_long_loop_is_cut_where_its_steps_end(step, monkeypatch):
    monkeypatch.setattr(chains, "FEWEST_STEPS", 100)
    monkeypatch.setattr(chains, "TAIL", 100)
    x, states = Value(0.5), [Value(1.0)]
    for _ in range(300):
        states.append(step(states[-1], x))
    graph = Graph(states[-1].exp(), {"x": x})
    whole = graph.whole(0)
    first, middle, last = (x for x in whole.members if "time step" in getattr(x, "title", ""))
    assert graph.outline is graph._chain and middle.title == "time steps 1 to 298"
    assert [fold.nodes[-1] for fold in (first, *middle.members, last)] == states[1:]
    assert sorted(map(id, whole.nodes)) == sorted(map(id, graph.nodes))
    assert ">time step 150<" in mg.draw_dot(graph.root, open="time step 150").source


def test_a_very_long_sum_over_samples_is_no_loop(monkeypatch):
    monkeypatch.setattr(chains, "FEWEST_STEPS", 100)
    w = Value(0.5)
    assert not any("time" in x for x in folds(sum((w * k).tanh() ** 2 for k in range(1000))))


def test_a_target_is_no_part_of_the_last_neuron():
    w = matrix(1, 3)
    loss = sum((as_products(w[0], [k, 1.0, 2.0]) + -5) ** 2 for k in range(4))
    assert "(w + (-5))**2" in " ".join(folds(loss, w=w)).replace("w[0]", "w")
