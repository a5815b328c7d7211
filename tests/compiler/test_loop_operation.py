"""Compiled loops and tapes against `evaluate`, and `evaluate` against plain Python."""

import math
import random
import signal
from itertools import product

import numpy as np
import pytest

from micrograd_runst.compiler import heap, plan
from micrograd_runst.compiler.cache import LRUCache
from micrograd_runst.compiler.evaluate import evaluate
from micrograd_runst.compiler.graph import Graph, Loop, Scatter, TraceError
from micrograd_runst.compiler.heap import tape_of
from micrograd_runst.compiler.passes import loops
from micrograd_runst.compiler.program import Program

FLOAT = np.dtype("float64")


@pytest.fixture(params=["inlined", "called"])
def either_way(request, monkeypatch):
    """A small body is inlined. The same tests must pass when it is called as a large one is."""
    if request.param == "called":
        monkeypatch.setattr(loops, "LONGEST_INLINED", -1)
        monkeypatch.setattr(plan, "_compilations", LRUCache(0))


def evaluated(graph, inputs, outputs):
    numbers = []
    evaluate(graph, inputs, numbers, len(graph))
    return [numbers[node] for node in outputs]


def run(program, inputs, outputs):
    for address, number in zip(program.addresses(list(inputs)), inputs.values()):
        if address >= 0:
            program.memory[address] = number
    program.run()
    return program.memory[program.addresses(outputs)].tolist()


def check(graph, inputs, outputs):
    """Return the outputs, which must be the same compiled, in a second run too."""
    program, expected = Program(graph, outputs, FLOAT), evaluated(graph, inputs, outputs)
    for _ in range(2):
        np.testing.assert_allclose(run(program, inputs, outputs), expected, rtol=1e-9, atol=1e-11)
    return expected


def count_down(body, left):
    return body.add("sub", (left, body.constant(1.0)))


def fibonacci():
    """Carries the turns left and two numbers, and sums and tapes the first of these."""
    body = Graph()
    left, a, b, unread = body.inputs(4)
    outputs = [count_down(body, left), b, body.add("add", (a, b)), a, a, left]
    return Loop(body, [left, a, b, unread], outputs, 3, 1)


def with_fibonacci():
    graph = Graph()
    (n,) = graph.inputs(1)
    return graph, n, graph.loop(fibonacci(), [n, graph.constant(0.0), graph.constant(1.0), n])


def test_a_loop_carries_sums_and_tapes(either_way):
    graph, n, results = with_fibonacci()
    turns, tape, *others = results
    assert check(graph, {n: 6.0}, [turns, *others]) == [6, 0, 8, 13, 12]
    rows = [[0, 6], [1, 5], [1, 4], [2, 3], [3, 2], [5, 1]]
    assert evaluated(graph, {n: 6.0}, [tape]) == [rows]
    program = Program(graph, [tape], FLOAT)
    for count in 6, 0:
        (number,) = run(program, {n: count}, [tape])
        assert program.read_tape(number, 2).tolist() == rows[:count]
        assert program.turns == count


@pytest.mark.parametrize("condition", [0.0, -0.0, math.nan])
def test_a_loop_may_take_no_turns(either_way, condition):
    graph, n, (turns, _, _, *others) = with_fibonacci()
    assert check(graph, {n: condition}, [turns, *others]) == [0, 0, 1, 0]


@pytest.mark.parametrize("size", [2, 3, 21])
def test_carried_numbers_are_assigned_at_once(either_way, size):
    body, graph = Graph(), Graph()
    left, *ring = inputs = body.inputs(1 + size)
    loop = Loop(body, inputs, [count_down(body, left), *ring[1:], ring[0]], 1 + size, 0)
    given = graph.inputs(1 + size)
    finals = graph.loop(loop, given)[3:]
    numbers = dict(zip(given, [5.0, *range(size)]))
    assert check(graph, numbers, finals) == [(i + 5) % size for i in range(size)]


@pytest.mark.parametrize("index", [-1, -0.5, 3, 1e300, math.inf, -math.inf, math.nan, 0, 2])
def test_a_row_that_does_not_exist_is_zeros(index):
    graph, rows = Graph(), np.arange(1.0, 7.0).reshape(3, 2)
    tape, i = graph.inputs(2)
    outputs = [*graph.row(tape, i, 2), *graph.row(tape, i, 50), *graph.row(graph.constant(0), i, 2)]
    expected = [*(rows[index] if index in (0, 2) else [0, 0]), *[0] * 52]
    number, _alive = tape_of(rows)
    assert evaluated(graph, {tape: rows.tolist(), i: index}, outputs) == expected
    assert run(Program(graph, outputs, FLOAT), {tape: number, i: index}, outputs) == expected


