"""What cannot be compiled runs plainly, with one warning; what raises, raises the same."""

import collections
import enum
import functools
import importlib.util
import itertools
import math
import os
import random
import threading
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from twice import assert_same, check, check_program, programs, strict

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.compiler import graph

GAIN = 1.0


def quiet(f):
    fast = mg.jit(f)

    def call(*args):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Cannot compile")
            return fast(*args)

    return call


class Mode(enum.IntEnum):
    A, B = 1, 2


def caught(x):
    try:
        return math.sqrt(x)
    except TypeError:
        return -1.0


def matched(x):
    match x:
        case int():
            return x + 1
        case float():
            return x * 2


def test_types_are_what_they_would_be():
    check(caught, 4.0, 9.0)
    check(matched, 3, 3.0, 4, most=2)
    check(lambda x: x * 2 if isinstance(x, float) else x, 3.0, 3, most=2)
    check(lambda x: x * 2 if type(x) is int else x, 0.0, 3.0, 0, 3, most=2)
    check(lambda x: x * 2 if x.dtype.kind == "f" else x, np.ones(2), np.arange(2), most=2)
    check(lambda x, mode: x if mode is Mode.A else -x, (1.0, Mode.A), (1.0, Mode.B), most=2)
    check(np.nan_to_num, np.array([1.0, math.nan]), np.array([math.nan, 2.0]))


@functools.singledispatch
def dispatched(x):
    return x


dispatched.register(float, lambda x: 2 * x)


@pytest.mark.parametrize(
    ("f", "calls"),
    [
        (dispatched, [3.0, 3]),
        (lambda n: (n * 1103515245 + 12345) % 2**31, [1, 123456789, 2]),
        (lambda n: n + 1, [1, 2**60 + 1, 10**400]),
        (lambda n: (n >> 1) ^ n, [5, 6]),
        (lambda a: a + a, [np.array([1, 2], "uint8"), np.array([200, 2], "uint8")]),
        (lambda s: s.var(), [pd.Series([1.0, 1.0, 1.0]), pd.Series([1.0, 2.0, 4.0])]),
        (lambda d: (d - d.mean()).to_numpy(), [pd.DataFrame({"a": [1.0, 2], "b": [5.0, 9]})]),
        (lambda x: len(f"{x:.1f}") + len(repr(x)), [1.0, 100.0]),
        (lambda x: x**0.5, [4.0, -4.0]),
    ],
)
def test_exactly_the_plain_result(f, calls):
    fast = quiet(f)
    for x in calls:
        np.testing.assert_array_equal(fast(x), f(x))


def test_state_in_odd_places_is_never_stale(monkeypatch, tmp_path):
    class Holder:
        gain = 1.0

    (tmp_path / "code.py").write_text("GAIN = 1.0\ndef scale(x): return GAIN * x")
    spec = importlib.util.spec_from_file_location("code", tmp_path / "code.py")
    spec.loader.exec_module(code := importlib.util.module_from_spec(spec))
    cached, local, table = (
        functools.cache(lambda: Holder()),
        threading.local(),
        collections.UserDict(),
    )
    held, file, name, box = Holder(), tmp_path / "gain", "ga", [0.0]
    weak, ufunc = weakref.ref(held), np.frompyfunc(lambda x: x * box[0], 1, 1)
    readers = [
        lambda x: x * cached().gain,
        lambda x: x * getattr(Holder, name + "in"),
        lambda x: x * globals()["GAIN"],
        lambda x: x * eval("GAIN"),
        lambda x: x * float(os.environ["GAIN"]),
        lambda x: x * float(file.read_text()),
        lambda x: x * table["gain"],
        lambda x: x * local.gain,
        lambda x: x * weak().gain,
        lambda x: ufunc(x),
        lambda x: code.scale(x),
    ]
    compiled = list(map(quiet, readers))
    for gain in 1.0, 2.0, 3.0:
        cached().gain = Holder.gain = table["gain"] = local.gain = held.gain = gain
        box[0] = code.GAIN = gain
        monkeypatch.setitem(globals(), "GAIN", gain)
        monkeypatch.setenv("GAIN", str(gain))
        file.write_text(str(gain))
        assert [fast(2.0) for fast in compiled] == [2 * gain] * len(readers)


