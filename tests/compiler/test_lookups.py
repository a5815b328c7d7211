"""Look-ups with a traced index, against the same code run plainly."""

import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst.compiler import batches
from micrograd_runst.compiler.trace.recording import Recording
from micrograd_runst.compiler.trace.symbol import Symbol

sizes = st.sampled_from([1, 3, 70])


@settings(max_examples=15)
@given(st.integers(0, 10**6), sizes, st.sampled_from([1, 2, 12]), st.booleans())
def test_gradients_reach_only_the_entries_that_were_picked(seed, size, count, in_branch):
    rng = random.Random(seed)
    indices = [rng.randrange(-size, size) for _ in range(count)]
    x = [rng.uniform(1, 2) for _ in range(size)]
    for unpicked in set(range(size)) - {i % size for i in indices}:
        x[unpicked] = 0.0  # where a square root's slope is infinite

    def f(x, indices):
        table = [[mg.sqrt(a), a, 2.0] for a in x]
        rows = [mg.take(table, i) for i in indices]
        terms = [row[0] * row[1] ** row[2] for row in rows]
        return sum(mg.where(t > 2, t, 1.0) if in_branch else t for t in terms)

    expected, actual = (g(x, indices) for g in (mg.grad(f), mg.jit(mg.grad(f), strict=True)))
    np.testing.assert_allclose(actual, expected, rtol=1e-13, equal_nan=False)


@pytest.mark.parametrize("size", [4, 30])
def test_two_indices_and_second_derivatives(size):
    def f(x, i, j):
        table = [[a * b for b in x[:3]] for a in x]
        return mg.take(mg.take(table, i), j) ** 2 * mg.take(table, j)[0]

    x = np.linspace(1, 2, size)
    for derivative in mg.grad(f), mg.hessian(f):
        np.testing.assert_allclose(mg.jit(derivative)(x, -1, 2), derivative(x, -1, 2), rtol=1e-13)


def test_a_table_that_changes_between_look_ups():
    weights = [mg.Value(float(i)) for i in range(100)]

    def f(i):
        table, numbers = list(weights), [float(n) for n in range(100)]
        found = [mg.take(table, i), mg.take(numbers, i)]
        table[50], numbers[50] = table[3], 0.0
        found += [mg.take(table, i), mg.take(numbers, i)]
        weights[3].data += 10
        return [*found, mg.take(table, i)]

    assert list(mg.jit(f, strict=True)(50)) == [50, 50, 13, 0, 13]


@pytest.mark.parametrize("container", [list, np.array])
def test_a_row_that_changes_between_look_ups(container):
    def f(x, i):
        rows = [container([x * n, x + n]) for n in range(50)]
        found = []
        for table in rows, container([container(row) for row in rows]):
            found.append(mg.take(table, i)[1])
            table[7][1] = table[7][1] * 2
            found.append(mg.take(table, i)[1])
        return found

    assert list(mg.jit(f, strict=True)(1.0, 7)) == f(1.0, 7) == [8, 16, 8, 16]


def test_arrays_of_any_shape():
    table = np.arange(120.0).reshape(20, 3, 2)
    fast = mg.jit(lambda t, i: mg.take(t, i) * 2 + mg.take(table, i))
    np.testing.assert_array_equal(fast(table, 7), 3 * table[7])


def nodes_traced(rows, look_ups):
    graph = Recording()
    table = [[mg.Value(Symbol(graph, node)) for node in graph.inputs(4)] for _ in range(rows)]
    indices = [Symbol(graph, node) for node in graph.inputs(look_ups)]
    mg.sum([x * x for i in indices for x in mg.take(table, i)]).backward()
    return len(graph)


def test_another_look_up_costs_the_same_in_any_table():
    small, large = (nodes_traced(rows, 20) - nodes_traced(rows, 10) for rows in (100, 1000))
    assert small == large


def test_picking_from_a_softmax_leaves_no_masks_behind_it():
    @mg.jit
    @mg.grad
    def slopes(w, x, label):
        return mg.take(mg.softmax([mg.dot(w[i : i + 16], x) for i in range(16)]), label).log()

    loops = slopes.loops(np.ones(31), np.ones(16), 3)
    assert int(loops.splitlines()[-1].split()[2].replace(",", "")) < 700  # masks would double it