def summing_a_tape(width):
    body = Graph()
    left, tape = body.inputs(2)
    index = count_down(body, left)
    return Loop(body, [left, tape], [index, *body.row(tape, index, width)], 1, width)


def triangle():
    """For each k up to n, an inner loop tapes 1 to k and another sums them; the sums are taped."""
    inner, body, graph = Graph(), Graph(), Graph()
    (k,), (left,), (n,) = inner.inputs(1), body.inputs(1), graph.inputs(1)
    turns, tape, _ = body.loop(Loop(inner, [k], [count_down(inner, k), k], 1, 0), [left])
    total = body.loop(summing_a_tape(1), [turns, tape])[-1]
    turns, tape, _ = graph.loop(Loop(body, [left], [count_down(body, left), total], 1, 0), [n])
    return graph, n, graph.loop(summing_a_tape(1), [turns, tape])[-1]


@pytest.mark.parametrize("first_bytes", [0, 8, 16, 24, 40])
def test_the_heap_grows_under_nested_loops(either_way, monkeypatch, first_bytes):
    monkeypatch.setattr(heap, "FIRST_BYTES", 8 + first_bytes)
    graph, n, total = triangle()
    program = Program(graph, [total], FLOAT)
    for count in 0, 1, 300, 7:
        assert run(program, {n: count}, [total]) == [math.comb(count + 2, 3)]
        assert program.turns == count * (count + 3)


def test_a_tape_past_the_limit_is_refused_and_an_unread_one_is_not_stored(monkeypatch):
    monkeypatch.setattr(heap, "MOST_BYTES", 2**20)
    graph, n, (turns, tape, *_) = with_fibonacci()
    program = Program(graph, [turns, tape], FLOAT)
    with pytest.raises(MemoryError, match="Check that each loop ends"):
        run(program, {n: -1.0}, [turns])
    assert run(program, {n: 5.0}, [turns]) == [5]
    assert run(Program(graph, [turns], FLOAT), {n: 1e6}, [turns]) == [1e6]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
def test_an_endless_loop_can_be_interrupted(either_way):
    graph, n, (turns, *_) = with_fibonacci()
    program = Program(graph, [turns], FLOAT)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            run(program, {n: -1.0}, [turns])
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert run(program, {n: 5.0}, [turns]) == [5]


def test_evaluate_gives_up_on_an_endless_loop(monkeypatch):
    monkeypatch.setattr("micrograd_runst.compiler.evaluate.MOST_LOOP_OPERATIONS", 10_000)
    graph, n, total = triangle()
    with pytest.raises(TraceError, match="more than 10,000 operations"):
        evaluated(graph, {n: 200.0}, [total])
    assert evaluated(graph, {n: 3.0}, [total]) == [10]


@pytest.mark.parametrize("units", [5, 19, 32])
def test_a_recurrent_cell_agrees_with_numpy(units):
    body, graph = Graph(), Graph()
    (left,), state, weights = body.inputs(1), body.inputs(units), body.inputs(units**2)
    rows = [weights[i : i + units] for i in range(0, units**2, units)]
    new = [body.add("tanh", (body.add("dot", (*row, *state)),)) for row in rows]
    outer = [body.add("mul", (a, b)) for a in new for b in state]
    terms = [*outer, *new, outer[0]]  # one is repeated, and some are also carried
    outputs = [count_down(body, left), *new, *terms, *state]
    loop = Loop(body, [left, *state, *weights], outputs, 1 + units, len(terms))
    given = graph.inputs(len(loop.inputs))
    _, tape, _, *results = graph.loop(loop, given)
    results += graph.row(tape, graph.constant(6.0), units)

    rng = np.random.default_rng(0)
    states, w = [rng.normal(size=units)], rng.normal(size=(units, units)) / 3
    for _ in range(7):
        states.append(np.tanh(w @ states[-1]))
    total = sum(map(np.outer, states[1:], states))
    found = check(graph, dict(zip(given, [7.0, *states[0], *w.flat])), results)
    expected = [*states[-1], *total.flat, *sum(states[1:]), total[0, 0], *states[6]]
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_the_listing_shows_a_loop_and_only_the_work_that_is_needed():
    graph, _, (turns, tape, *_) = with_fibonacci()
    assert Program(graph, [tape], FLOAT).listing() == (
        "loop:  # tapes 2 number(s) a turn; in registers\n"
        "    scalar code: 2 operation(s), in 1 distinct block(s)"
    )
    assert "1 operation(s)" in Program(graph, [turns], FLOAT).listing()


