"""Numbers that a step keeps in plain Python, and random draws."""

import random
import types

import numpy as np
import pytest
from twice import assert_same, check_program, hits, programs, strict

import micrograd_runst as mg
from micrograd_runst import Value

COUNT = 0


def test_state_is_current_after_each_call_and_may_be_changed_between_calls():
    def program(jit):
        global COUNT
        COUNT, total, seen = 0, 0, []
        ps = [Value(0.5 * i) for i in range(30)]
        momenta, stats, array = [0] * 30, {"best": 9.0, "n": 0}, np.zeros(3)
        box = types.SimpleNamespace(pair=(1.0, 2.0), mean=np.ones(2), counts=[0, 0, 0])

        @jit
        def step(x, i):
            global COUNT
            nonlocal total
            COUNT += 1
            total += x
            loss = sum((p - x) ** 2 for p in ps)
            loss.backward()
            for k, p in enumerate(ps):
                momenta[k] = 0.9 * momenta[k] + p.grad
                p.m = getattr(p, "m", 0) * 0.5 + p.grad**2
                p.data -= 0.1 * momenta[k] / (1 + p.m**0.5) / COUNT
                p.grad = 0
            if x < -1:
                stats["n"] += 1
                stats["best"] = min(stats["best"], loss.data)
            array[:] = array * 0.5 + x
            box.pair, box.mean = box.pair[::-1], 0.9 * box.mean + x
            box.counts[i] += 1
            return loss.data

        for i, x in enumerate([1.0, 0.5, 2.0, -2.0, 3.0, -1.5, 0.25, -3.0]):
            held = momenta[1], ps[1].data  # floats that we hold must not change
            seen += [step(x, i % 3), held, COUNT, total, momenta[:], [p.m for p in ps], dict(stats)]
            seen += [array.copy(), box.pair, box.mean, box.counts[:], [p.data for p in ps]]
            if i == 5:
                momenta[3], ps[2].m, COUNT, array[0] = 7, 0.0, 2, 5
        assert type(COUNT) is type(stats["n"]) is type(box.counts[0]) is int
        assert not hasattr(step, "dispatcher") or hits(step) >= 7
        return seen

    check_program(program)


def test_a_setting_that_the_caller_changescompiles_only_once_more():
    rate, batch = 0.0, np.zeros(2)
    fast = strict(lambda x: rate * x + batch.sum())
    for i in range(40):
        rate, batch = i / 2, np.full(2, float(i))
        assert fast(2.0) == 3 * i
    assert fast.dispatcher.budget.compiles == 2


def test_draws_follow_the_plain_stream():
    def program(jit):
        random.seed(1)
        np.random.seed(2)
        own, rng = random.Random(3), np.random.default_rng(4)

        @jit
        def f(x):
            kept = [x if random.random() < 0.5 else 0.0 for _ in range(3)]
            numbers = [own.gauss(x, 2), own.uniform(0, x), own.randrange(9), own.choice([x, 1.0])]
            arrays = rng.normal(x, size=2), rng.integers(5, size=2), np.random.rand(2) < 0.5
            return kept, numbers, arrays, np.random.randn(), random.Random(0).random()

        seen = [f(x) for x in (1.0, 2.0, 3.0, 4.0)]
        assert not hasattr(f, "dispatcher") or programs(f) == 1
        return seen, random.random(), own.random(), rng.random(), np.random.rand()

    check_program(program)


def test_a_draw_in_a_branch_is_made_only_if_the_branch_is_taken():
    def program(jit):
        rng = random.Random(0)
        f = jit(lambda x: rng.random() + (rng.random() if x > 0 else 0))
        return [f(x) for x in (1.0, -1.0, 1.0, -1.0, -1.0, 2.0)]

    check_program(program)


class Noisy(mg.nn.Module):
    rng = np.random.default_rng()

    def __init__(self):
        self.w = Value(1.0)

    def __call__(self, x):
        kept = self.w * x[0] if random.random() < 0.25 else self.w * 0
        return [kept, self.w * self.rng.normal(3, 2), self.w * random.choice([1, 5])]


def test_in_fit_draws_are_fresh_for_each_sample_and_the_seed_fixes_them():
    outputs = mg.predict(Noisy(), np.ones(20_000), strict=True)
    assert outputs.mean(axis=0) == pytest.approx([0.25, 3, 3], rel=0.06)
    assert outputs.std(axis=0) == pytest.approx([0.433, 2, 2], rel=0.06)

    def losses(seed):
        return mg.fit(Noisy(), [1] * 9, np.ones((9, 3)), epochs=3, seed=seed, strict=True).loss

    assert losses(0) == losses(0) != losses(1)


def test_a_step_in_the_style_of_microgpt():
    """It indexes by token, takes the builtin max of .data, and keeps Adam's moments in lists."""

    def program(jit):
        rng = random.Random(0)
        shapes = {"tokens": (5, 4), "places": (3, 4), "mix": (4, 4), "head": (5, 4)}
        weights = {
            name: [[Value(rng.gauss(0, 0.3)) for _ in range(n)] for _ in range(m)]
            for name, (m, n) in shapes.items()
        }
        ps = [p for matrix in weights.values() for row in matrix for p in row]
        means, squares = [0.0] * len(ps), [0.0] * len(ps)

        def times(matrix, x):
            return [sum(w * a for w, a in zip(row, x)) for row in matrix]

        def shares(scores):
            top = max(score.data for score in scores)
            grown = [(score - top).exp() for score in scores]
            return [each / sum(grown) for each in grown]

        @jit
        def step(word, t):
            earlier, losses = [], []
            for place, (token, following) in enumerate(zip(word, word[1:])):  # noqa: RUF007
                x = [a + b for a, b in zip(weights["tokens"][token], weights["places"][place])]
                earlier.append(x)
                attention = shares(times(earlier, times(weights["mix"], x)))
                x = [a.relu() + b for a, b in zip(times(list(zip(*earlier)), attention), x)]
                losses.append(-shares(times(weights["head"], x))[following].log())
            loss = sum(losses) / len(losses)
            loss.backward()
            for i, p in enumerate(ps):
                means[i] = 0.85 * means[i] + 0.15 * p.grad
                squares[i] = 0.99 * squares[i] + 0.01 * p.grad**2
                spread = (squares[i] / (1 - 0.99 ** (t + 1))) ** 0.5 + 1e-8
                p.data -= 0.01 * (1 - t / 200) * means[i] / (1 - 0.85 ** (t + 1)) / spread
                p.grad = 0
            return loss.data

        words = [[rng.randrange(5) for _ in range(rng.randint(2, 4))] for _ in range(200)]
        losses = [step(word, t) for t, word in enumerate(words)]
        assert jit is not strict or (programs(step), step.dispatcher.budget.hits) == (1, 200)
        return losses, means

    assert_same(program(strict), program(lambda f: f))
