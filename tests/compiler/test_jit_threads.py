"""Threads, `fork` and Ctrl-C."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import micrograd_runst as mg
from micrograd_runst import Value


def test_calls_from_many_threads_at_once():
    threads, calls = 4, 40
    total, start = Value(0.0), threading.Barrier(threads, timeout=60)
    model = mg.nn.MLP(2, [8, 1], seed=0)
    expected = model([0.5, 1.0]).data

    @mg.jit(strict=True)
    def slow(xs):  # long enough for the native call to let other threads in
        return [sum(mg.sin(x * k) for k in range(200)) for x in xs]

    @mg.jit(strict=True)
    def add(x):
        total.data += x

    def work(seed):
        xs = np.random.default_rng(seed).normal(size=(calls, 30))
        for x in xs:
            start.wait()  # no thread gets past this alone
            np.testing.assert_allclose(slow(x), np.sin(np.outer(x, range(200))).sum(1), atol=1e-9)
            assert mg.predict(model, [[0.5, 1.0]])[0, 0] == pytest.approx(expected)
            add(1.0)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, range(threads)))
    finally:
        sys.setswitchinterval(interval)
    assert total.data == threads * calls


def test_a_function_may_wait_for_a_thread_that_calls_another():
    weight = Value(3.0)
    inner = mg.jit(lambda x: weight.data * x)

    @mg.jit
    def outer(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(inner, x).result(timeout=60) + weight.data

    with pytest.warns(RuntimeWarning, match="ThreadPoolExecutor"):
        assert outer(2.0) == 9


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_predicts():
    model, X = mg.nn.MLP(3, [32, 32, 1], seed=0), np.ones((20_000, 3))
    expected, stop = mg.predict(model, X), threading.Event()

    def keep_predicting():
        while not stop.is_set():
            mg.predict(model, X)

    (thread := threading.Thread(target=keep_predicting)).start()
    try:
        for _ in range(3):
            child = multiprocessing.get_context("fork").Process(
                target=lambda: os._exit(int((mg.predict(model, X) != expected).any())), daemon=True
            )
            child.start()
            child.join(60)
            assert child.exitcode == 0
    finally:
        stop.set()
        thread.join()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no timer signal here")
def test_ctrl_c_leaves_all_of_a_step_or_none():
    values, counts, state = [Value(0.0) for _ in range(3000)], [0.0] * 3000, {"steps": 0}

    @mg.jit(strict=True)
    def step():
        state["steps"] += 1
        for i, value in enumerate(values):
            value.data += 1
            counts[i] += 1

    step()
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(30):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
                while True:
                    step()
            assert {*(value.data for value in values), *counts} == {state["steps"]}
    finally:
        signal.signal(signal.SIGVTALRM, handler)
