"""`fit` and `predict` on models and optimisers that users write."""

import copy
import random

import numpy as np
import pytest
from twice import assert_same

import micrograd_runst as mg
from micrograd_runst import Value, optim
from micrograd_runst.compiler.runtime import threads as rows
from micrograd_runst.nn import MLP

XS, YS = [[0.1, 0.5], [-0.3, 0.8], [0.9, -0.2], [0.4, 0.4]], [1.0, -1.0, 0.5, 0.0]


def test_fit_trains_an_embedding():
    class Embedding(mg.nn.Module):
        def __init__(self):
            self.rows = [[Value(0.0) for _ in range(9)] for _ in range(12)]

        def __call__(self, tokens):
            return mg.dot(range(9), mg.take(self.rows, tokens[0]))

    model = Embedding()
    optimizer = optim.SGD(model.parameters(), 1)
    mg.fit(model, [3, 5, 3, -1], [1, 2, 3, 8], optimizer=optimizer, epochs=1)
    expected = np.zeros(12)
    expected[[3, 5, 11]] = 2, 1, 4
    np.testing.assert_allclose(
        [[v.data for v in r] for r in model.rows], np.outer(expected, range(9))
    )
    with pytest.raises(IndexError, match="Row 1: The index 12 "):
        mg.fit(model, [0, 12], [0, 0])


def test_a_model_may_keep_its_last_output_but_not_read_it_back():
    class Remembering(MLP):
        def __call__(self, x):
            self.out = super().__call__(x)
            return self.out

    class Recurrent(MLP):
        out = 0.0

        def __call__(self, x):
            self.out = super().__call__(x) + self.out
            return self.out

    model = Remembering(2, [3, 1], seed=0)
    np.testing.assert_allclose(mg.predict(model, XS)[:, 0], [model(x).data for x in XS])
    with pytest.raises(mg.TraceError, match="changes `out`"):
        mg.fit(Recurrent(2, [1]), XS, YS, strict=True)


def test_fit_with_a_users_own_optimiser():
    class Clipped(optim.SGD):
        def step(self):
            norm = mg.sqrt(sum(p.grad**2 for p in self.params))
            for p in self.params:
                p.grad = p.grad / mg.maximum(norm, 1)
            super().step()

    compiled = MLP(2, [9, 1], seed=0)
    eager = copy.deepcopy(compiled)
    mg.fit(compiled, XS, YS, optimizer=Clipped(compiled.parameters(), 0.1, 0.5), epochs=3)
    optimizer = Clipped(eager.parameters(), 0.1, 0.5)
    for _ in range(3):
        optimizer.zero_grad()
        (sum((eager(x) - y) ** 2 for x, y in zip(XS, YS)) / 4).backward()
        optimizer.step()
    np.testing.assert_allclose(mg.predict(compiled, XS), mg.predict(eager, XS), atol=1e-12)


def test_fit_reads_a_gradient_that_is_another_weight_before_that_weight_moves():
    model = MLP(1, [1], seed=0)
    multiplier, weight = Value(2.0), model.parameters()[0]
    before = weight.data
    optimizer = optim.SGD([weight, multiplier], 0.1)
    mg.fit(model, [1], [0], optimizer=optimizer, penalty=lambda p: multiplier * p[0], epochs=1)
    assert multiplier.data == pytest.approx(2 - 0.1 * before)


def test_the_rows_that_fill_a_short_batch_are_silent_even_in_a_users_closure():
    def counted(prediction, target):
        out = Value(prediction.data, (prediction,), "counted")
        out._backward = lambda: setattr(prediction, "grad", prediction.grad + 1)
        return out

    model = MLP(1, [1], init="zeros")
    optimizer = optim.SGD(model.parameters(), 1)
    mg.fit(model, [1] * 5, [0] * 5, loss=counted, optimizer=optimizer, epochs=1, batch_size=4)
    assert [p.data for p in model.parameters()] == [-5, -5]


def test_predict_on_several_cores(monkeypatch):
    model = MLP(3, [32, 32, 2], activation="tanh", seed=0)
    expected = X = np.random.default_rng(0).normal(size=(20_001, 3))
    for layer, activation in zip(model.layers, [np.tanh, np.tanh, np.positive]):
        expected = activation(expected @ layer.weights.T + layer.biases)
    monkeypatch.setattr(rows, "cores", lambda: frozenset(range(3)))
    np.testing.assert_allclose(mg.predict(model, X), expected, atol=1e-12)


class Line(mg.nn.Module):
    """Its weight times what `feature` makes of the model and a row's numbers."""

    def __init__(self, feature):
        self.w, self.feature = Value(1.0), feature
        self.mean, self.seen, self.hidden, self.table = 0.0, [], None, [1.0, 2.0]

    def __call__(self, x):
        return self.w * self.feature(self, *(item.data for item in x))


def running_mean(model, a, b):
    model.mean = 0.9 * model.mean + 0.1 * a
    return b - model.mean


def hidden_state(model, a, b):
    model.hidden = (a + (model.hidden or 0) * Value(0.5)).tanh()
    model.seen.append(a)
    return model.hidden.data * b


def rare_note(model, a, b):
    if a < 0:
        model.seen.append(a)
    return b + len(model.seen)