def test_changes_that_equality_does_not_see():
    table, array, zeros = {"a": 1.0, "b": 2.0}, np.arange(4.0), [0.0] * 40

    def f(x, gain=1.0):
        return x * gain * next(iter(table.values())) * len(array) * math.copysign(1, zeros[7])

    fast = strict(f)
    for change in [
        lambda: None,
        lambda: table.update(a=table.pop("a")),
        lambda: array.resize((2, 2), refcheck=False),
        lambda: zeros.__setitem__(7, -0.0),
        lambda: setattr(f, "__defaults__", (5.0,)),
    ]:
        change()
        assert fast(3.0) == f(3.0)


def test_side_effects_happen_once_on_each_call_with_one_warning(capsys):
    log, total = [], Value(0.0)

    @mg.jit
    def f(x):
        total.data += x
        log.append(x)
        print("step")
        return [x, x]

    with pytest.warns(RuntimeWarning, match=r"line \d+: it uses `print`.*outside") as seen:
        results = [f(1.0) for _ in range(100)]
    assert [(w.filename, w.lineno) for w in seen] == [
        (__file__, f.function.__code__.co_firstlineno + 4)
    ]
    assert (capsys.readouterr().out, total.data, len(log)) == ("step\n" * 100, 100, 100)
    assert results[-1] == [1, 1]


def test_a_rare_print_leaves_the_other_calls_compiled(capsys):
    @mg.jit
    def f(step):
        if step % 10 == 0:
            print(step)
        return step * 2

    with pytest.warns(RuntimeWarning, match="print"):
        assert [f(i) for i in range(50)] == list(range(0, 100, 2))
    assert capsys.readouterr().out.split() == ["0", "10", "20", "30", "40"]
    assert f.dispatcher.budget.hits == 45


def swallowing(x):
    try:
        print(end="")
    except:  # noqa: E722
        return -x
    return x


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (swallowing, "`print`"),
        (lambda x: int(x) & 1, "bits"),
        (lambda x: x * (np.random.default_rng().random() < 0.9), "no seed"),
        (lambda x, ticks=itertools.count(): x * next(ticks), "outside"),  # noqa: B008
        (lambda x, log=[]: log.insert(0, x) or log.insert(0, 1), "reads it|fixed size"),
        (lambda x: math.gamma(x), "real float"),
        (lambda x: mg.predict(mg.nn.MLP(1, [1], seed=0), [x]), "Call model"),
        (lambda x: {x}, "real float"),
        (lambda x: object(), "of type object"),
    ],
)
def test_strict_names_the_line_the_cause_and_the_fix(f, cause):
    with pytest.raises(mg.TraceError, match=rf"test_jit_plain.py, line \d+: .*{cause}"):
        strict(f)(1.0)


@pytest.mark.parametrize("kind", [list, np.array])
def test_writing_to_an_argument(kind):
    def update(velocities):
        velocities[0] *= 0.5

    fast, velocities = strict(update), kind([1.0])
    for _ in range(3):
        fast(velocities)
    assert (velocities[0], fast.dispatcher.budget.hits) == (0.125, 3)
    for velocities in [kind([float(i)]) for i in range(9)]:
        expected = velocities[0] / 2
        fast(velocities)
        assert velocities[0] == expected
    assert programs(fast) == 1


