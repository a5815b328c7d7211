"""Random programs with loops give the same results and derivatives plain and compiled."""

import linecache
import random
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twice import assert_same, hits

import micrograd_runst as mg

START = """
class Thing:
    def __init__(self, x):
        self.x = x

    def relax(self, target):
        self.x = 0.5 * self.x + 0.3 * target

def f(p, n, xs):
    a, b, c, k = p[0], 0.3, p[1] * 0.5, 0
    pair, thing, state, items = (0.1, p[1]), Thing(p[0]), {"x": 0.2}, [0.5, p[0], -0.4]
    v, path, total = np.stack([p[0], p[1] * 0.5]), [p[1] * 0.7], 0
    data = [0.01 * i for i in range(66)]
"""
END = """
    total += a * b + c + 0.01 * k + pair[0] * pair[1] + thing.x + state["x"] + sum(items)
    return total + v @ v + path[-1] + sum(x * x for x in path) / len(path)
"""


class Writer:
    """Each assignment shrinks its numbers, so that rounding errors do not grow over many turns."""

    def __init__(self, seed):
        self.pick, self.loops = random.Random(seed).choice, 0

    def variable(self, names):
        return self.pick(
            ["a", "b", "c", "a", "b", "p[0]", "p[1]", "pair[0]", "thing.x", "state['x']",
             "items[1]", "items[k % 3]", "v[0]", "path[-1]", *names, *names]
        )  # fmt: skip

    def number(self, names):
        forms = [
            "0.4 * {x} + 0.3 * {y}", "0.6 * mg.sin({x} + 0.5)", "0.5 * mg.tanh({x} * {y}) + 0.2",
            "0.5 * max({x}, {y} + 0.013)", "0.5 * abs({x} + 0.11)", "0.7 * {x} - 0.1", "{x}",
            "(0.5 * {x} if {t} else 0.1 - 0.4 * {y})", "0.25",
        ]  # fmt: skip
        x, y = self.variable(names), self.variable(names)
        return self.pick(forms).format(x=x, y=y, t=self.test(names))

    def test(self, names):
        x, y = self.variable(names), self.variable(names)
        return self.pick([f"{x} > 0.317", f"{x} < {y} - 0.123", "k % 3 == 1", "k > 40", "n > 2"])

    def block(self, depth, names, in_loop):
        count = self.pick([1, 2, 3])
        lines = [x for _ in range(count) for x in self.statement(depth, names, in_loop)]
        return ["    " + line for line in lines]

    def statement(self, depth, names, in_loop):
        kinds = ["assign"] * 4 + ["store"] * 3 + ["jump"] + ["if", "loop"] * (depth > 0)
        kind, x, y = self.pick(kinds), self.number(names), self.number(names)
        if kind == "assign":
            simple = [f"{name} = {x}" for name in "abc"]
            return [self.pick([*simple, f"a, b = b, {x}", f"total += 0.1 * ({x})", "k += 1"])]
        if kind == "store":
            stores = [
                f"pair = (pair[1], {x})", f"thing.relax({x})", f"thing.x = {x}",
                f"state['x'] = {x}", f"state = {{'x': {x}}}", f"items[{self.pick('012')}] = {x}",
                f"items[k % 3] = {x}", f"items = [0.5 * z + 0.2 * ({x}) for z in items]",
                f"v = 0.5 * np.tanh(v[::-1]) + 0.2 * ({x})", f"v[1] = {x}", "v *= 0.9",
                f"path.append({x})", f"path.append({x})", f"path += [{x}, {y}]",
                "b = 0.5 * max(path)", "path = [path[-1]]", "a = 0.5 * path[len(path) // 2]",
                f"path[-1] = {x}", f"data[-1] = {x}", "items = items[1:] + items[:1]",
                f"c = sum(mg.sin(z * ({x})) for z in xs) / (2 + len(xs))",
            ]  # fmt: skip
            return [self.pick(stores)]
        if kind == "jump":
            jump = self.pick([f"return total + {x}"] + ["break", "continue"] * 2 * in_loop)
            return [f"if {self.test(names)}:", f"    {jump}"]
        if kind == "loop":
            return self.loop(depth, names, in_loop)
        lines = [f"if {self.test(names)}:", *self.block(depth - 1, names, in_loop)]
        return lines + self.pick([[], ["else:", *self.block(depth - 1, names, in_loop)]])

    def loop(self, depth, names, is_inner=False):
        """Each heading comes with the numbers that it gives the body. Inner loops are short."""
        self.loops += 1
        i, x, y = (f"{letter}{self.loops}" for letter in "ixy")
        index, start = f"mg.cos({i})", self.variable(names)
        headings = [
            ([f"for {i} in range(n):"], [index]),
            ([f"for {i} in range(n + 1, 0, -2):"], [index]),
            ([f"for {i} in range(3):"], [index]),
            ([f"for {x} in xs:"], [x]),
            ([f"for {i} in range(len(xs)):"], [f"xs[{i}]"]),
            ([f"for {i}, {x} in enumerate(reversed(xs)):"], [index, x]),
            ([f"for {x}, {y} in zip(xs, xs[1:]):"], [x, y]),
            ([f"{x} = 1.03 + {start} ** 2", f"while {x} > 0.4:", f"    {x} *= 0.6"], [x]),
            ([f"{i} = 0", "while True:", f"    {i} += 1", f"    if {i} > n: break"], [index]),
        ]  # fmt: skip
        if not is_inner:
            headings += 2 * [
                ([f"for {i} in range(70):"], [index]),
                ([f"for {x} in np.linspace(-1, 1, 66):"], [x]),
                ([f"for {x} in path[:20]:"], [x]),
                ([f"for {i}, {x} in enumerate(data):"], [index, x]),
                ([f"{i} = 0", f"while {i} < 75:", f"    {i} += 1"], [index]),
            ]
        heading, more = self.pick(headings)
        # The variables soon forget a mistake in an early turn, but the total does not.
        lines = [*heading, f"    total += 0.1 * mg.sin({self.variable(names + more)})"]
        lines += self.block(depth - 1, names + more, True)
        return lines + self.pick([[]] * 5 + [["else:", f"    b = {self.number(names)}"]])

    def program(self):
        depths = self.pick([[1], [2], [3], [1, 1], [1, 2], [2, 1]])
        lines = [x for depth in depths for x in self.loop(depth, [])]
        return START + "\n".join("    " + line for line in lines) + END


