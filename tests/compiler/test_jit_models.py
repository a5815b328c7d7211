"""Compiled code sees a model, its losses and its optimiser just as plain code does."""

from types import SimpleNamespace

import numpy as np
import pytest
from twice import assert_same, check, check_program, hits, outcome, strict

import micrograd_runst as mg
from micrograd_runst import Value, losses, nn

X, Y = [0.0, 1.0, 2.0], [5.0, 7.0, 9.0]


class Line(nn.Module):
    def __init__(self):
        self.w, self.b = Value(2.0), Value(5.0)  # not in alphabetical order

    def __call__(self, x):
        slope, height = self.parameters()
        self.latest = slope * x[0]
        return self.latest + height


class Gate:
    def __init__(self):
        self.v, self.u = Value(1.0), Value(2.0)


class Slotted(nn.Module):
    __slots__ = ("w",)

    def __init__(self):
        self.w = Value(3.0)


class Net(nn.Module):
    def __init__(self):
        self.gate, self.part, self.head, self.drop = Gate(), Slotted(), None, nn.Dropout()


def test_parameters_come_in_their_plain_order_from_wherever_they_are():
    net = Net()

    def weights(x):
        return [x * p.data for p in net.parameters()]

    fast = check(weights, 1.0)
    net.head = Value(10.0)
    assert fast(1.0) == weights(1.0) == [1, 2, 3, 10]


def test_predict_keeps_the_order_of_parameters():
    assert mg.predict(Line(), [10.0], strict=True).tolist() == [[25]]


def test_eval_reaches_every_part():
    net = Net()
    strict(lambda: net.eval() and None)()
    assert not net.drop.training


def test_namespaces_are_compared_by_all_their_attributes():
    a, b = SimpleNamespace(k=1.0), SimpleNamespace(k=2.0)
    check(lambda x: x if a == b else -x, 1.0)


def trained_plainly(penalty_of):
    model = Line()
    optimizer = mg.optim.SGD(model.parameters(), 0.05)
    for _ in range(5):
        loss = sum((model([x]) - y) ** 2 for x, y in zip(X, Y)) / 3
        optimizer.zero_grad()
        (loss + penalty_of(model)(model.parameters())).backward()
        optimizer.step()
    return model.parameters()


def trained_by_fit(penalty_of):
    model = Line()
    optimizer = mg.optim.SGD(model.parameters(), 0.05)
    mg.fit(model, X, Y, optimizer=optimizer, penalty=penalty_of(model), epochs=5, shuffle=False)
    return model.parameters()


def test_a_penalty_may_pick_parameters_by_position():
    def sparing_the_bias(_):
        return lambda parameters: sum(p * p for p in parameters[:-1])

    assert_same(trained_by_fit(sparing_the_bias), trained_plainly(sparing_the_bias))


def test_a_penalty_on_a_kept_result_runs_plainly():
    def on_the_latest(model):
        return lambda _: model.latest**2

    with pytest.warns(RuntimeWarning, match="the penalty depends on a sample"):
        assert_same(trained_by_fit(on_the_latest), trained_plainly(on_the_latest))


NETS = [
    nn.Sequential(nn.Layer(1, 8, seed=seed), nn.Dropout(0.5), nn.MLP(8, [1], seed=seed))
    for seed in range(2)
]


def first_net(x):
    return NETS[0](x)


@pytest.mark.parametrize(
    "f", [lambda x: sum(net(x) for net in NETS), lambda x: first_net(x), mg.jit(NETS[0])]
)
def test_predict_has_no_dropout_in_any_model_that_it_reaches(f):
    found = mg.predict(f, [[1.0]] * 5, strict=True)
    assert all(net.training for net in NETS)
    for net in NETS:
        net.eval()
    expected = f([1.0]).data
    for net in NETS:
        net.train()
    assert_same(found, [expected] * 5)


OPTIMIZER = mg.optim.SGD([Value(1.0)], 0.1)


@pytest.mark.parametrize(
    ("f", "good", "bad"),
    [
        (lambda y: losses.hinge(Value(2.0), y).data, 1.0, 0.0),
        (lambda y: losses.binary_cross_entropy(Value(2.0), y).data, 1.0, -1.0),
        (lambda y: losses.cross_entropy([Value(2.0), Value(0.0)], [y, 0.5]).data, 0.5, 0.9),
        (lambda rate: setattr(OPTIMIZER, "lr", rate), 0.1, -1.0),
    ],
)
def test_a_bad_target_or_rate_raises_as_it_does_plainly(f, good, bad):
    fast = check(f, good)
    assert outcome(fast, bad) == outcome(f, bad)
    assert outcome(fast, bad).startswith("ValueError")


def test_fit_checks_the_labels_of_a_wrapped_loss():
    with pytest.raises(ValueError, match="hinge needs labels"):
        mg.fit(nn.MLP(1, [1], seed=0), X, [1, 0, 1], loss=lambda p, y: losses.hinge(p, y))


def test_a_value_that_an_optimiser_makes_a_leaf_accumulates_from_then_on():
    def program(jit):
        w = Value(2.0) * 0.1

        @jit
        def accumulate(x):
            (w * x).backward()
            return w.grad

        first = accumulate(1.0)
        mg.optim.SGD([w], 0.1)
        return first, [accumulate(1.0) for _ in range(3)]

    check_program(program)


def test_arrays_that_are_compared_with_is_stay_objects():
    def pull(a, b):
        return 0.0 if a is b else float(1 / (1 + ((a - b) ** 2).sum()))

    p, q, r = np.zeros(2), np.array([1.0, 0.0]), np.full(2, 5.0)
    check(pull, (p, q), (p, q), (p, r), (p, p), most=3)


def test_is_follows_a_variable_that_the_caller_moves_on():
    bodies, current = [{"mass": 1.0}, {"mass": 2.0}], None
    others = mg.jit(lambda x: sum(body["mass"] * x for body in bodies if body is not current))
    with pytest.warns(RuntimeWarning, match="which object a variable holds"):
        found = []
        for current in bodies * 2:  # noqa: B007
            found.append(others(1.0))
    assert found == [2, 1, 2, 1]


def test_calls_that_give_nan_do_not_use_up_a_function_s_programs():
    fast = strict(lambda x: np.log(sorted([x, 1.0])[0]))
    with np.errstate(invalid="ignore"):
        assert all(np.isnan(fast(-1.0 - i)) for i in range(30))
    assert fast(0.5) == pytest.approx(np.log(0.5))
    assert hits(fast) == 1
