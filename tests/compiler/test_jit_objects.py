"""Which object is which: shared arguments, aliases, views, and code that is found late."""

import argparse
import enum
import functools
import heapq
import itertools
import random
import runpy
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
from twice import check, check_program, programs, strict

import micrograd_runst as mg
from micrograd_runst import Value

XS = [1.0, -2.0, 3.0, -0.5, 2.0, -1.0]


def as_plain(program):
    """Runs this test's program plainly and compiled, and compares."""
    return lambda: check_program(program)


@as_plain
def test_a_step_may_be_given_its_parameters(jit):
    @jit
    def step(ps, x):
        for p in ps:
            p.grad = 0
        (loss := (ps[0] * x + ps[1] - 1) ** 2).backward()
        for p in ps:
            p.data -= 0.05 * max(-1, min(1, p.grad))
        return loss.data, sum(p.grad**2 for p in ps)

    ps = [Value(0.3), Value(-0.2)]
    return [step(ps, x) for x in XS], ps, [p.grad for p in ps]


@as_plain
def test_an_argument_is_still_itself(jit):
    bodies, w = [[0.0], [1.0], [3.0]], Value(2.0)
    pull = jit(lambda a: sum(1 / (b[0] - a[0]) for b in bodies if b is not a))
    distinct = jit(lambda ps: sum(p.data for p in set(ps)))

    @jit
    def bump(v):
        w.data += 1
        return v.data * 2

    return [pull(a) for a in bodies], distinct([w, w]), bump(w), bump(w), bump(Value(1.0))


@as_plain
def test_an_argument_that_is_also_the_state(jit):
    position = [1.0, 2.0]

    @jit
    def move(target):
        position[0] = target[1] - target[0]
        position[1] = target[0] * 2

    for target in [3.0, 4.0], position, position:
        move(target)
    return position


@as_plain
def test_entries_of_an_array_that_change_in_a_branch(jit):
    position, speed = np.full((2, 2), 0.5), np.array([[1.0, -2.0], [0.7, 3.0]])

    @jit
    def step(dt):
        for i, k in itertools.product(range(2), repeat=2):
            position[i][k] += speed[i][k] * dt
            if position[i][k] < 0:
                speed[i][k] = abs(speed[i][k])
            elif position[i, k] > 1:
                speed[i, k] = -abs(speed[i, k])

    for _ in range(30):
        step(0.1)
    return position, speed


@as_plain
def test_numpy_idioms_for_state(jit):
    class Model:
        def __init__(self):
            self.w, self.best, self.counts = np.ones(2), np.zeros(2), np.array([10, 20])

    model, seen = Model(), []

    @jit
    def step(x):
        slope = np.zeros(2)
        slope[0] = x
        model.w -= 0.1 * slope
        model.counts[0] = model.counts[0] * 1.27

    @jit
    def search(x):
        model.w = model.w * 0.5 + x
        if x > 0:
            model.best = model.w

    for x in XS:
        step(x)
    for x in XS:
        search(x)
        model.w += 1  # and so `best`, if they are one
        seen.append(model.best.copy())
    return seen, model.w, model.counts


@as_plain
def test_a_table_of_numbers_that_is_updated_by_index(jit):
    q = [[0.0, 1.0] for _ in range(30)]

    @jit
    def learn(state, action, reward):
        q[state][action] += 0.5 * (reward + max(q[(state + 1) % 30]) - q[state][action])

    for t in range(90):
        learn(t * 7 % 30, t % 2, t / 10)
    return q


@as_plain
def test_a_function_may_keep_attributes(jit):
    @jit
    def f(x):
        f.calls += 1
        return f.scale * x

    f.calls, f.scale = 0, 2.0
    first = [f(x) for x in XS]
    f.scale = 3.0
    return first, f(1.0), f.calls