def test_exceptions_are_the_plain_ones_and_leave_the_same_state():
    def program(jit):
        before, after, rng, seen = Value(0.0), [0.0], random.Random(0), []

        @jit
        def f(x):
            before.data += rng.random()
            if x == 7:
                raise KeyError
            after[0] += 1 / x + math.log(x + 1) + 1 / (1 + math.exp(x)) + [1, 2, 3][int(x) % 4]

        for x in 0.0, 1.0, 0.0, 2.0, -1.0, 7.0, 3.0, 1000.0, 1.5, *[0.0] * 40, 2.0:
            try:
                f(x)
            except (ZeroDivisionError, ValueError, KeyError, IndexError, OverflowError) as error:
                seen.append(len(type(error).__name__ + str(error)))
            seen += [before.data, after[0]]
        return seen

    check_program(program)


def test_a_function_that_keeps_missing_settles_into_running_plainly():
    fast, rng = mg.jit(lambda xs: sorted(xs)[3]), random.Random(0)
    with pytest.warns(RuntimeWarning, match="for each outcome") as seen:
        for _ in range(300):
            xs = [rng.random() for _ in range(9)]
            assert fast(xs) == sorted(xs)[3]
    assert len(seen) == 1 and fast.dispatcher.budget.rest > 0


def test_without_its_source_a_function_still_means_the_same():
    scope = {"math": math, "random": random}
    exec("def f(x):\n    return x * x if x > 0 else -x\ng = lambda x: float(x)", scope)
    check(scope["f"], 2.0, -1.0, 3.0, most=2)
    check(eval("lambda x: math.sin(x) + max(x, 0.5)", scope), 1.0)
    with pytest.warns(RuntimeWarning, match="source of `<lambda>` cannot be used"):
        assert mg.jit(scope["g"])(1.0) == 1


def test_a_file_that_was_edited_after_its_import_is_not_believed(tmp_path):
    (path := tmp_path / "edited.py").write_text("def f(x):\n    return 2 * x\n")
    exec(compile(path.read_text(), path, "exec"), scope := {})
    path.write_text("def f(x):\n    return 3 * x\n")
    assert strict(scope["f"])(1.0) == 2


class Newton(mg.nn.Module):
    def __init__(self):
        self.w = Value(2.0)

    def __call__(self, x):
        a, root = self.w * x[0], Value(1.0)
        while abs(root * root - a) > 1e-9:
            root = (root + a / root) / 2
        return root


class Printing(Newton):
    def __call__(self, x):
        print(end="")
        return (self.w * x[0]).sqrt()


@pytest.mark.parametrize("kind", [Newton, Printing])
def test_fit_and_predict_fall_back_too(kind):
    class Smooth(Newton):
        def __call__(self, x):
            return (self.w * x[0]).sqrt()

    X, y = [1.0, 4.0, 90.0, 700.0, 2.0], [1.0, 2.0, 9.0, 26.0, 1.5]
    model, smooth = kind(), Smooth()
    with pytest.raises(mg.TraceError, match="line"):
        mg.fit(model, X, y, strict=True)
    assert model.w.data == 2
    with pytest.warns(RuntimeWarning, match="runs as plain Python"):
        found = mg.fit(model, X, y, epochs=4, batch_size=2, seed=0).loss, mg.predict(model, X)
    expected = mg.fit(smooth, X, y, epochs=4, batch_size=2, seed=0).loss, mg.predict(smooth, X)
    np.testing.assert_allclose(
        np.hstack([found[0], *found[1]]), np.hstack([expected[0], *expected[1]]), rtol=1e-7
    )


def test_limits(monkeypatch):
    monkeypatch.setattr(graph, "MAX_NODES", 1000)
    with pytest.raises(mg.TraceError, match="more than 1,000 operations"):
        strict(lambda x: functools.reduce(lambda y, _: y * x, range(2000), x))(1.0)
    with pytest.warns(RuntimeWarning, match="more than 1,000 operations"):
        assert_same(mg.jit(sum)(np.ones(2000)), 2000)
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nested"):
        mg.jit(len)(endless)
