"""NumPy's functions on Values and on traced numbers, against the same code on floats."""

import numpy as np
import pytest
from array_style import BRANCHING, POINT, STRAIGHT

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.core.ndarrays import object_array
from micrograd_runst.core.nodes import data_of

EXAMPLES = STRAIGHT | BRANCHING


def numbers(result):
    return np.array([data_of(x) for x in np.asarray(result, object).flat], float)


@pytest.mark.parametrize("name", EXAMPLES)
def test_values_give_what_floats_give(name):
    got = EXAMPLES[name](object_array(map(Value, POINT.flat), POINT.shape))
    expected = EXAMPLES[name](POINT)
    assert np.shape(got) == np.shape(expected)
    np.testing.assert_allclose(numbers(got), numbers(expected), rtol=1e-13)


@pytest.mark.parametrize("name", STRAIGHT)
def test_traced_numbers_give_what_floats_give(name, monkeypatch):
    from micrograd_runst.compiler.trace.symbol import Symbol

    for hook in "__array_ufunc__", "__array_function__":
        monkeypatch.setattr(Symbol, hook, getattr(Value, hook), raising=False)
    f = STRAIGHT[name]
    compiled = mg.jit(lambda m: f(object_array(m.flat, m.shape)))
    for point in POINT, POINT[::-1, ::-1] * 0.9:
        np.testing.assert_allclose(compiled(point), f(point), rtol=1e-13)