@as_plain
def test_draws_of_things_that_are_not_numbers(jit):
    random.seed(0)
    memory = [(float(i), i % 3 == 0) for i in range(9)]
    replay = jit(lambda x: sum(0 if done else x * r for r, done in random.sample(memory, 3)))
    word = jit(lambda x: x * len(random.choice(["a", "bc", "def"])))
    weighted = jit(lambda x: random.choices(range(3), weights=[1, x * x, 2])[0])
    return [[f(x) for x in XS * 3] for f in (replay, word, weighted)], random.random()


def two_names_for_one_list(x):
    if x > 0:
        a = b = [1.0]
    else:
        a, b = [2.0], [3.0]
    a[0] += 10
    return b[0]


def heap(x):
    items = [1.0, 2.0]
    if x > 0:
        heapq.heapreplace(items, 5.0)
    return items[0]


def bound_method(x):
    push = functools.partial((items := []).append, 1.0)
    if x > 0:
        push()
    return len(items)


def iterator(x):
    following = iter([1.0, 2.0]).__next__
    if x > 0:
        following()
    return following()


def endless(x):
    return any(i * i > x for i in itertools.count())


@pytest.mark.parametrize("f", [two_names_for_one_list, heap, bound_method, iterator, endless])
def test_an_effect_stays_in_its_branch(f):
    check(f, *XS, most=2)


def test_a_write_through_a_view_of_a_chosen_array_is_not_lost():
    def f(x):
        a, b = np.array([x, x]), np.array([x, x])
        (a if x > 0 else b)[:1][0] = 0.0
        return a[0] - b[0]

    check(f, *XS, most=2)


@as_plain
def test_classes_that_are_found_only_as_it_runs(jit):
    start = [1.0]

    class Clock:
        def __init__(self):
            self.time = start[0]

        def __str__(self):
            return "late" if start[0] > 1 else "early"

        def tick(self, x):
            self.time += x
            if x < 0:
                self.__init__()
            return self.time

    @dataclass
    class Record:
        time: float = field(default_factory=lambda: start[0])

    registry, clock = {"clock": Clock}, Clock()
    functions = [
        jit(clock.tick),
        jit(lambda x: registry["clock"]().time * x),
        jit(lambda x: type(clock)().time * x),
        jit(lambda x: Record().time * x),
        jit(lambda x: len(str(clock)) * x),
    ]
    before = [f(x) for f in functions for x in XS]
    start[0] = 2.0
    return before, [f(x) for f in functions for x in XS]


def test_a_module_that_the_function_imports_is_watched(tmp_path, monkeypatch):
    (tmp_path / "late_settings.py").write_text("RATE = 2.0\nCALLS = [0]\n")
    monkeypatch.syspath_prepend(tmp_path)

    @strict
    def f(x):
        import late_settings

        late_settings.CALLS[0] += 1
        return late_settings.RATE * x

    assert [f(1.0), f(2.0)] == [2.0, 4.0]
    settings = sys.modules["late_settings"]
    settings.RATE = 3.0
    assert (f(1.0), settings.CALLS) == (3.0, [3])
    del sys.modules["late_settings"]


@as_plain
def test_usual_kinds_of_settings(jit):
    class Settings(dict):
        __getattr__ = dict.__getitem__

    a, b = argparse.Namespace(rate=2.0), Settings(rate=3.0)
    f = jit(lambda x: a.rate * b.rate * x)
    before = f(1.0)
    a.rate, b["rate"] = 5.0, 7.0
    return before, f(1.0)


def test_a_result_is_a_value_on_every_path_and_keeps_its_label():
    w = Value(2.0)

    @strict
    def f(x):
        while x > 0:
            (y := w * x).label = "y"
            return y
        return Value(0.0)

    assert [(f(x).data, f(x).label) for x in (1.0, -1.0)] == [(2.0, "y"), (0.0, "")]


def test_a_result_that_another_is_made_from_gets_its_whole_gradient():
    @strict
    def f(x):
        return (y := x * x), y * 3

    y, z = f(x := Value(2.0))
    z.backward()
    assert (y.grad, x.grad) == (3, 12)


