"""Tracing leaves the user's objects as they are, whatever happens."""

import gc
import itertools
import random
import signal
import sys
import threading

import numpy as np
import pytest
from twice import check, check_program, hits, strict

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.compiler.runtime import cpython
from micrograd_runst.core.modes import recording


def exits(x):
    if x != x:
        raise SystemExit
    if x > 100:
        sys.exit(1)
    return x


def spins(x):
    if x < 0:
        while True:
            pass
    return x


def allocates(x):
    if x < 0:
        return sum([0.0] * 10**10) + np.ones(10**10).sum()
    if x > 100:
        return sum(range(10**15))
    return sum(itertools.count()) if x > 50 else x


def recurses(x):
    def count(n):
        return 1 if n == 0 else count(n - 1) + count(n - 1)

    return count(100) if x < 0 else x


@pytest.mark.parametrize("f", [exits, spins, allocates, recurses])
def test_a_side_that_is_not_taken_does_nothing(f):
    check(f, 1.0, 2.0)


def test_another_thread_loses_nothing_during_the_first_call():
    items, draws, is_tracing, has_finished = [1.0], [], threading.Event(), threading.Event()

    def work():
        is_tracing.wait(60)
        for _ in range(50):
            items.append(1.0)
            draws.append(random.random())
        has_finished.set()

    def pause(frame, event, argument):
        if frame.f_code.co_name == "f" and not is_tracing.is_set():
            is_tracing.set()
            has_finished.wait(60)

    def f(x):
        return x * items[0] + 0 * random.random()

    (thread := threading.Thread(target=work)).start()
    sys.setprofile(pause)
    try:
        assert strict(f)(2.0) == 2
    finally:
        sys.setprofile(None)
        thread.join()
    draws += [random.random() for _ in range(50)]
    assert len(items) == 51 and len(set(draws)) == 100


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no timer signal here")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_in_the_first_call_leaves_a_whole_step_or_none():
    rng, interrupted = random.Random(0), 0
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(40):
            weights, means, state = [Value(1.0) for _ in range(40)], [0.0] * 40, {"t": 0}

            def step(x, weights=weights, means=means, state=state):
                state["t"] += 1
                sum(w * x for w in weights).backward()
                for i, w in enumerate(weights):
                    means[i] += w.grad
                    w.data -= 1

            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, rng.uniform(0.001, 0.03))
                strict(step)(1.0)
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            except KeyboardInterrupt:
                interrupted += 1
            numbers = [*means, *(w.grad for w in weights), *(1 - w.data for w in weights)]
            assert {*map(type, numbers)} <= {float, int} and set(numbers) == {state["t"]}
            assert gc.isenabled() and recording.get()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
    assert interrupted


def test_a_refusal_leaves_everything_as_it_was():
    w, table, rng = Value(1.0), {"n": 0}, random.Random(0)
    stream = rng.getstate()

    def f(x):
        w.data, table["n"], table["new"] = x, rng.random(), [x]
        print(x)

    with pytest.raises(mg.TraceError):
        strict(f)(2.0)
    assert (w.data, table, rng.getstate()) == (1.0, {"n": 0}, stream)


def test_numbers_are_copied_by_python_where_its_objects_are_not_as_expected(monkeypatch):
    monkeypatch.setattr(cpython, "is_usable", lambda: False)
    monkeypatch.delattr(cpython, "_for_rows")

    def program(jit):
        model, means = mg.nn.MLP(2, [16, 1], seed=0), [0.0] * 65

        @jit
        def step(x):
            model(x).backward()
            for i, p in enumerate(model.parameters()):
                means[i] = 0.9 * means[i] + p.grad
                p.data -= 0.1 * means[i]

        for x in range(4):
            step([x / 2, 1.0])
        assert not hasattr(step, "dispatcher") or hits(step) == 4
        return model.parameters(), means

    check_program(program)


def test_a_break_leaves_the_rest_of_a_shared_iterator():
    def f(x):
        rest = iter(np.sin(np.arange(100.0)))
        for _, y in enumerate(rest):
            x = mg.sin(x + 0.3 * y)
            if x > 0.9:
                break
        return x + next(rest, 0.0)

    fast = mg.jit(f)
    assert [fast(x) for x in (0.5, 0.8, 0.2)] == pytest.approx([f(x) for x in (0.5, 0.8, 0.2)])
