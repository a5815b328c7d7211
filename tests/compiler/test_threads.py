"""Threads change how long things take, and nothing else."""

import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import micrograd_runst as mg
from micrograd_runst.compiler.llvm import machine
from micrograd_runst.compiler.passes import link
from micrograd_runst.compiler.runtime import threads

X = np.random.default_rng(0).normal(size=(700, 37))
y = np.sin(X[:, :3])


def network():
    return mg.nn.MLP(37, [75, 70, 3], activation="tanh", seed=0)


def trained(batch_size, dtype):
    model = network()
    history = mg.fit(model, X, y, epochs=2, batch_size=batch_size, seed=0, dtype=dtype)
    return history.loss, [p.data for p in model.parameters()], mg.predict(model, X).tolist()


@pytest.fixture(autouse=True)
def no_limit_but_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_limit", threads._Limit())
    monkeypatch.setattr(threads, "_quota", lambda: 99)


def workers():
    return [t for t in threading.enumerate() if t.name.startswith("micrograd_runst")]


@pytest.mark.parametrize(("batch_size", "dtype"), [(203, "float64"), (90, "float32")])
def test_any_number_of_cores_gives_the_same_bits(monkeypatch, batch_size, dtype):
    monkeypatch.setattr(threads, "WORTH_A_WORKER", 1)
    results = []
    for count in 1, 2, 5:
        monkeypatch.setattr(threads, "cores", lambda count=count: frozenset(range(count)))
        results.append(trained(batch_size, dtype))
    assert workers()
    assert results[0] == results[1] == results[2]


def test_a_shared_step_is_the_step_that_numpy_takes(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: frozenset(range(3)))
    model = mg.nn.MLP(37, [150, 3], activation="tanh", seed=0)
    (W, b), (V, c) = [(np.array(k.weights), np.array(k.biases)) for k in model.layers]
    optimizer = mg.optim.SGD(model.parameters(), 0.1)
    mg.fit(model, X, y, optimizer=optimizer, epochs=1, batch_size=300, shuffle=False)
    for rows in np.split(np.arange(700), [300, 600]):
        hidden = np.tanh(X[rows] @ W.T + b)
        late = 0.1 * 2 * (hidden @ V.T + c - y[rows]) / y[rows].size
        early = late @ V * (1 - hidden**2)
        W, b, V, c = W - early.T @ X[rows], b - early.sum(0), V - late.T @ hidden, c - late.sum(0)
    np.testing.assert_allclose(model.layers[0].weights, W, atol=1e-13)
    np.testing.assert_allclose(model.layers[1].weights, V, atol=1e-13)


def test_workers_sleep_between_jobs(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: frozenset(range(2)))
    trained(203, "float64")
    deadline = time.monotonic() + 10
    while any(frame.f_code.co_name == "_serve" for frame in sys._current_frames().values()):
        assert time.monotonic() < deadline
        time.sleep(0.001)
    assert workers()


def test_two_threads_can_train_at_once(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: frozenset(range(2)))
    expected = trained(203, "float64")
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(trained, [203] * 2, ["float64"] * 2)) == [expected] * 2
    with threads._pool_of(2):
        assert trained(203, "float64") == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a thread its cores")
def test_a_process_that_is_pinned_to_one_core_asks_for_no_help(monkeypatch):
    allowed = os.sched_getaffinity(0)
    offered = []
    monkeypatch.setattr(threads.ThreadPoolExecutor, "submit", offered.append)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        trained(203, "float64")
    finally:
        os.sched_setaffinity(0, allowed)
    assert not offered


@pytest.mark.parametrize(
    ("setting", "most"), [("1", 1), (" 3 ", 3), ("2,1", 2), ("64", 8), ("", 8), ("0", 8), ("x", 8)]
)
def test_omp_num_threads_is_a_limit(monkeypatch, setting, most):
    monkeypatch.setattr(threads, "cores", lambda: frozenset(range(8)))
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    sizes, pool_of = [1], threads._pool_of
    monkeypatch.setattr(threads, "_pool_of", lambda size: sizes.append(size) or pool_of(size))
    trained(203, "float64")
    assert max(sizes) == most


def test_a_cpu_quota_is_a_limit_once_there_is_enough_work_to_use_it_up(monkeypatch):
    monkeypatch.undo()
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "cores", lambda: frozenset(range(8)))
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    monkeypatch.setattr(threads, "_quota", threads._quota.__wrapped__)
    limit = threads._Limit()
    assert [limit.threads_for(0.6 * threads.WORTH_AN_IMPORT) for _ in range(3)] == [8, 3, 3]


def compare_with(expected):
    assert mg.jit(lambda x: mg.erf(x) * x - x)(0.0) == 0
    assert trained(203, "float64") == expected


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_has_its_own_workers_and_locks(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: frozenset(range(2)))
    expected = trained(203, "float64")
    machine._llvm_lock.acquire()  # as if another thread were compiling
    threading.Timer(0.1, machine._llvm_lock.release).start()
    child = multiprocessing.get_context("fork").Process(target=compare_with, args=[expected])
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize(("with_help", "helped_turns"), [(0.6, 39), (1.4, 8)])
def test_workers_are_used_only_while_they_help(with_help, helped_turns):
    timings, choices = threads._Timings(), []
    for _ in range(40):
        choices.append(timings.wants_help())
        timings.note(choices[-1], with_help if choices[-1] else 1.0)
    assert sum(choices) == helped_turns


def test_an_index_that_takes_much_work_is_checked_side_by_side(monkeypatch):
    class Routed(mg.nn.Module):
        def __init__(self):
            self.router, self.experts = network(), [mg.Value(1.0), mg.Value(2.0)]

        def __call__(self, x):
            return mg.take(self.experts, mg.where(self.router(x)[0] > 0, 1, 0))

    monkeypatch.setattr(link, "WORTH_THREADS", 0)
    monkeypatch.setattr(threads, "cores", lambda: frozenset(range(2)))
    history = mg.fit(Routed(), X, np.zeros(len(X)), epochs=2, strict=True)
    assert history.loss[1] < history.loss[0]
