"""Random Python source means the same plain and compiled: results, gradients and state."""

import linecache
import math
import random
import warnings

from hypothesis import given, settings
from hypothesis import strategies as st
from twice import assert_same

import micrograd_runst as mg

SETUP = """
weights = [Value(0.5), Value(-0.75), Value(1.25)]
table, momenta, stats, count = [[0.5, -1.0], [2.0, 0.25], [-0.5, 1.5]], [0.0, 0.0], {"n": 0}, 0

def step(x, y, i):
    loss = helper(Value(x), Value(y), i) * weights[0]
    loss.backward()
    slopes = [w.grad for w in weights]
    for w in weights:
        w.data -= 0.01 * math.tanh(w.grad)
        w.grad = 0
    return loss.data, slopes

def helper(a, b, i):
    global count
    c = weights[1]
"""


class Writer:
    """Programs in which a, b and c are Values, and everything else is a plain number."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def value(self, depth=2):
        if not depth:
            return self.pick(["a", "b", "c", "weights[i]", "weights[2]", "weights[-1 - i]"])
        forms = [
            "({v} + {w})", "({v} * {w}).tanh()", "({v} - {n})", "{v}.sin()", "max({v}, {w})",
            "min({v}, {w}, a)", "abs({v} + 0.1)", "({v} if {t} else {w})",
            "[{v}, {w}][i % 2]", "{v}",
        ]  # fmt: skip
        parts = {"v": self.value(depth - 1), "w": self.value(depth - 1)}
        return self.pick(forms).format(**parts, n=self.number(), t=self.test(depth - 1))

    def number(self):
        return self.pick(
            ["0.3", "table[i][0]", "table[1][i % 2]", "momenta[0]", "math.cos(a.data)", "count % 3",
             "float(round(b.data + 0.013))", "rng.random()", "max(momenta)"]
        )  # fmt: skip

    def test(self, depth=1):
        simple = [
            f"{self.value(0)} > {self.number()} + 0.017",
            "-0.4 < b <= 0.7",
            "i == 1",
            "count % 2",
        ]
        if not depth:
            return self.pick(simple)
        a, b = self.test(0), self.test(0)
        return self.pick([a, f"({a} and {b})", f"({a} or not {b})", f"i in (0, 2) and {b}"])

    def block(self, depth, in_loop=False):
        lines = [x for _ in range(self.pick([1, 2, 3])) for x in self.statement(depth, in_loop)]
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        kind = self.pick(
            ["assign", "assign", "state", "jump"] + ["if", "if", "for", "while"] * (depth > 0)
        )
        if kind == "assign":
            return [f"{self.pick('abc')} {self.pick(['=', '=', '+='])} {self.value()}"]
        if kind == "state":
            mixed = (
                f"momenta[{self.pick(['0', '1', 'i % 2'])}] = 0.5 * momenta[1] + math.sin(c.data)"
            )
            return [self.pick([mixed, "count += 1", "stats['n'] += i", "table[i][1] *= -0.9"])]
        if kind == "jump":
            jump = self.pick([f"return {self.value(1)}"] + ["break", "continue"] * in_loop)
            return [f"if {self.test()}:", f"    {jump}"]
        if kind == "for":
            heading = f"for k in range({self.pick(['2', '3', 'i'])}):"
            return [heading, *self.block(depth - 1, True)]
        if kind == "while":
            return ["while abs(c) > 0.8:", "    c = c * 0.4"]
        lines = [f"if {self.test()}:", *self.block(depth - 1, in_loop)]
        for heading in self.pick([[], ["else:"], [f"elif {self.test()}:", "else:"]]):
            lines += [heading, *self.block(depth - 1, in_loop)]
        return lines


def run(source, compile):
    name = f"<random program {hash(source)}>"
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    scope = {"Value": mg.Value, "math": math, "rng": random.Random(0)}
    exec(__builtins__["compile"](source, name, "exec"), scope)
    step, rng, seen = compile(scope["step"]), random.Random(1), []
    for _ in range(12):
        seen += [step(rng.uniform(-2, 2), rng.uniform(-2, 2), rng.randrange(3)), scope["count"]]
        seen += [[w.data for w in scope["weights"]], scope["momenta"][:], scope["stats"]["n"]]
        seen += [row[:] for row in scope["table"]]
    return [seen, scope["rng"].random()], step


@settings(max_examples=40)
@given(st.integers(0, 10**9))
def test_plain_and_compiled_runs_agree(seed):
    writer = Writer(seed)
    source = SETUP + "\n".join([*writer.block(3), *writer.block(1), "    return a * b + c\n"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found, step = run(source, lambda f: mg.jit(f, strict=True))
    assert_same(found, run(source, lambda f: f)[0])
    assert step.dispatcher.budget.hits == 12