def caught_index(model, a, b):
    try:
        return model.table[int(4 * a)] * b
    except IndexError:
        return -b


@pytest.mark.parametrize("feature", [running_mean, hidden_state, rare_note, caught_index])
def test_a_model_that_must_run_plainly_does_what_a_written_loop_does(feature):
    fitted, looped = Line(feature), Line(feature)
    with pytest.warns(RuntimeWarning, match="Cannot compile"):
        optimizer = optim.SGD([fitted.w], 0.1)
        mg.fit(fitted, XS, YS, optimizer=optimizer, epochs=2, batch_size=1, shuffle=False)
        found = mg.predict(fitted, XS)
    for x, y in 2 * [*zip(XS, YS)]:
        looped.w.grad = 0
        ((looped([*map(Value, x)]) - y) ** 2).backward()
        looped.w.data -= 0.1 * looped.w.grad
    expected = [looped([*map(Value, x)]) for x in XS]
    assert_same([found, fitted.mean, fitted.seen], [expected, looped.mean, looped.seen])


def test_an_index_error_that_is_caught_for_only_some_rows_names_the_first_other():
    def feature(model, a, b):
        try:
            first = model.table[int(a)]
        except IndexError:
            first = 0.0
        return first + model.table[int(b)]

    with pytest.raises(IndexError, match="Row 2"):
        mg.predict(Line(feature), [[0, 0], [5, 0], [0, 5]])
    with pytest.raises(mg.TraceError, match="catches the error"):
        mg.predict(Line(feature), [[0, 0], [5, 0]], strict=True)


def test_weights_made_in_a_plain_first_call_are_noticed():
    class Late(mg.nn.Module):
        def __init__(self):
            self.w, self.layer = Value(1.0), None

        def __call__(self, x):
            print(end="")
            self.layer = self.layer or MLP(2, [1])
            return self.w * self.layer(x)

    with pytest.warns(RuntimeWarning), pytest.raises(ValueError, match="when it was first called"):
        mg.fit(Late(), XS, YS)


@pytest.mark.parametrize("rows", [[1, -1], [-1, 1]])
@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_every_row_must_give_as_many_outputs(rows):
    with pytest.raises(ValueError, match=r"1 output.* 2 for another"):
        mg.predict(lambda x: [x[0], x[0]] if x[0] > 0 else [x[0]], rows)


def test_a_draw_that_picks_the_path_keeps_its_odds():
    def tosses(x):
        count = 0
        while random.random() < 0.5:
            count += 1
        return count

    random.seed(0)
    with pytest.warns(RuntimeWarning, match="different paths"):
        counts = mg.predict(tosses, np.zeros(2000))
    assert (counts == 0).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_the_seed_of_fit_fixes_the_draws_from_any_generator(is_plain):
    def trained(seed):
        pythons, numpys = random.Random(), np.random.default_rng()

        def noisy(model, a, b):
            if is_plain:
                model.seen.append(a)
            return random.random() + np.random.rand() + pythons.random() + numpys.random()

        mg.fit(model := Line(noisy), XS, YS, epochs=3, seed=seed, shuffle=False)
        return model.w.data

    assert trained(0) == trained(0) != trained(1)


def test_an_optimisers_plain_state_is_blamed_on_the_optimiser():
    class Fading(optim.SGD):
        t = 0

        def step(self):
            self.t += 1
            super().step()

    model = MLP(2, [1])
    with pytest.raises(mg.TraceError, match=r"optimiser changes `t`.*\n +self.t \+= 1"):
        optimizer = Fading(model.parameters(), 0.1)
        mg.fit(model, XS, YS, loss=lambda y, t: (y - t) ** 2, optimizer=optimizer, strict=True)


@pytest.mark.parametrize(
    "seeded",
    [
        lambda: random.seed(0) or random,
        lambda: np.random.seed(0) or np.random,
        lambda: random.Random(0),
        lambda: np.random.default_rng(0),
    ],
)
def test_predict_follows_the_generator_that_the_model_draws_from(seeded):
    def twice():
        generator = seeded()
        model = Line(lambda *_: generator.random())
        return [mg.predict(model, XS, strict=True).tolist() for _ in range(2)]

    first, second = twice()
    assert twice() == [first, second] and first != second


def test_a_model_that_calls_a_compiled_step_trains_as_it_does_plainly():
    layer = mg.nn.Layer(12, 12, activation="tanh", seed=0)
    step = mg.jit(lambda state: layer(state))

    class Recurrent(mg.nn.Module):
        def __init__(self):
            self.layer = layer

        def __call__(self, x):
            for _ in range(30):
                x = [1.1 * h for h in step(x)]
            return x[0]

    X, model = np.random.default_rng(0).normal(size=(20, 12)), Recurrent()
    (sum(model(row) ** 2 for row in X.tolist()) / len(X)).backward()
    expected = [p.data - 0.1 * p.grad for p in model.parameters()]
    optimizer = mg.optim.SGD(model.parameters(), 0.1)
    mg.fit(model, X, np.zeros(20), optimizer=optimizer, epochs=1, strict=True)
    np.testing.assert_allclose([p.data for p in model.parameters()], expected, atol=1e-12)
