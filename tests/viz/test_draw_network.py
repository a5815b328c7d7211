import re

import numpy as np
import pytest
from graphs import box, log_network_loss, shown
from own_values import Closures

import micrograd_runst as mg
from micrograd_runst.nn import MLP, Dropout, Embedding, Layer, Neuron, Sequential


def circles(picture):
    """Each circle's activation and gradient."""
    found = [words for words in shown(picture) if re.match(r"x\[|\d+, b=", words[0])]
    return [(float(data.split(",")[0]), float(grad.strip("▲▼ "))) for _, data, grad in found]


def test_activations_and_gradients_agree_with_numpy_and_nothing_changes():
    model, x = MLP(3, [5, 1], bias_init="uniform", seed=3), np.array([0.5, -1.0, 2.0])
    (w, v), (b, c) = zip(*((layer.weights, layer.biases) for layer in model.layers))
    hidden = np.maximum(w @ x + b, 0)
    with mg.no_grad():
        picture = mg.draw_network(model, x)
    data, grads = zip(*circles(picture))
    assert data == pytest.approx([*x, *hidden, *(v @ hidden + c)], rel=0.01)
    assert grads == pytest.approx([*((v[0] * (hidden > 0)) @ w), *v[0], 1], rel=0.05)
    dead = int((hidden == 0).sum())
    assert picture.source.count("0, dead") == dead > 0 and f"{dead} dead at" in picture.source
    assert not any(p.grad for p in model.parameters())


def test_a_sequential_shows_its_other_parts_in_the_headings_and_drops_nothing():
    first, last = (
        Layer(4, 3, activation="linear", seed=0),
        Layer(3, 2, activation="softmax", seed=0),
    )
    model = Sequential(Embedding(5, 2, seed=0), first, "tanh", Dropout(0.9), last)
    picture = mg.draw_network(model, [1, 3])
    assert box(picture, "4 numbers, Embedding(5, 2)") and box(
        picture, "3 neurons, tanh, Dropout(0.9)"
    )
    expected = [y.data for y in model.eval()([1, 3])]
    assert [data for data, _ in circles(picture)[-2:]] == pytest.approx(expected, rel=0.01)


def test_a_students_own_neuron():
    class Mine:
        w, b = (Closures(0.5), Closures(-1.0)), Closures(0.25)

        def __call__(self, x):
            return sum((w * xi for w, xi in zip(self.w, x)), self.b)

    assert circles(mg.draw_network(Mine(), [2, 1])) == [(2, 0.5), (1, -1), (0.25, 1)]


def test_the_weights_of_a_layer_do_not_form_one_column():
    source = mg.draw_network(MLP(3, [4, 4, 1], seed=1)).source
    places = re.findall(r'\tw1_.*pos="([\d.]+),', source)
    assert len(places) == 16 and len(set(places)) > 6


def test_an_input_that_cannot_be_shown_is_refused():
    class Scaled(MLP):
        def __call__(self, x):
            return super().__call__([xi * 10 for xi in x])

    with pytest.raises(ValueError, match="one input of 2 numbers, not 4"):
        mg.draw_network(MLP(2, [2, 1]), [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="does more than pass x through its layers"):
        mg.draw_network(Scaled(1, [1], seed=0), [1.0])
    with pytest.raises(TypeError, match="format='png'"):
        mg.draw_network(Neuron(1), "png")


def test_the_network_view_shows_each_weight_and_its_sign():
    model = MLP(2, [2, 1], activation="tanh")
    model.layers[0].weights, model.layers[1].weights = [[0.5, -2], [1.5, 0.25]], [[-1, 3]]
    picture = mg.draw_network(model)
    assert {"0.5", "-2", "1.5", "0.25", "-1", "3"} <= {words[0] for words in shown(picture)}
    dashed = re.findall(r"(\w+ -> \w+) \[.*dashed", picture.source)
    assert sorted(dashed) == ["n0_1 -> n1_0", "n1_0 -> n2_0"]
    assert len(shown(mg.draw_network(Neuron(3)), "edge")) == 3


def test_the_network_view_says_what_it_leaves_out():
    network = log_network_loss()
    picture = mg.draw_network(network[0])
    assert box(picture, "94 more") and box(picture, "100 neurons, tanh") and box(picture, "99")
    with pytest.raises(ValueError, match="5,150 lines"):
        mg.draw_network(network[0], max_neurons=100)
    with pytest.raises(TypeError, match="use draw_dot"):
        mg.draw_network(network[1])
