"""The compiler's caches hold only so much, and code that falls out of them is freed."""

import gc
import weakref

import numpy as np

from micrograd_runst.compiler import plan, program
from micrograd_runst.compiler.cache import LRUCache
from micrograd_runst.compiler.graph import Graph
from micrograd_runst.compiler.llvm import machine


def test_what_was_used_longest_ago_is_forgotten_first():
    cache = LRUCache(3)
    assert [cache.put(key, key.upper()) for key in "abc"] == ["A", "B", "C"]
    assert cache.get("a") == "A"
    cache.put("d", "D", size=2)
    assert [key for key in "abcd" if key in cache] == ["a", "d"]
    assert cache.get("b") is None


def test_replacing_or_popping_an_item_gives_its_room_back():
    cache = LRUCache(3)
    cache.put("a", 1, size=3)
    cache.put("a", 2)
    cache.put("b", 3, size=2)
    assert (cache.pop("b"), cache.pop("b")) == (3, None)
    cache.put("c", 4, size=2)
    assert cache.get("a") == 2
    assert cache.put("too large", 5, size=4) == 5
    assert "too large" not in cache


def test_machine_code_lives_as_long_as_its_program(monkeypatch):
    monkeypatch.setattr(plan, "_compilations", LRUCache(0))
    monkeypatch.setattr(program, "_kernels", LRUCache(0))
    graph = Graph()
    (x,) = graph.inputs(1)
    y = graph.add("mul", (x, x))
    square = program.Program(graph, [y], np.dtype("float64"))
    engine = weakref.ref(square.plan.compilation.engines[0])
    machine.load.cache_clear()
    gc.collect()
    square.memory[square.addresses([x])] = 3
    square.run()
    assert square.memory[square.addresses([y])] == 9
    del square
    gc.collect()
    assert engine() is None
