"""Graphs that call graphs, against their plain meaning."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst.compiler import plan
from micrograd_runst.compiler.cache import LRUCache
from micrograd_runst.compiler.evaluate import evaluate
from micrograd_runst.compiler.graph import Callee, Check, Graph, Scatter
from micrograd_runst.compiler.passes import calls, inline
from micrograd_runst.compiler.program import Program
from micrograd_runst.compiler.runtime.threads import run_side_by_side

FLOAT = np.dtype(float)


@pytest.fixture(params=["called", "inlined"], scope="module")
def either_way(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "called":
            for limit in "TINY", "FEW_CALLS", "MOST_INLINED", "MOST_INLINED_IN_A_BATCH":
                patch.setattr(inline, limit, -1)
        yield


def plainly(graph, inputs, outputs):
    numbers = []
    evaluate(graph, inputs, numbers, len(graph))
    return [numbers[node] for node in outputs]


def compiled(graph, inputs, outputs):
    program = Program(graph, outputs, FLOAT, in_order=[list(inputs)])
    program.memory[program.addresses(list(inputs))] = list(inputs.values())
    program.run()
    return program.memory[program.addresses(outputs)]


def random_callee(rng, width, inner=None):
    """A layer of `width`. Its last outputs are a repeat, an input, a constant and a weight's."""
    graph = Graph()
    x, weights, unread = graph.inputs(width), graph.inputs(width * width), graph.inputs(1)
    rows = [weights[i : i + width] for i in range(0, len(weights), width)]
    y = [graph.add("tanh", (graph.add("dot", (*row, *x)),)) for row in rows]
    if inner:
        y = list(graph.call(inner, [*y, *weights, *unread])[:width])
    if rng.random() < 0.5:
        index, size = graph.add("less", (x[0], y[0])), graph.constant(2.0)
        y[0] = graph.add("take", (graph.add("table", (y[-1], weights[0])), index, size))
        y[-1] = graph.add_several(Scatter(2), (index, index, x[0], y[0]), 2)[1]
    extras = y[0], x[0], graph.constant(0.25), graph.add("sin", (weights[0],))
    return Callee(graph, [*x, *weights, *unread], [*y, *extras])


def random_calls(seed, width, rows, steps):
    rng, graph = random.Random(seed), Graph()
    callee = random_callee(rng, width, random_callee(rng, width) if seed % 3 == 0 else None)
    weights = [graph.inputs(width * width) for _ in range(rng.choice([1, 1, 2]))]
    x = graph.inputs(width * rows)
    states, outputs = [x[i : i + width] for i in range(0, len(x), width)], []
    for step in range(steps):
        results = [graph.call(callee, [*s, *weights[step % len(weights)], 0]) for s in states]
        states = [[graph.add("add", (y, rng.choice(r))) for y in r[:width]] for r in results]
        outputs.append(rng.choice(rng.choice(results)))
    inputs = {node: rng.uniform(-1, 1) for node in range(x.stop)}
    return graph, inputs, x, [*outputs, *(node for state in states for node in state)]


seeds, widths = st.integers(0, 10**6), st.sampled_from([1, 2, 9])


@settings(max_examples=12)
@given(seeds, widths, st.sampled_from([1, 3, 11, 40]), st.sampled_from([1, 4]))
def test_calls_in_turn_and_side_by_side(either_way, seed, width, rows, steps):
    graph, inputs, _, outputs = random_calls(seed, width, rows, steps)
    expected = plainly(graph, inputs, outputs)
    np.testing.assert_allclose(compiled(graph, inputs, outputs), expected, atol=1e-12)


@settings(max_examples=10)
@given(seeds, widths, st.sampled_from([1, 3, 16]))
def test_calls_for_each_sample_of_a_batch(either_way, seed, width, batch):
    graph, inputs, x, outputs = random_calls(seed, width, 1, 4)
    (share,) = graph.inputs(1)
    graph.per_sample.update([*x, share])
    own = [graph.add("select", (share, y, graph.constant(i + 0.0))) for i, y in enumerate(outputs)]
    program = Program(graph, [], FLOAT, in_order=([*x, share], own), batch=batch)
    addresses = program.addresses(list(inputs))
    program.memory[addresses[addresses >= 0]] = np.array([*inputs.values()])[addresses >= 0]
    table = np.random.default_rng(seed).uniform(-1, 1, (19, width))
    expected = [plainly(graph, inputs | dict(zip(x, row)) | {share: 1}, outputs) for row in table]
    np.testing.assert_allclose(run_side_by_side(program, table, len(own)), expected, atol=1e-12)