def test_two_statements_on_one_line_each_have_their_own_lambda(tmp_path):
    (file := tmp_path / "line.py").write_text("f = lambda x: x + 1; g = lambda x: x * 10\n")
    scope = runpy.run_path(str(file))
    assert (strict(scope["f"])(2.0), strict(scope["g"])(2.0)) == (3, 20)


def test_a_missing_key_is_named():
    class Model(mg.nn.Module):
        def __init__(self):
            self.table = {0: Value(1.0), 2: Value(3.0)}

        def __call__(self, x):
            return self.table[int(x[0])]

    with pytest.raises(KeyError, match="1"):
        mg.predict(Model(), [[1]])


def test_a_result_that_is_looked_up_or_chosen_is_the_value_itself():
    table, a = [[Value(1.0), Value(2.0)], [Value(3.0), Value(4.0)]], Value(5.0)
    row, larger = strict(lambda i: table[i]), strict(lambda x, i: max(x, table[i][1], 2 * x - 6))
    assert all(x is y for i in (0, 1, -2) for x, y in zip(row(i), table[i], strict=True))
    assert larger(a, 0) is a
    assert larger(Value(0.0), 1) is table[1][1]
    assert larger(Value(7.0), 1).data == 8
    assert programs(row) == programs(larger) == 1


@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_enum_members_and_keys_of_arguments_are_never_stale():
    check_program(with_enums, mg.jit)


def with_enums(jit):
    planet, w = enum.Enum("Planet", "A B C D E F G H I", module=__name__), Value(1.0)
    given, named = jit(lambda p, x: p.mass * x), jit(lambda x: planet.B.mass * x)
    keyed = jit(lambda rates: sum(key.data * rate for key, rate in rates.items()))
    seen = []
    for mass in 1.0, 2.0:
        for member in planet:
            member.mass = w.data = mass * member.value
        seen += [*(given(p, 1.0) for p in planet), named(1.0), keyed({w: 2.0})]
    return seen


@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_undoing_a_rehearsal_does_not_run_the_users_setters():
    class Doubling(dict):
        def __setitem__(self, key, x):
            super().__setitem__(key, 2 * x)

    class Halving:
        __slots__ = ("x",)

        def __setattr__(self, name, x):
            super().__setattr__(name, x / 2)

    def program(jit):
        a, b = Doubling(x=1.0), Halving()
        b.x = 1.0

        @jit
        def step(x):
            a["x"] += x
            b.x += x

        for x in XS:
            step(x)
        return a, b.x

    check_program(program, mg.jit)


def test_float32_state_is_not_widened():
    state = {"a": np.ones(2, np.float32)}

    def step(x):
        state["a"] = state["a"] * x

    strict(step)(2.0)
    mg.jit(step, strict=True, dtype="float32")(2.0)
    assert (state["a"].dtype, state["a"].tolist()) == (np.float32, [4, 4])


def test_a_view_of_a_record_is_not_taken_for_a_constant():
    records = np.zeros(1, [("rate", float)])
    first = records[0]
    with pytest.raises(mg.TraceError, match="`first`"):
        strict(lambda x: x * first["rate"])(1.0)


def test_a_ragged_table_compiles_once_for_each_length():
    words = [[(i * 7 + k) % 5 for k in range(1 + i % 3)] for i in range(60)]
    weights = [0.5, 1.5, -2.0, 3.0, 0.25]
    check(lambda t: sum(weights[k] for k in words[t % 60]), *range(70), most=3)
    check(lambda t: len(words[t]) * words[t][-1], *range(-60, 60), most=3)


@as_plain
def test_a_row_of_a_ragged_table_can_be_changed(jit):
    rows = [[float(i)] * (1 + i % 2) for i in range(6)]

    @jit
    def add(i, x):
        rows[i][0] += x
        return sum(rows[i])

    return [add(i % 6, x) for i, x in enumerate(XS * 3)], rows
