"""Compiled code never gives an old answer."""

import collections
import functools
import math
import random
import types

import numpy as np
import pandas as pd
import pytest

import micrograd_runst as mg
from micrograd_runst import Value

SCALE = 2.0


def scaled(x):
    return SCALE * x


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
            * frame["a"].to_numpy()[0]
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
    monkeypatch.setattr(Value, "scaled", lambda v: v, raising=False)

    @mg.jit
    def f(x):
        x = helper(model.act(x)) * sum(frame["v"])
        return (x * mg.exp(Value(0.0)) * getattr(space, "boost", 1)).scaled()

    changes = [
        lambda: None,
        lambda: setattr(helper, "gain", 2),
        lambda: setattr(helper, "__code__", reloaded.__code__),
        lambda: setattr(model, "act", lambda x: 2 * x),
        lambda: frame.__setitem__("v", 2.0),
        lambda: setattr(space, "boost", 2),
        lambda: setattr(Value, "scaled", lambda v: 2 * v),
    ]
    for count, change in enumerate(changes):
        change()
        assert f(1) == 2**count


def test_an_object_of_an_unlisted_library_is_read_by_plain_calls():
    table, line = collections.UserDict(k=1), np.polynomial.Polynomial([1.0])
    f = mg.jit(lambda x: x * table["k"] * line(0))
    with pytest.warns(RuntimeWarning, match="it uses `table`"):
        assert f(1) == 1
    table.update(k=2)
    line.coef.fill(3)
    assert f(1) == 6


def test_a_change_to_an_attribute_that_the_code_never_reads_does_not_compile_again():
    class Trainer:
        def __init__(self):
            self.gain, self.history = 2, []

        def step(self, x):
            return self.gain * x

    trainer = Trainer()
    step = mg.jit(trainer.step)
    trainer.history.append(step(1))
    assert step(2) == 4
    assert step.dispatcher.budget.compiles == 1


def test_filling_a_cache_is_not_state():
    cache = {}
    f = mg.jit(lambda x: x * cache.setdefault("root", math.sqrt(4)))
    assert (f(1), f(2)) == (2, 4)


@pytest.mark.parametrize("others", [0, 100])
def test_an_objects_attributes_may_be_swapped_or_replaced_all_at_once(others):
    class Settings:
        gain = 1.0

    everything = [Settings() for _ in range(others + 1)]
    everything[0].scratch = 0
    f = mg.jit(lambda x: x * everything[0].gain)
    assert f(1.0) == 1
    del everything[0].scratch
    everything[0].gain = 5.0
    assert f(1.0) == 5
    everything[0].__dict__ = {"gain": 3.0}
    assert f(1.0) == 3


def test_state_keeps_the_kind_of_number_that_the_caller_puts_there():
    state = [1.0]

    @mg.jit
    def add(x):
        state[0] += x

    add(1.0)
    state[0] = np.float64(1)
    add(1.0)
    assert state == [2] and type(state[0]) is np.float64


def test_a_write_through_reshape_follows_the_arguments_layout():
    @mg.jit
    def mark(a):
        a.reshape(-1)[1] = 9.0

    by_rows, by_columns = np.zeros((2, 2)), np.zeros((2, 2), order="F")
    mark(by_rows), mark(by_columns)
    assert by_rows.sum() == 9 and by_columns.sum() == 0


@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_draws_that_a_test_patches_are_seen(monkeypatch):
    f = mg.jit(lambda x: x + random.random() + np.random.rand())
    assert f(0.0) < 2
    monkeypatch.setattr(np.random, "rand", lambda: 10.0)
    assert 10 <= f(0.0) < 11
    monkeypatch.undo()
    monkeypatch.setattr(random, "random", lambda: 20.0)
    assert 20 <= f(0.0) < 21