def function_of(source):
    name, scope = f"<random loops {hash(source)}>", {"mg": mg, "np": np}
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), scope)
    return scope["f"]


def forward(f):
    return lambda p, n, xs: mg.jvp(lambda p: f(p, n, xs), (p,), (np.array([1.0, -2.0]),))


TRANSFORMS = {
    "value": lambda f: f,
    "grad": mg.value_and_grad,
    "jvp": forward,
    "hessian": mg.hessian,
}


def compare(seed, transform):
    plain = TRANSFORMS[transform](function_of(Writer(seed).program()))
    fast, rng = mg.jit(plain), np.random.default_rng(seed)
    for n, length in (3, 9), (5, 11), (0, 10), (1, 1), (4, 0), (6, 12):
        arguments = rng.uniform(-1, 1, 2), n, rng.uniform(-1, 1, length).tolist()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a loop that does not fit may run plainly
            found = fast(*arguments)
        assert_same(found, plain(*arguments))
    return fast


@pytest.mark.parametrize("transform", TRANSFORMS)
@settings(max_examples=6)
@given(st.integers(0, 10**9))
def test_plain_and_compiled_loops_agree(transform, seed):
    compare(seed, transform)


def test_most_of_the_random_programs_run_compiled_code():
    assert sum(hits(compare(seed, "value")) for seed in range(5)) >= 25  # of 30 calls
