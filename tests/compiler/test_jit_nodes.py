"""A compiled call on Values, or inside `grad` or another `jit`, is one node."""

import copy
import gc
import math
import pickle
import random
import weakref

import numpy as np
import pytest
from twice import assert_same, check_program, programs, strict

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.engine import topological_order


def swing(state, damping):
    angle, speed = state
    for _ in range(5):
        angle, speed = angle + 0.01 * speed, speed - 0.01 * (mg.sin(angle) + damping * speed)
    return [angle, speed]


def integrator(step, steps=50):
    def energy(start):
        state = [start[0], 0.0]
        for _ in range(steps):
            state = step(state, start[1])
        return state[0] ** 2 + state[1] ** 2

    return energy


def test_a_result_keeps_its_link_to_outside_values():
    w = Value(3.0)
    f = strict(lambda x: w * x)
    (f(2.0) * w).backward()
    assert w.grad == 12
    with mg.no_grad():
        assert f(2.0).data == 6.0 and not f(2.0)._prev
    assert strict(lambda x: w.data * Value(x))(2.0)._op == "*"


def test_so_does_one_that_runs_plainly_and_so_does_a_step():
    w = Value(3.0)
    with pytest.warns(RuntimeWarning):
        (mg.jit(lambda x: print(end="") or w * x)(2.0) * w).backward()
        assert w.grad == 12
        assert type(mg.jit(lambda x: print(end="") or (y := w * x).backward() or y)(2.0)) is Value


def test_each_call_adds_a_few_nodes_and_is_traced_once():
    step, start = strict(swing), [Value(1.0), Value(0.3)]
    energy = integrator(step)(start)
    assert len(topological_order(energy)) <= 3 * 50 + 3 and programs(step) == 2
    energy.backward()
    assert_same([x.grad for x in start], mg.grad(integrator(swing))([1.0, 0.3]))


@pytest.mark.parametrize(
    "transform",
    [
        mg.value_and_grad,
        mg.hessian,
        lambda f: f,
        lambda f: mg.grad(lambda x: mg.grad(f)(x)[0] ** 2),
    ],
)
@pytest.mark.parametrize("outer", [strict, lambda f: f])
def test_inside_derivatives_and_other_compiled_functions(transform, outer):
    fast = outer(transform(integrator(strict(swing), 12)))
    for start in [1.0, 0.3], [0.5, 0.1]:
        assert_same(fast(start), transform(integrator(swing, 12))(start))


def test_an_outer_trace_grows_by_the_calls_and_not_by_their_size():
    def nodes(steps):
        fast = strict(mg.grad(integrator(strict(swing), steps)))
        fast([1.0, 0.3])
        return fast.dispatcher.latest.nodes

    assert nodes(200) - nodes(100) < 100 * 12


def test_a_recurrent_step_with_weights_under_a_compiled_training_step_and_in_fit():
    class Recurrent(mg.nn.Module):
        def __init__(self, jit):
            layer = self.layer = mg.nn.Layer(4, 3, activation="tanh", seed=0)
            self.cell = jit(lambda h, x: layer([*h, x]))

        def __call__(self, xs):
            h = [0.0] * 3
            for x in xs:
                h = self.cell(h, x)
            return h[0] + h[1]

    def program(jit):
        model, X = Recurrent(jit), np.random.default_rng(0).normal(size=(5, 9))
        optimizer = mg.optim.SGD(model.layer.parameters(), 0.1)

        def step(xs):
            loss = (model(xs) - 1) ** 2
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss.data

        fast = jit(step)
        seen = [f(xs.tolist()) for f in (step, fast) for xs in X]
        history = mg.fit(model, X, X[:, 0], optimizer=optimizer, epochs=2, seed=0, strict=True)
        return seen, history.loss, model.layer.weights

    check_program(program)


def test_what_changes_after_the_call_changes_no_gradient():
    def program(jit):
        w, gain, rng, count = Value(2.0), [3.0], random.Random(0), [0]

        @jit
        def f(x):
            count[0] += 1
            return (w * x).sin() * gain[0] * rng.random() * count[0]

        def slope(x):
            y = f(x) * f(x)
            w.data, gain[0] = w.data + 1, gain[0] + 1
            return y

        x = Value(0.5)
        y = slope(x)
        x.data = 9.0
        twin_y, twin_x = pickle.loads(pickle.dumps((y, x)))
        for root in y, twin_y, slope(x):
            root.backward()
        return x.grad, twin_x.grad, w.grad, w.data, gain, count, rng.random()

    check_program(program)


def test_a_branch_or_a_result_that_is_not_used_lets_in_no_nan():
    def program(jit):
        both = jit(lambda x: (x * x, x.sqrt()))
        choose = jit(lambda x, root: root if x > 0 else x * 3)
        root = jit(mg.sqrt)

        def f(x):
            total = sum(both(x + k * x)[0] + choose(x * k, (x * k).sqrt()) for k in range(1, 5))
            return total + sum(root(x - k) if x > k else x for k in range(5))

        return [[g(x) for x in (0.0, 2.5)] for g in (mg.grad(f), jit(mg.grad(f)))]

    check_program(program)


def test_pictures_and_copies_see_the_plain_graph():
    a, b = Value(2.0), Value(-0.5)
    y = strict(lambda a, b: (a * b).tanh())(a, b) * 2
    y.backward()
    twin = copy.deepcopy(y)
    for root in y, twin:
        nodes = {node._op: node for node in mg.trace(root)[0]}
        assert nodes["tanh"].grad == 2 and "call" not in nodes
    assert mg.explain(y, a).gradient == pytest.approx(a.grad) == -(1 - math.tanh(1) ** 2)
    assert "tanh" in mg.draw_dot(strict(mg.tanh)(a)).source


def test_a_dropped_graph_is_freed_without_the_collector():
    f = strict(lambda x: x * x)
    f(Value(1.0))
    gc.disable()
    try:
        y = f(x := Value(2.0))
        y.backward()
        watched = weakref.ref(x)
        del x, y
        assert watched() is None
    finally:
        gc.enable()


def test_backward_resets_only_the_results_that_it_reaches():
    def f(x):
        square = x * x
        return square, 3 * square, (-square).relu(), 5 * x

    def program(jit):
        square, *others = jit(f)(x := Value(2.0))
        seen = []
        for result in (others[0], others[2], others[1]):
            result.backward()
            seen.append([float(square.grad), x.grad])
        return seen

    check_program(program)
