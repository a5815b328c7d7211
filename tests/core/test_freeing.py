"""How Pyodide frees a graph. It changes the class Value, so it is tried in another process."""

import subprocess
import sys

PROGRAM = """
import weakref
import micrograd_runst as mg

assert not hasattr(mg.Value, "__del__")
from micrograd_runst.core import freeing

x = mg.Value(1.0)
y = kept = x * 3 + x
nodes = []
for _ in range(5000):
    y = mg.sum([1 - y, x, x]) * y.tanh()
    nodes.append(weakref.ref(y))
del y
assert not any(node() for node in nodes)
kept.backward()
assert x.grad == 4
"""


def test_a_deep_graph_is_freed_and_the_part_that_is_still_used_is_kept():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