def swinging(steps):
    inner = Graph()
    angle, speed = inner.inputs(2)
    a, v, dt = angle, speed, inner.constant(0.001)
    for _ in range(4):
        v = inner.add("sub", (v, inner.add("mul", (dt, inner.add("sin", (a,))))))
        a = inner.add("add", (a, inner.add("mul", (dt, v))))
    callee, graph = Callee(inner, [angle, speed], [a, v]), Graph()
    state = graph.inputs(2)
    for _ in range(steps):
        state = graph.call(callee, state)
    return graph, {0: 1.0, 1: 0.0}, state


@pytest.mark.parametrize("is_spliced", [False, True])
def test_a_long_chain_of_calls_is_compiled_once_and_gives_the_same_bits(monkeypatch, is_spliced):
    monkeypatch.setattr(calls, "LONGEST_SPLICED", 400 * is_spliced)
    monkeypatch.setattr(plan, "_compilations", LRUCache(0))
    graph, inputs, state = swinging(2000)
    angle, speed = inputs.values()
    for _ in range(8000):
        speed -= 0.001 * np.sin(angle)
        angle += 0.001 * speed
    assert compiled(graph, inputs, state).tolist() == plainly(graph, inputs, state)
    assert plainly(graph, inputs, state) == pytest.approx([angle, speed], rel=1e-12)
    assert Program(graph, state, FLOAT).listing() == (
        "scalar code: 40,000 operation(s), in 1 distinct block(s)"
        if is_spliced
        else "call, 2,000 time(s):\n    scalar code: 20 operation(s), in 1 distinct block(s)"
    )


def test_a_callee_that_divides_by_zero_or_reads_nothing(either_way):
    inner = Graph()
    (x,) = inner.inputs(1)
    inverse = Callee(inner, [x], [inner.add("div", (inner.constant(1.0), x))])
    fixed = Callee(inner, [x], [inner.constant(7.0)])
    graph = Graph()
    inputs = dict(zip(graph.inputs(30), map(float, range(29, -1, -1))))
    outputs = [graph.call(callee, [node])[0] for callee in (fixed, inverse) for node in inputs]
    expected = [7.0] * 30 + [1 / n for n in range(29, 0, -1)] + [np.inf]
    assert compiled(graph, inputs, outputs).tolist() == plainly(graph, inputs, outputs) == expected


def test_a_callees_checks_become_the_callers():
    inner = Graph()
    (x,) = inner.inputs(1)
    inner.checks.append(Check(inner.add("less", (x, inner.constant(3.0))), x, "too large"))
    callee, graph = Callee(inner, [x], [inner.add("neg", (x,))]), Graph()
    assert [len(graph.call(callee, [node])) for node in graph.inputs(2)] == [1, 1]
    assert plainly(graph, {0: 1.0, 1: 5.0}, graph.checked_nodes()) == [True, 1.0, False, 5.0]


def test_a_model_that_calls_a_compiled_step_trains_as_it_does_plainly(either_way):
    layer = mg.nn.Layer(12, 12, activation="tanh", seed=0)
    step = mg.jit(lambda state: layer(state))

    class Recurrent(mg.nn.Module):
        def __init__(self):
            self.layer = layer

        def __call__(self, x):
            for _ in range(30):
                x = [1.1 * h for h in step(x)]
            return x[0]

    X, model = np.random.default_rng(0).normal(size=(20, 12)), Recurrent()
    (sum(model(row) ** 2 for row in X.tolist()) / len(X)).backward()
    expected = [p.data - 0.1 * p.grad for p in model.parameters()]
    optimizer = mg.optim.SGD(model.parameters(), 0.1)
    mg.fit(model, X, np.zeros(20), optimizer=optimizer, epochs=1, strict=True)
    np.testing.assert_allclose([p.data for p in model.parameters()], expected, atol=1e-12)
