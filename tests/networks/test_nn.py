import copy
import math
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import micrograd_runst as mg
from micrograd_runst import Value, init, nn
from micrograd_runst.nn import MLP, Layer, Module, Neuron

ACTIVATIONS = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z: np.maximum(z, 0.01 * z),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "silu": lambda z: z * special.expit(z),
    "softplus": lambda z: np.logaddexp(z, 0),
    "gelu": lambda z: z * special.ndtr(z),
    "softmax": special.softmax,
    "log_softmax": special.log_softmax,
}


def numbers(values):
    return [value.data for value in values]


def test_reprs_are_micrograds():
    assert repr(Neuron(3)) == "ReLUNeuron(3)"
    assert repr(Neuron(3, False)) == "LinearNeuron(3)"
    assert repr(Layer(2, 2, nonlin=False)) == "Layer of [LinearNeuron(2), LinearNeuron(2)]"
    assert repr(MLP(2, [1, 1])) == "MLP of [Layer of [ReLUNeuron(2)], Layer of [LinearNeuron(1)]]"


def test_reprs_name_other_activations():
    assert repr(Neuron(1, activation="tanh")) == "TanhNeuron(1)"
    assert repr(Layer(1, 2, activation="softmax")).endswith("then Softmax")


def test_weights_come_from_random_in_order_with_no_draw_for_a_bias():
    random.seed(1337)
    model = MLP(2, [16, 16, 1])
    random.seed(1337)
    neurons = [neuron for layer in model.layers for neuron in layer.neurons]
    assert all(numbers(n.w) == [random.uniform(-1, 1) for _ in n.w] for n in neurons)
    assert all(n.b.data == 0 for n in neurons)
    assert len(model.parameters()) == 337


def test_a_seed_repeats_the_network_and_leaves_random_alone():
    state = random.getstate()
    first, again, other = (
        numbers(MLP(2, [3, 2], seed=s).parameters()) for s in (0, np.int64(0), 1)
    )
    assert first == again != other
    assert len(set(first) - {0.0}) == 12  # no neuron or layer restarts the stream
    assert random.getstate() == state


def test_nonlin_can_be_switched():
    neuron = Neuron(1, init=lambda *_: -1.0)
    assert neuron.nonlin and neuron([2]).data == 0
    neuron.nonlin = False
    assert neuron([2]).data == -2


@given(st.sampled_from(list(ACTIVATIONS)), st.sampled_from(list(ACTIVATIONS)), st.integers(0, 99))
def test_an_mlp_is_matrices_and_activations(hidden, output, seed):
    widths = [4, 2 if "softmax" in hidden else 1, 5, 2]
    model = MLP(
        3, widths, activation=hidden, output_activation=output, bias_init="normal", seed=seed
    )
    expected = x = np.random.default_rng(seed).normal(size=3)
    for layer, name in zip(model.layers, [hidden] * 3 + [output]):
        expected = ACTIVATIONS[name](layer.weights @ expected + layer.biases)
    np.testing.assert_allclose(numbers(model(x)), expected, rtol=1e-12, atol=1e-14)


def test_every_activation_is_tested():
    assert set(nn.ACTIVATIONS) == set(ACTIVATIONS)


def test_activations_may_be_functions():
    model = MLP(1, [1, 2], activation=lambda v: v * v, output_activation=mg.softmax, seed=0)
    hidden = (model.layers[0].weights @ [3.0]) ** 2
    assert numbers(model(3.0)) == pytest.approx(special.softmax(model.layers[1].weights @ hidden))


@pytest.mark.parametrize("form", [list, tuple, np.array, iter, lambda x: map(Value, x)])
def test_inputs_in_any_form(form):
    model = MLP(2, (3, 1, 1), activation="tanh", seed=0)
    assert model(form([1.0, 2.0])).data == model([Value(1), Value(2)]).data != 0


