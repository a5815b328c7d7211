"""A call gives what the plain call gives: containers, types, graphs, and the very objects."""

import json
import pickle
from collections import namedtuple
from fractions import Fraction

import numpy as np
import pytest
from twice import assert_identical, check, check_program, hits, programs, strict

import micrograd_runst as mg
from micrograd_runst import Value

Pair = namedtuple("Pair", "left right")
XS = [1.0, -2.0, 3.0, -0.5]


def test_a_list_stays_a_list():
    fast = strict(lambda x: [x, 2 * x])
    assert fast(1.0) + fast(10.0) == [1, 2, 10, 20]
    assert json.dumps(fast(1.0)) == "[1.0, 2.0]"
    assert strict(lambda n: [n])(10)[0] ** 30 == 10**30


@pytest.mark.parametrize(
    "f",
    [
        lambda x: [[x, 1], [2, x]],
        lambda x: {"a": (x, [x] * 5), 2: None, "text": "same"},
        lambda x: Pair(x > 0, [round(x), x]),
        lambda x: (row := [x], row, [row]),
        lambda x: (np.array([x, 1.0]), np.array([x, x]) > 0, np.arange(2) * round(x)),
        lambda x: (np.exp(x), np.sum([x, x]), np.array([x]).tolist(), np.zeros((0, 2))),
        lambda x: (y := Value(x) * 2, y, [y + 1], np.array([y, y * y])),
        lambda x: max(Value(x), 0.0) * 2,
        lambda x: (x, Fraction(1, 3), 10**30, range(3)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_containers_and_types(f):
    fast = strict(f)
    for x in XS:
        found, expected = fast(x), f(x)
        if isinstance(expected, tuple) and Fraction in map(type, expected):
            assert found == expected
        else:
            assert_identical(found, expected)
    assert (programs(fast), hits(fast)) == (1, len(XS))


def test_numbers_keep_their_types():
    check(lambda xs: [x * 2 for x in xs], [1, 2.5], [1.5, 2], most=2)
    check(lambda a: a * 2, np.ones(2, np.float32), np.ones(2, np.int64), most=2)
    check(lambda d: [*d], {1: 0.5}, {1.0: 0.5}, most=2)
    assert mg.jit(lambda x: x / 3)(Fraction(1)) == Fraction(1, 3)


def test_a_steps_loss_is_a_value_with_its_graph():
    def program(jit):
        w, seen = Value(2.0), []

        @jit
        def step(x):
            loss = (w * x - 1) ** 2
            w.grad = 0
            loss.backward()
            w.data -= 0.1 * w.grad
            return loss

        losses = [step(x) for x in XS]
        for loss in losses:
            nodes, _ = mg.trace(loss)
            seen.append([loss.grad, w in nodes, sorted((x._op, x.grad) for x in nodes - {w})])
        step(1.0).backward()
        return losses, seen, w.grad, pickle.loads(pickle.dumps(step(2.0)))

    check_program(program, ints_may_be_floats=True)


def test_a_running_mean_does_not_cut_the_graph():
    w, mean = Value(2.0), Value(0.0)

    @strict
    def f(x):
        mean.data = 0.9 * mean.data + 0.1 * x
        return (w * (x - mean.data) - 1) ** 2

    (f(1.0) + 0.1 * w * w).backward()
    assert w.grad == pytest.approx(1.84)


def test_a_leaf_that_is_returned_gets_its_gradient():
    @strict
    def f(number):
        x = Value(number, label="x")
        return x, x * x

    x, y = f(3.0)
    y.backward()
    assert (x.grad, x.label, y._prev, y._op) == (6, "x", {x}, "*")


def test_an_argument_or_an_outside_object_comes_back_itself():
    table, previous = np.arange(3.0), None

    def bump(q):
        q += 1
        return q

    for q in np.zeros(2), np.ones(2):
        before = q.copy()
        assert strict(bump)(q) is q and (q == before + 1).all()
    assert strict(lambda x: (x, table))(1.0)[1] is table
    previous = np.zeros(2)

    @strict
    def remember(q):
        nonlocal previous
        change, previous = q - previous, q
        return change

    for q in np.ones(2), np.full(2, 3.0):
        remember(q)
        assert previous is q


def test_two_arrays_change_places():
    def program(jit):
        a, b = np.zeros(2), np.ones(2)
        first = a

        @jit
        def step(x):
            nonlocal a, b
            b[:] = a + x
            a, b = b, a

        return [[step(x), a is first, a.copy(), first.copy()] for x in XS]

    check_program(program)


def test_a_choice_between_objects_gives_the_chosen_one():
    a, b = [1.0], [2.0]
    fast = strict(lambda x: a if x > 0 else b)
    assert [fast(x) is (a if x > 0 else b) for x in XS] == [True] * 4 and programs(fast) == 1


@pytest.mark.filterwarnings("ignore:Cannot compile")
def test_views_are_views():
    def program(jit):
        A, x = np.arange(1.0, 10).reshape(3, 3), np.arange(4.0)

        @jit
        def eliminate(row):
            for i in range(3):
                A[i] -= 0.5 * row

        @jit
        def shift(a, b):
            for i in range(3):
                b[i] += a[i]

        eliminate(np.ones(3))
        eliminate(A[0])
        shift(np.ones(3), np.ones(3))
        shift(x[:3], x[1:])
        tail = jit(lambda x: x[1:])(x)
        tail += 1
        return A, x

    check_program(program, mg.jit)


def test_a_history_is_appended_to():
    def program(jit):
        w, history, losses = Value(2.0), [0.5], []

        @jit
        def step(x):
            (loss := (w * x) ** 2).backward()
            history.append(loss.data)
            losses.append((loss, {"x": x}))

        for x in XS:
            step(x)
            history.pop(0)
        assert not hasattr(step, "dispatcher") or (programs(step), hits(step)) == (1, 4)
        return history, losses, w.grad

    check_program(program)


def test_bools_in_containers_are_data():
    def target(batch):
        return sum(r if done else r + 0.9 * q for r, q, done in batch)

    rng = np.random.default_rng(0)
    check(target, *([(0.5, 2.0, bool(x)) for x in rng.random(16) < 0.5] for _ in range(9)))


def test_a_changed_label_is_seen():
    w = Value(1.0)
    fast = strict(lambda x: len(w.label) * x)
    before = fast(1.0)
    w.label = "weight"
    assert (before, fast(1.0)) == (0, 6)


def test_a_total_that_a_branch_leaves_alone_is_still_the_very_value():
    z = Value(1.0)

    @mg.jit
    def overwrite(y):
        v = z
        if y > 0:
            v = v + z
        v.data = 9.0
        return v

    assert overwrite(1.0) is not z and z.data == 1
    assert overwrite(-1.0) is z and z.data == 9


def test_a_backward_pass_through_a_steps_loss_reaches_its_other_results():
    w = Value(2.0)

    @mg.jit(strict=True)
    def step(x):
        loss = ((prediction := w * x) - 1) ** 2
        loss.backward()
        return loss, prediction

    loss, prediction = step(1.0)
    (2 * loss).backward()
    assert prediction.grad == 4


def test_two_results_that_are_one_array_stay_one():
    kept = {"a": np.ones(2)}

    @mg.jit
    def f(x):
        b = np.array([x, x])
        if x > 0:
            kept["a"] = b
        if x > 5:
            b = b * 2
        return b

    assert [f(x) is kept["a"] for x in (1.0, 2.0, -1.0, 6.0)] == [True, True, False, False]


def test_a_remainder_of_zero_has_the_sign_of_the_divisor():
    remainder = mg.jit(lambda x, y: x % y, strict=True)
    assert [repr(remainder(x, -x)) for x in (-2.0, 2.0)] == ["0.0", "-0.0"]


def test_a_result_that_is_also_one_choice_of_another_keeps_its_own_graph():
    w, z = Value(0.5), Value(-0.3)

    @mg.jit
    def step(x):
        (u := w * x).backward()
        return max(u, z), u

    step(1.0)
    w.grad = 0
    larger, u = step(-4.0)
    u.backward()
    assert larger is z and (w.grad, z.grad) == (-8, 0)


def test_code_without_source_may_write_to_what_min_has_chosen():
    scope = {"centres": [[0.0, 0], [5.0, 0]]}
    exec("def count(x): min(centres, key=lambda c: abs(c[0] - x))[1] += 1", scope)
    count = mg.jit(scope["count"])
    for x in 1.0, 4.0, 6.0:
        count(x)
    assert scope["centres"] == [[0, 1], [5, 2]]


def test_a_row_that_a_loop_repeats_is_one_list():
    @mg.jit
    def repeated(x, count):
        row = [x, 2 * x]
        return [row for _ in range(count)]

    for count in 2, 3:
        rows = repeated(1.0, count)
        assert rows == [[1, 2]] * count and rows[0] is rows[-1]