def test_equal_loops_share_a_kernel():
    graph = Graph()
    totals = [graph.loop(fibonacci(), graph.inputs(4))[-1] for _ in range(12)]
    assert len(Program(graph, totals, FLOAT).plan.linked.kernels) == 1


def test_loops_are_refused_in_float32_and_in_batches():
    graph, n, (turns, *_) = with_fibonacci()
    with pytest.raises(TraceError, match="only in float64"):
        Program(graph, [turns], np.dtype("float32"))
    for batch in 1, 8:
        with pytest.raises(TraceError, match="without a batch"):
            Program(graph, [], FLOAT, in_order=[[n], [turns]], batch=batch)


def grow(rng, graph, nodes, tapes, depth):
    """Add random operations on `nodes` and on `tapes`, which are pairs of a node and a width."""

    def some(count):
        return tuple(rng.choices(nodes, k=count))

    def small_integer():
        scaled = graph.add("mul", (graph.add("sin", some(1)), graph.constant(4.3)))
        return graph.add("floor", (graph.add("abs", (scaled,)),))

    kinds = ["scalar"] * 5 + ["row"] * 2 + ["loop"] * 2 * (depth > 0)
    if rng.random() < 0.5:
        kinds += ["take", "scatter", "layer"]
    for kind in rng.choices(kinds, k=rng.randint(0, 10)):
        if kind == "scalar":
            mixed = graph.add(rng.choice(["add", "sub", "mul"]), some(2))
            nodes += [graph.add("sin", (mixed,)), graph.constant(rng.uniform(-1, 1))]
            nodes.append(graph.add("less", (nodes[-1], nodes[-2])))
        elif kind == "row" and tapes:
            tape, width = rng.choice(tapes)
            nodes += graph.row(tape, small_integer(), width)
        elif kind == "take":
            table = graph.add("table", some(5))
            nodes.append(graph.add("take", (table, small_integer(), graph.constant(5.0))))
        elif kind == "scatter":
            nodes += graph.add_several(Scatter(3), (small_integer(), small_integer(), *some(2)), 3)
        elif kind == "layer":
            x = some(9)
            nodes += [graph.add("tanh", (graph.add("dot", some(9) + x),)) for _ in range(17)]
        elif kind == "loop":
            carried, summed, width, invariants = (rng.choice([0, 1, 2, 3, 18]) for _ in range(4))
            body, inputs, made = random_body(rng, 1 + carried + invariants, tapes, depth - 1)
            outputs = [count_down(body, inputs[0]), *rng.choices(made, k=carried + summed + width)]
            products = [body.add("mul", pair) for pair in product(made[:4], made[-5:])]
            products = products if rng.random() < 0.3 else []
            outputs[1 + carried : 1 + carried] = products
            summed += len(products)
            given = [small_integer(), *some(carried + invariants), *(tape for tape, _ in tapes)]
            turns, tape, *rest = graph.loop(Loop(body, inputs, outputs, 1 + carried, summed), given)
            nodes += [turns, *rest]
            tapes = [*tapes, (tape, width)]
    return nodes


def random_body(rng, count, tapes, depth):
    body = Graph()
    inputs = body.inputs(count + len(tapes))
    inner_tapes = [(node, width) for node, (_, width) in zip(inputs[count:], tapes)]
    return body, inputs, grow(rng, body, list(inputs[:count]), inner_tapes, depth)


@pytest.mark.parametrize("seed", range(40))
def test_random_loops_agree_with_evaluate(seed):
    rng = random.Random(seed)
    graph, inputs, nodes = random_body(rng, 4, [], depth=rng.randint(1, 3))
    outputs = rng.sample(nodes, rng.randint(1, len(nodes)))
    check(graph, {node: rng.uniform(-1, 1) for node in inputs}, outputs)


def test_a_long_loop_that_divides_by_zero_gives_infinity(either_way):
    body, graph = Graph(), Graph()
    (left,), (n,) = body.inputs(1), graph.inputs(1)
    after = count_down(body, left)
    loop = Loop(body, [left], [after, body.add("div", (body.constant(1.0), after))], 1, 1)
    assert check(graph, {n: 50.0}, graph.loop(loop, [n])[-1:]) == [math.inf]
