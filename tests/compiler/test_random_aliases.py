"""Random programs that share and overwrite objects, in branches and loops, agree with plain ones.

The rehearsal is switched off, since it would hide a mistake that a later call could still meet.
"""

import linecache
import random
import re
import warnings

import numpy as np
import pytest
from twice import assert_identical, hits

import micrograd_runst as mg
from micrograd_runst.compiler.trace import rehearsal

START = """
class Box:
    pass

def f(x, n, u, p, w):
    y, v, q, z = 0.3, u * 0.5, [x * 0.5, 0.2], w * 0.5
    box, rows, nodes, seen = Box(), [], [], []
    box.u, box.p, box.w = u + 1, [0.1, 0.4], mg.Value(0.25)
"""
NAMES = {
    "N": ["x", "y"],
    "A": ["u", "v", "u", "v", "box.u"],
    "L": ["p", "q", "p", "q", "box.p"],
    "V": ["w", "z", "w", "z", "box.w"],
    "I": ["0", "1", "-1"],
}
NUMBERS = ["N", "N", "A[I]", "L[I]", "V.data", "0.5 * N + 0.1", "float(np.sin(N + A[I]))"]
STATEMENTS = [
    "N = float(X)", "N = float(0.5 * X - 0.2)", "seen.append(float(X))",
    "A = A", "A = 0.5 * A + X", "A = -A", "A = np.sin(A)", "A = A.copy()", "A = A[::-1]",
    "A = halved(A)", "A[I] = X", "A *= 0.5", "A[:] = A * 0.5", "A = A if X > 0.2 else A",
    "u, v = v, u", "rows.append(A)", "rows.append(A * 0.5)", "rows.append(A.copy())",
    "L = L", "L = [float(X), float(X)]", "L = L[::-1]", "L = list(L)", "L[I] = float(X)",
    "L[I] *= 0.5", "L.reverse()", "L = [0.5 * item for item in L]", "L = L if X > 0.2 else L",
    "V = V", "V = (V * V + X).tanh()", "V = V + V * 0.1", "V = V * 0.5", "V.data *= 0.5",
    "V = max(V, V, key=lambda node: node.data)", "V = [V, V][int(X > 0.2)]",
    "nodes.append(V)", "nodes.append(V * 0.5)",
]  # fmt: skip
HEADINGS = [
    "if X > 0.2:", "if X < X:", "if n > 2:", "for _ in range(n):", "for _ in range(n):",
    "for _ in range(3):", "with mg.no_grad():",
]  # fmt: skip
RESULTS = [
    "A", "A * 1", "(A[I], rows)", "sum(row[0] for row in rows) + A[I]", "L", "list(L)",
    "V", "V * 1", "V.data", "(V.data, nodes)", "sum(nodes, V)", "(X, seen)",
]  # fmt: skip


def halved(array):
    return array * 0.5


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        # Each program keeps to a few statements and names, so that they meet more often.
        sort = self.rng.choice(["A", "L", "V", "[ALVX]"])
        statements, self.results = (
            [x for x in xs if re.search(sort, x)] for xs in (STATEMENTS, RESULTS)
        )
        self.statements = self.rng.sample(statements, self.rng.randint(3, 8))
        self.names = {key: self.rng.sample(names, 2) for key, names in NAMES.items()}

    def filled(self, text):
        """Replace each capital letter that stands alone by something of that sort."""

        def pick(letter):
            is_number = letter[0] == "X"
            return self.filled(self.rng.choice(NUMBERS if is_number else self.names[letter[0]]))

        return re.sub(r"\b[NALVIX]\b", pick, text)

    def block(self, depth, is_in_a_loop):
        lines = []
        for _ in range(self.rng.randint(1, 4)):
            if depth and self.rng.random() < 0.3:
                lines += self.compound(depth, is_in_a_loop)
            elif is_in_a_loop and self.rng.random() < 0.08:
                lines.append(f"if X > 0.4: {self.rng.choice(['break', 'continue'])}")
            else:
                lines.append(self.rng.choice(self.statements))
        return ["    " + line for line in lines]

    def compound(self, depth, is_in_a_loop):
        heading = self.rng.choice(HEADINGS + ["for _ in range(70):"] * (depth == 2))
        lines = [heading, *self.block(depth - 1, is_in_a_loop or heading.startswith("for"))]
        if heading.startswith("if") and self.rng.random() < 0.5:
            lines += ["else:", *self.block(depth - 1, is_in_a_loop)]
        return lines

    def program(self):
        lines = ["    " + line for line in self.compound(2, False)] + self.block(1, False)
        results = self.rng.choices(self.results, k=self.rng.randint(1, 3))
        return START + self.filled("\n".join([*lines, f"    return [{', '.join(results)}]\n"]))


def function_of(source):
    name, scope = f"<random aliases {hash(source)}>", {"mg": mg, "np": np, "halved": halved}
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), scope)
    return scope["f"]


def all_that_shows(f, n, numbers):
    """The results, the arguments afterwards, and the gradients from the first Value returned."""
    x, *others = numbers
    arguments = x, n, np.array(others[:2]), others[2:4], mg.Value(others[4])
    results = f(*arguments)
    values = [result for result in results if isinstance(result, mg.Value)]
    for value in values[:1]:
        value.backward()
    return results, arguments, [float(value.grad) for value in (arguments[-1], *values)]


def compare(seed):
    plain, rng = function_of(Writer(seed).program()), random.Random(seed)
    fast = mg.jit(plain)
    fast.dispatcher.budget.free = 8
    for n in 3, 5, 0, 1, 4, 2, 3, 3:
        numbers = [rng.uniform(-1, 1) for _ in range(6)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a call may run plainly
            found, expected = (all_that_shows(f, n, numbers) for f in (fast, plain))
        assert_identical(found, expected)
    return hits(fast)


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_plain_and_compiled_programs_agree(first, monkeypatch):
    monkeypatch.setattr(rehearsal, "MOST_REHEARSED", -1)
    assert sum(map(compare, range(first, first + 20))) >= 80  # of 160 calls
