"""`jit(f)(...)` means what `f(...)` means, or says why it cannot."""

import collections
import copy
import functools
import itertools
import math
import pickle
import random
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize, rosen, rosen_der, rosen_hess

import micrograd_runst as mg
from micrograd_runst import Value, optim
from micrograd_runst.compiler import graph
from micrograd_runst.compiler.llvm import machine
from micrograd_runst.compiler.runtime import threads as rows
from micrograd_runst.nn import MLP

SCALE = 2.0
XS, YS = [[0.1, 0.5], [-0.3, 0.8], [0.9, -0.2], [0.4, 0.4]], [1.0, -1.0, 0.5, 0.0]


@mg.jit
def decorated(x):
    return x + 1


def rosenbrock(x):
    return sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in itertools.pairwise(x))


def scaled(x):
    return SCALE * x


def test_derivatives_match_scipys_and_drive_its_optimiser():
    x = np.linspace(-1, 1, 30)
    fast = mg.jit(mg.value_and_grad(rosenbrock))
    value, gradient = fast(x)
    assert value == pytest.approx(rosen(x))
    np.testing.assert_allclose(gradient, rosen_der(x))
    np.testing.assert_allclose(mg.jit(mg.hessian(rosenbrock))(x), rosen_hess(x))
    np.testing.assert_allclose(minimize(fast, np.zeros(5), jac=True).x, 1, atol=1e-4)


def test_arguments_and_results_keep_their_structure():
    Pair = collections.namedtuple("Pair", "low high")

    @mg.jit
    def f(pair, table, matrix, *, mode="sum", negate=False):
        total = pair.low + pair.high if mode == "sum" else pair.high
        return (
            {"total": -total if negate else total, "rows": [table["a"], [1]]},
            np.exp(matrix),
            None,
        )

    found, matrix, nothing = f(Pair(1, np.float32(2)), {"a": [3, 4]}, np.zeros((2, 3), int))
    assert found["total"] == 3 and type(found["total"]) is float and nothing is None
    assert [row.tolist() for row in found["rows"]] == [[3, 4], [1]]
    np.testing.assert_array_equal(matrix, np.ones((2, 3)))
    assert f(Pair(1, 2), {"a": []}, np.zeros(0), mode="high", negate=True)[0]["total"] == -2


def test_any_kind_of_sequence_and_a_new_length():
    f = mg.jit(lambda xs: sum(x * x for x in xs))
    strided = np.arange(6.0)[::2]
    for xs in [0, 2, 4], (0.0, 2, 4), range(0, 6, 2), strided, pd.Series(strided), [4, 2]:
        assert f(xs) == 20


@pytest.mark.parametrize("argument", [object(), np.array([1j]), np.array(["1"]), {1, 2}])
def test_an_argument_that_is_not_numbers(argument):
    with pytest.raises(TypeError, match="takes numbers"):
        mg.jit(lambda x: x)(argument)


def test_returned_arrays_are_the_callers_own():
    double = mg.jit(lambda xs: [2 * x for x in xs])
    first = double([1, 2])
    double([5, 6])[:] = 0
    assert first.tolist() == [2, 4]