def test_a_layer_as_a_matrix():
    layer = Layer(2, 3, nonlin=False)
    before = layer.parameters()
    layer.weights = [[4, 3], [5, 10], [6, 5]]
    assert numbers(layer([3, 7])) == [33, 85, 53]
    layer.biases = np.array([1, 2, 3])
    assert numbers(layer([3, 7])) == [34, 87, 56]
    assert layer.weights.tolist() == [[4, 3], [5, 10], [6, 5]]
    assert layer.parameters() == before  # the same Values, so an optimiser still holds them
    with pytest.raises(ValueError, match=r"\(3, 2\), not \(2, 3\)"):
        layer.weights = layer.weights.T
    with pytest.raises(ValueError, match="read-only"):
        layer.weights[0, 0] = 1


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: Neuron(2)([1, 2, 3]), ValueError, "takes 2 .* got 3"),
        (lambda: MLP(2, [1], activation="tahn"), ValueError, "'tahn'.*relu, leaky_relu, tanh"),
        (lambda: MLP(2, [1], output_activation="x"), ValueError, "Unknown activation"),
        (lambda: MLP(2, [1], bias_init="he"), ValueError, "'he'.*he_uniform"),
        (lambda: MLP(2, []), ValueError, "at least one layer"),
        (lambda: MLP(2, [3, 0]), ValueError, "neurons.*not 0"),
        (lambda: MLP(2.5, [1]), ValueError, "inputs.*not 2.5"),
        (lambda: Neuron(2, activation="softmax"), ValueError, "give it to a Layer"),
        (lambda: MLP(1, [1], output_activation="softmax"), ValueError, "sigmoid"),
        (lambda: MLP(1, [1, 2], activation=mg.log_softmax), ValueError, "sigmoid"),
        (lambda: nn.Sequential(Layer(1, 1), "softmax")([1]), ValueError, "sigmoid"),
        (lambda: nn.Sequential([Layer(1, 1)]), TypeError, "one by one"),
        (lambda: nn.Dropout(1.5), ValueError, "from 0 to 1"),
        (lambda: nn.Embedding(3, 2)(-1), IndexError, "from 0 to 2"),
        (lambda: nn.Embedding(3, 2)([0, 1.5]), IndexError, "1.5"),
        (lambda: Neuron(2, "tanh"), TypeError, "activation='tanh'"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_a_module_finds_its_parameters_in_order_and_once_each():
    a, b, c, d = map(Value, range(4))
    neuron, outer, inner = Neuron(2), Module(), Module()
    outer.scale, outer.name, outer.parts = a, "text", {"rows": [[b, a], (neuron,)], "inner": inner}
    inner.parent, inner.table, inner.data = outer, np.array([[c], [d]]), np.zeros(3)
    outer.last_output = a * b
    assert outer.parameters() == [a, b, *neuron.w, neuron.b, c, d]
    outer.last_output.backward()
    outer.zero_grad()
    assert a.grad == 0


def test_a_part_that_lists_its_own_parameters_is_believed():
    class HalfFrozen(Module):
        def __init__(self):
            self.free, self.frozen = Value(1), Value(2)

        def parameters(self):
            return [self.free]

    outer = Module()
    outer.part = HalfFrozen()
    assert outer.parameters() == [outer.part.free]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_copies_are_exact_and_separate(clone, activation):
    model = MLP(2, [3, 1], activation=activation, seed=0)
    twin = clone(model)
    output = twin([1, 2])
    output.backward()
    assert output.data == model([1, 2]).data and repr(twin) == repr(model)
    assert not any(p.grad for p in model.parameters())


def within(bound):
    return stats.uniform(-bound, 2 * bound)


@pytest.mark.parametrize(
    ("name", "distribution"),
    [
        ("uniform", within(1)),
        ("normal", stats.norm()),
        ("fan_in_uniform", within(1 / math.sqrt(40))),
        ("xavier_uniform", within(math.sqrt(6 / 240))),
        ("xavier_normal", stats.norm(0, math.sqrt(2 / 240))),
        ("he_uniform", within(math.sqrt(6 / 40))),
        ("he_normal", stats.norm(0, math.sqrt(2 / 40))),
    ],
)
def test_initialisers_have_their_standard_distributions(name, distribution):
    weights = MLP(40, [200, 1], init=name, seed=0).layers[0].weights.ravel()
    assert stats.kstest(weights, distribution.cdf).pvalue > 0.001
    assert weights.std() == pytest.approx(distribution.std(), rel=0.03)


def test_an_initialiser_gets_the_layers_own_fans():
    model = MLP(2, [3, 5], init=lambda fan_in, fan_out, rng: 10 * fan_in + fan_out)
    assert [set(layer.weights.flat) for layer in model.layers] == [{23}, {35}]
    assert not MLP(2, [3], init=init.zeros).layers[0].weights.any()


@pytest.mark.parametrize("keyword", ["activation", "output_activation"])
def test_none_is_not_taken_for_relu(keyword):
    with pytest.raises(ValueError, match="one of: linear"):
        mg.nn.MLP(2, [2, 1], **{keyword: None})


def test_a_sequence_of_layers_is_an_mlp():
    mlp = MLP(2, [3, 2], activation="tanh", output_activation="softmax", seed=0)
    rng = random.Random(0)
    first, second = (Layer(*sizes, nonlin=False, seed=rng) for sizes in [(2, 3), (3, 2)])
    model = nn.Sequential(first, mg.tanh, second, "softmax")
    assert numbers(model([1, 2])) == numbers(mlp([1, 2]))
    assert numbers(model.parameters()) == numbers(mlp.parameters())
    assert (len(model), model[2], list(model[:2])) == (4, second, [first, mg.tanh])
    assert nn.input_count(nn.Sequential(nn.Dropout(), model)) == 2


def test_an_embedding_gives_rows_that_a_layer_lays_end_to_end():
    table, layer = nn.Embedding(3, 2), Layer(4, 1, nonlin=False, init=lambda *_: 1.0)
    table.weights = [[1, 2], [3, 4], [5, 6]]
    assert numbers(table(1)) == numbers(table(Value(1.0))) == [3, 4]
    total = layer(table(np.array([2, 2])))
    total.backward()
    assert total.data == 22 and [p.grad for p in table.parameters()] == [0, 0, 0, 0, 2, 2]


def test_dropout_keeps_the_mean_and_rests_after_eval():
    random.seed(0)
    dropout, x = nn.Dropout(0.25), [Value(3.0) for _ in range(2000)]
    model = nn.Sequential(nn.Sequential(dropout))
    out = model(x)
    mg.sum(out).backward()
    assert {(y.data, each.grad) for y, each in zip(out, x)} == {(0, 0), (4, 4 / 3)}
    assert np.mean(numbers(out)) == pytest.approx(3, abs=0.1)
    assert model.eval() is model and not dropout.training and model(x) == x
    assert model.train()(np.ones((2, 3))).shape == (2, 3) and dropout.training
    assert nn.Dropout(1)([1.0, 2.0]) == [0, 0]


def test_a_sequence_applies_any_of_our_operations_to_each_value():
    outputs = nn.Sequential(mg.sin, abs, Value.exp)([Value(-1.0), Value(2.0)])
    assert [y.data for y in outputs] == pytest.approx(np.exp(abs(np.sin([-1, 2]))))