class Words(mg.nn.Module):
    """An embedding with a row for padding, which may also score the next word."""

    def __init__(self, count, is_tied):
        rng = random.Random(0)
        self.rows = [[mg.Value(rng.uniform(1, 2)) for _ in range(3)] for _ in range(count - 1)]
        self.is_tied = is_tied

    def __call__(self, words):
        table = [[0.0] * 3, *self.rows]
        x = [sum(map(mg.sqrt, column)) for column in zip(*(mg.take(table, w) for w in words))]
        return mg.logsumexp([mg.dot(row, x) for row in self.rows]) if self.is_tied else sum(x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize(("count", "words", "batch"), [(3, 1, 4), (80, 1, 16), (80, 5, 3)])
def test_an_embedding_trains_as_it_does_plainly(count, words, batch, is_tied):
    X = np.random.default_rng(0).integers(0, min(count, 9), (18, words))
    compiled, plain = Words(count, is_tied), Words(count, is_tied)
    fast, slow = (mg.optim.SGD(m.parameters(), 1e-4, momentum=0.5) for m in (compiled, plain))
    mg.fit(compiled, X, np.ones(18), optimizer=fast, epochs=1, batch_size=batch, shuffle=False)
    for start in range(0, len(X), batch):
        rows = X[start : start + batch].tolist()
        plain.zero_grad()
        (sum((plain(row) - mg.Value(1)) ** 2 for row in rows) / len(rows)).backward()
        slow.step()
    weights = [[p.data for p in model.parameters()] for model in (compiled, plain)]
    np.testing.assert_allclose(*weights, rtol=1e-12, equal_nan=False)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_plain_sgd_visits_only_the_rows_that_were_looked_up(dtype):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 90, (21, 4)), rng.normal(size=21)
    compiled, plain = (
        mg.nn.Sequential(mg.nn.Embedding(100, 3, seed=0), mg.nn.MLP(12, [1], seed=0))
        for _ in range(2)
    )
    fast, slow = (mg.optim.SGD(model.parameters(), 0.05) for model in (compiled, plain))
    mg.fit(compiled, X, y, optimizer=fast, epochs=1, batch_size=8, shuffle=False, dtype=dtype)
    for rows in np.split(np.arange(21), [8, 16]):
        plain.zero_grad()
        (sum((plain(X[i].tolist()) - y[i]) ** 2 for i in rows) / len(rows)).backward()
        slow.step()
    weights = [[p.data for p in model.parameters()] for model in (compiled, plain)]
    np.testing.assert_allclose(*weights, atol=1e-13 if dtype == "float64" else 1e-5)
    loops = list(batches._kept._entries.values())[-1][0].program.listing()
    assert not re.search(r"for .*[ijk] < [13]00\b", loops)


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_each_sample_has_its_own_gradients_for_a_table(rows):
    def f(x, indices):
        table = [[x[0] * (i + 1), x[1] + i, *[x[0]] * 70] for i in range(rows)]
        return sum(a * b for a, b, *_ in (mg.take(table, i) for i in indices))

    rng = np.random.default_rng(0)
    X, indices = rng.normal(size=(150, 2)), rng.integers(-rows, rows, (150, 3))
    expected = [mg.grad(f)(x, i) for x, i in zip(X[-4:], indices[-4:])]
    np.testing.assert_allclose(mg.vmap(mg.grad(f))(X, indices)[-4:], expected, rtol=1e-12)


@pytest.mark.parametrize("size", [3, 40])
def test_forward_mode_through_a_look_up(size):
    def f(p, i):
        table = [p[0] * k + p[1] ** 2 if k != 1 else 7.0 for k in range(size)]
        return [mg.sin(mg.take(table, (i + k) % size)) for k in range(4)]

    for derivative in mg.jacobian(f), mg.hessian(f):
        compiled = mg.jit(derivative, strict=True)
        for i in 0, 2:
            assert compiled([0.5, 2.0], i) == pytest.approx(derivative([0.5, 2.0], i))