def test_whole_number_arithmetic():
    def f(a, b):
        return [a % b, a // b, math.floor(a), math.ceil(a), 7 % b, 7 // b]

    fast = mg.jit(f)
    for a, b in itertools.product([7, -7, 6, 2.5, -0.5], [2, -3]):
        assert fast(a, b).tolist() == f(a, b)


def test_inside_another_transformation_it_is_the_plain_function():
    cube = mg.jit(lambda x: x**3)
    assert mg.grad(cube)(2.0) == 12
    assert mg.grad(lambda a: mg.jit(lambda x: a * a * x)(3.0) * a)(2.0) == 36
    assert mg.jit(lambda x: cube(x) + cube(2))(3) == 35


def test_methods_and_pickles():
    class Line:
        def __init__(self, slope):
            self.slope = slope

        @mg.jit
        def at(self, x):
            return self.slope * x

    class Raised(Line):
        def at(self, x):
            return super().at(x) + 1

    raised = Raised(3)
    assert (Line(2).at(5), raised.at(5), raised.at(5)) == (10, 16, 16)
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    assert pickle.loads(pickle.dumps(mg.jit(rosenbrock)))([0, 0]) == 1


def training_step(model, optimizer):
    def step(xs, ys, lr):
        loss = sum((model(x) - y) ** 2 for x, y in zip(xs, ys))
        model.zero_grad()
        loss.backward()
        if optimizer:
            optimizer.step()
        else:
            for p in model.parameters():
                p.data -= lr * p.grad
        return loss.data

    return step


@pytest.mark.parametrize("make", [lambda _: None, optim.Adam, lambda p: optim.SGD(p, 0.01, 0.9)])
@pytest.mark.parametrize("declare", [True, False])
def test_a_training_step_is_never_stale(make, declare):
    def run(compile):
        model = MLP(2, [9, 8, 1], activation="tanh", seed=0)
        optimizer = make(model.parameters())
        state = [*model.parameters(), *(optimizer.state() if optimizer else [])]
        step = compile(training_step(model, optimizer), params=state if declare else [])
        seen = []
        for i in range(6):
            if i == 2:
                model.parameters()[3].data = 0.25
            if i == 3 and optimizer:
                optimizer.lr, optimizer.weight_decay = 0.002, 0.1
            if i == 4:
                model.layers[0].neurons[1].w[0] = Value(0.5)
            seen.append(step(XS, YS, 0.01 / (i + 1)))
            seen += [number for p in model.parameters() for number in (p.data, p.grad)]
        return seen

    np.testing.assert_allclose(run(mg.jit), run(lambda f, params: f), atol=1e-10)


def test_new_numbers_and_rates_do_not_compile_again():
    model = MLP(2, [3, 1], seed=0)
    optimizer = optim.Adam(model.parameters())
    step = mg.jit(training_step(model, optimizer))
    step(XS, YS, 0.1)
    loads = machine.load.cache_info()
    optimizer.lr = 0.5
    step(XS[::-1], YS, 1)
    assert machine.load.cache_info() == loads


def test_gradients_accumulate_between_calls_and_flow_into_earlier_graphs():
    a = Value(3.0)
    square = a * a
    step = mg.jit(lambda x: (square * x).backward())
    step(1.0)
    step(2.0)
    assert (a.grad, square.grad) == (18, 2)


def test_users_own_ops():
    cube = mg.define_op("cube", lambda x: x * x * x, lambda x, _: 3 * x * x)

    def halve(v):
        out = Value(v.data / 2, (v,), "halve")
        out._backward = lambda: setattr(v, "grad", v.grad + out.grad / 2)
        return out

    def slope(x):
        x = Value(x)
        Value(5 * (y := halve(cube(x))).data, (y,), (5,)).backward()
        return x.grad

    assert mg.jit(slope)(2) == 30


def test_a_branch_not_taken_adds_nothing_but_a_real_nan_shows():
    def f(x):
        inner = mg.where(x > 4, mg.log(x - 4), mg.sqrt(x))
        return mg.where(x > 0, inner, x)

    slope, curvature = mg.jit(mg.grad(f)), mg.jit(mg.grad(mg.grad(f)))
    assert [slope(x) for x in (-1, 1, 6)] == [1, 0.5, 0.5]
    assert [curvature(x) for x in (-1, 1, 6)] == [0, -0.25, -0.25]
    assert math.isnan(mg.jit(mg.grad(lambda x: f(x) + 0 * mg.sqrt(x)))(-1))


def test_take_looks_up_numbers_and_rows_and_sends_gradients_back():
    table = [[Value(float(10 * i + j)) for j in range(3)] for i in range(4)]

    @mg.jit
    def step(indices):
        total = sum(mg.take([1, 2, 3, 4], i) * sum(mg.take(table, i)) for i in indices)
        total.backward()
        return total

    assert step([1, -1, 1]) == 2 * 2 * 33 + 4 * 93
    for bad in 4, -5, 0.5, math.nan, math.inf, 1e300:
        with pytest.raises(IndexError, match="from -4 to 3"):
            step([0, bad, 0])
    assert [row[0].grad for row in table] == [0, 4, 0, 4]


def test_a_changed_global_is_seen_through_a_helper(monkeypatch):
    f = mg.jit(mg.grad(lambda x: scaled(x) + 1))
    assert f(1.0) == 2
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert f(1.0) == 3


def test_changed_closures_containers_arrays_and_attributes_are_seen():
    class Settings:
        __slots__ = ("gain",)
        shared = 1.0

    class Plain:
        default = 1.0

    number, nested, array, outside = 1.0, {"k": [[1.0]]}, np.ones(2), Value(1.0)
    settings, plain, space = Settings(), Plain(), types.SimpleNamespace(w0=1.0)
    frame = pd.DataFrame({"a": [1.0]})
    settings.gain = 1.0

    def f(x, default=[1.0], *, more):  # noqa: B006
        x = x * number * nested["k"][0][0] * array[1] * outside.data * settings.gain * more[0]
        return (
            x
            * Settings.shared
            * plain.default
            * getattr(space, f"w{0}")
            * frame["a"][0]
            * default[0]
        )

    more = [1.0]
    fast = mg.jit(functools.partial(f, more=more))
    assert fast(1) == 1
    number = 2.0
    changes = [
        lambda: None,
        lambda: nested["k"][0].insert(0, 2.0),
        lambda: array.fill(2),
        lambda: setattr(outside, "data", 2.0),
        lambda: setattr(settings, "gain", 2.0),
        lambda: setattr(Settings, "shared", 2.0),
        lambda: setattr(plain, "default", 2.0),
        lambda: setattr(space, "w0", 2.0),
        lambda: frame.__setitem__("a", 2.0),
        lambda: f.__defaults__[0].insert(0, 2.0),
        lambda: more.insert(0, 2.0),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert fast(1) == 2**count


@pytest.mark.parametrize(
    ("f", "advice"),
    [
        (lambda x: x if x > 0 else -x, "mg.where"),
        (lambda x: max(Value(x), Value(0.0)), "mg.maximum"),
        (lambda x: math.sin(x), "mg.sin"),
        (lambda x: [1, 2][x], "mg.take"),
        (lambda x: {1: 2}.get(x), "mg.take"),
        (lambda x: sum(range(x)), "partial"),
        (lambda x: print(f"{x:.2f}"), "print it outside"),
        (lambda x: x & 1, "no bit operations"),
        (lambda x: ~(x > 0), "no bit operations"),
        (lambda x: x * random.random(), "random"),
        (lambda x: x * (random.random() < 2), "random"),
        (lambda x: x * (np.random.rand() < 2), "random"),
        (lambda x, rng=np.random.default_rng(0): x * (rng.random() < 2), "random"),  # noqa: B008
        (lambda x: x * np.random.default_rng().random(), "hidden state"),
        (lambda x: mg.predict(MLP(1, [1], seed=0), [1]), "Call model"),
        (lambda x, ticks=itertools.count(): x * (next(ticks) < 3), "iterator"),  # noqa: B008
    ],
)
def test_what_cannot_compile_names_the_fix(f, advice):
    with pytest.raises(mg.TraceError, match=advice):
        mg.jit(f)(1)


def test_state_in_plain_python_is_refused_and_left_as_it_was():
    p, momenta, calls, log, array = Value(1.0), [0.0], 0, [], np.zeros(1)

    def in_a_list(x):
        momenta[0] = 0.9 * momenta[0] + x
        p.data -= momenta[0]

    def in_a_counter(x):
        nonlocal calls
        calls += 1
        return x if calls < 100 else -x

    def in_an_attribute(x):
        p.m = getattr(p, "m", 0) + x

    def in_an_array(x):
        array[0] += 1

    for f in in_a_list, in_a_counter, in_an_attribute, in_an_array, lambda x: log.append(x):
        with pytest.raises(mg.TraceError, match="in a Value"):
            mg.jit(f, params=[p])(1.0)
        assert (p.data, vars(p), momenta, calls, log, array[0]) == (1, {}, [0], 0, [], 0)


@pytest.mark.parametrize("kind", [list, np.array])
def test_writing_to_an_argument_is_refused(kind):
    def update(velocities):
        velocities[0] *= 0.9

    with pytest.raises(mg.TraceError, match="works on a copy"):
        mg.jit(update)(kind([1.0]))


def test_compiling_again_and_again_gives_a_warning_that_names_the_cause():
    rate = 0
    f = mg.jit(lambda x: rate * x)
    with pytest.warns(RuntimeWarning, match="`rate`"):
        for rate in range(25):
            assert f(2) == 2 * rate


def test_numpy_scalars_and_arrays_meet_traced_numbers():
    def f(x):
        return np.True_ == (x > 0), np.float64(0) < x, np.arange(2.0) * x, x - np.arange(2.0)

    np.testing.assert_equal(mg.jit(f)(3.0), f(3.0))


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


def test_rarer_changes_are_seen(monkeypatch):
    class Model:
        def act(self, x):
            return x

    def helper(x):
        return x * helper.gain

    def reloaded(x):
        return 2 * x * helper.gain

    helper.gain, model, space = 1, Model(), types.SimpleNamespace()
    frame = pd.DataFrame({"name": ["a"], "v": [1.0]})
    table, line = collections.UserDict(k=1), np.polynomial.Polynomial([1.0])
    monkeypatch.setattr(Value, "scaled", lambda v: v, raising=False)

    @mg.jit
    def f(x):
        x = helper(model.act(x)) * frame["v"].sum() * table["k"] * line(0)
        return (x * mg.exp(Value(0.0)) * getattr(space, "boost", 1)).scaled()

    changes = [
        lambda: None,
        lambda: setattr(helper, "gain", 2),
        lambda: setattr(helper, "__code__", reloaded.__code__),
        lambda: setattr(model, "act", lambda x: 2 * x),
        lambda: frame.__setitem__("v", 2.0),
        lambda: table.update(k=2),
        lambda: line.coef.fill(2),
        lambda: setattr(space, "boost", 2),
        lambda: setattr(Value, "scaled", lambda v: 2 * v),
    ]
    for count, change in enumerate(changes):
        change()
        assert f(1) == 2**count


def test_a_change_to_an_attribute_that_the_code_never_reads_does_not_compile_again():
    class Trainer:
        def __init__(self):
            self.gain, self.history = 2, []

        def step(self, x):
            return self.gain * x

    trainer = Trainer()
    step = mg.jit(trainer.step)
    trainer.history.append(step(1))
    loads = machine.load.cache_info()
    assert step(2) == 4
    assert machine.load.cache_info() == loads


def test_filling_a_cache_is_not_state():
    cache = {}
    f = mg.jit(lambda x: x * cache.setdefault("root", math.sqrt(4)))
    assert (f(1), f(2)) == (2, 4)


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
        mg.fit(Recurrent(2, [1]), XS, YS)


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
    monkeypatch.setattr(rows, "CORES", 3)
    np.testing.assert_allclose(mg.predict(model, X), expected, atol=1e-12)


def test_calls_from_many_threads():
    model, total = MLP(2, [8, 1], seed=0), Value(0.0)
    gradient = mg.jit(mg.grad(rosenbrock))
    expected = model(XS[0]).data

    @mg.jit
    def add(x):
        total.data += x

    def work(seed):
        x = np.random.default_rng(seed).normal(size=5 + seed % 4)
        np.testing.assert_allclose(gradient(x), rosen_der(x))
        assert mg.predict(model, XS)[0, 0] == pytest.approx(expected)
        add(1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(300)))
    assert total.data == 300


def test_the_listing_shows_a_matrix_product_in_plain_sums():
    def layer(weights, xs):
        return [[mg.tanh(sum(w * x for w, x in zip(row, xs))) for row in weights] for xs in xs]

    text = mg.jit(layer).loops(np.ones((20, 30)), np.ones((10, 30)))
    assert "matrix product" in text and "k < 30" in text and "tanh" in text
    assert "scalar code" not in text


def test_limits(monkeypatch):
    monkeypatch.setattr(graph, "MAX_NODES", 1000)
    with pytest.raises(mg.TraceError, match="more than 1,000 operations"):
        mg.jit(lambda x: functools.reduce(lambda y, _: y * x, itertools.count(), x))(2.0)
    with pytest.raises(mg.TraceError, match="more than 1,000 operations"):
        mg.jit(sum)(np.zeros(2000))
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nested"):
        mg.jit(len)(endless)


def test_nested_branches_may_be_chosen_by_plain_numbers():
    def f(x, outer, inner):
        return mg.where(outer, mg.where(inner, x * x, 3 * x), -x)

    slope = mg.jit(mg.grad(f))
    assert [slope(2.0, *flags) for flags in [(1, 2), (5, 0), (0, 1)]] == [4, 3, -1]
