"""Wherever a model keeps a weight, it is listed, trained, saved and named."""

import logging
import weakref
from collections import UserDict, deque
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import micrograd_runst as mg
from micrograd_runst import Value, nn, optim
from micrograd_runst.core.names import find_names


class Box:
    def __init__(self, w):
        self.w = w

    def get(self):
        return self.w


@dataclass(slots=True)
class Slotted:
    w: Value


HOMES = {
    "computed": (lambda w: w * 0.5, lambda kept: kept),
    "computed array": (lambda w: np.array([[w]]) * 0.5, lambda kept: kept[0, 0]),
    "object": (Box, Box.get),
    "slots": (Slotted, lambda kept: kept.w),
    "namespace": (lambda w: SimpleNamespace(w=w), lambda kept: kept.w),
    "deque": (lambda w: deque([w]), lambda kept: kept[0]),
    "mapping": (lambda w: UserDict({(1, 2): w}), lambda kept: kept[1, 2]),
    "closure": (lambda w: lambda: w, lambda kept: kept()),
    "default": (lambda w: lambda x, w=w: w, lambda kept: kept(0)),
    "keyword default": (lambda w: lambda *, w=w: w, lambda kept: kept()),
    "method": (lambda w: Box(w).get, lambda kept: kept()),
    "partial": (lambda w: partial(mg.maximum, w), lambda kept: kept(-9.0)),
    "class attribute": (lambda w: type("Holder", (), {"w": w})(), lambda kept: kept.w),
}


class Line(nn.Module):
    def __init__(self, home, start):
        self.home, self.latest = home, None
        self.kept = HOMES[home][0](Value(start))

    def __call__(self, x):
        self.latest = HOMES[self.home][1](self.kept) * x[0]
        return self.latest


@pytest.mark.filterwarnings("ignore:.*it uses `kept`")  # a UserDict is not on the compiler's list
@pytest.mark.parametrize("home", HOMES)
def test_a_weight_is_trained_and_saved(home, tmp_path):
    model = Line(home, 1.0)
    model([1.0])
    assert len(model.parameters()) == 1
    mg.fit(model, [1], [3], optimizer=optim.SGD(model.parameters(), lr=0.5), epochs=1)
    assert model([2.0]).data == 6
    mg.save(model, tmp_path / "line")
    assert mg.load(tmp_path / "line", into=Line(home, 0.0))([2.0]).data == 6


def test_gradients_add_up_in_a_computed_weight_that_an_optimiser_holds():
    model = Line("computed", 1.0)
    optimizer = optim.SGD(model.parameters(), lr=1)
    for x in (1.0, 2.0):
        model([x]).backward()
    optimizer.step()
    assert model.kept.data == 0.5 - 3


class Derived(nn.Module):
    def __init__(self, start):
        self.log_gain = Value(start)
        self.gain = self.log_gain.exp()

    def __call__(self, x):
        return self.gain * x[0]


def test_a_value_computed_once_from_a_weight_is_refused_by_fit_and_kept_by_save(tmp_path):
    with pytest.raises(ValueError, match=r"model\.gain was computed once.*__call__"):
        mg.fit(Derived(1.0), [1], [3])
    mg.save(Derived(0.0), tmp_path / "model")
    assert mg.load(tmp_path / "model", into=Derived(1.0))([2.0]).data == 2


class Lazy(nn.Module):
    def __call__(self, x):
        if not hasattr(self, "w"):
            self.w = [Value(0.0) for _ in x]
        return mg.dot(self.w, x, self.b)


@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_weights_that_are_made_in_the_first_call_are_not_left_behind():
    model = Lazy()
    model.b = Value(0.0)
    with pytest.raises(ValueError, match=r"made model\.w\[0\] when it was first called"):
        mg.fit(model, [1], [3])
    mg.fit(model, [1], [3], epochs=1)
    assert model.w[0].data > 0


def test_an_output_that_a_plain_prediction_leaves_is_no_weight():
    class Counting(Line):
        def __call__(self, x):
            self.calls += 1
            return super().__call__(x)

    model = Counting("object", 1.0)
    model.calls = 0
    with pytest.warns(RuntimeWarning, match="Cannot compile"):
        mg.predict(model, [1, 2])
    assert model.latest.data == 2 and len(model.parameters()) == 1


def test_what_is_added_to_a_built_in_module_is_listed_once():
    class Silent(nn.MLP):
        def __init__(self):
            super().__init__(1, [1])
            self.gain = Value(1.0)

    class Listing(Silent):
        def parameters(self):
            return [*super().parameters(), self.gain]

    for model in Silent(), Listing():
        assert model.parameters() == [*model.layers[0].parameters(), model.gain]
    slope, plain = Value(0.1), nn.MLP(1, [1])
    assert slope in nn.MLP(1, [2, 1], activation=lambda x: x * slope).parameters()
    plain.layers[0].b = slope
    assert plain.parameters()[2:] == [slope]


def test_tools_and_cycles_hold_no_weights():
    model = nn.Module()
    model.w, model.log, model.box = Value(1.0), logging.getLogger(), Box(model)
    model.cache = weakref.WeakValueDictionary({0: model.box})
    model.optimizer = optim.Adam(model.parameters())
    for _ in range(5000):
        model.box = Box(model.box)
    assert model.parameters() == [model.w]


@pytest.mark.parametrize("step", [optim.Adam.step, None])
def test_parameters_that_an_optimiser_has_no_memory_for_are_refused(step):
    model = nn.MLP(1, [1])
    optimizer = optim.Adam(model.parameters()[:1])
    optimizer.params.extend(model.parameters()[1:])
    with pytest.raises(ValueError, match=r"`params` now has 2\. Make a new"):
        step(optimizer) if step else mg.fit(model, [1], [1], optimizer=optimizer)


def test_a_loop_variable_renames_nothing():
    xs, a, b = [Value(1), Value(2), Value(3)], Value(4), Value(5)
    variables = {"x": xs[2], "xs": xs, "a": a, "b": b, "both": [a, b], "more": [*xs, b], "one": [a]}
    names, _ = find_names(variables)
    assert [names[value] for value in (*xs, a, b)] == ["xs[0]", "xs[1]", "xs[2]", "a", "b"]


def test_a_students_own_class_is_named():
    boxes = {"row": [Box(1), Box(2)]}
    assert list(find_names({"boxes": boxes}, kind=Box)[0].values()) == [
        "boxes['row'][0]",
        "boxes['row'][1]",
    ]
