"""Run a program plainly and under `jit`, and compare."""

import numpy as np

import micrograd_runst as mg


def strict(f):
    return mg.jit(f, strict=True)


def flat(thing):
    if isinstance(thing, dict):
        return flat(list(thing.values()))
    if isinstance(thing, (list, tuple)) or getattr(thing, "ndim", 0):
        return [x for item in thing for x in flat(item)]
    return [thing.data if isinstance(thing, mg.Value) else thing]


def assert_same(found, expected):
    np.testing.assert_allclose(np.array(flat(found), float), flat(expected), rtol=1e-9, atol=1e-11)


def programs(fast):
    """How many programs a compiled function holds."""
    return sum(map(len, fast.dispatcher.variants.values()))


def check(f, *calls, most=1):
    """`f` compiles to at most so many programs, which every call uses, and give its results."""
    fast = strict(f)
    for arguments in calls:
        arguments = arguments if isinstance(arguments, tuple) else (arguments,)
        assert_same(fast(*arguments), f(*arguments))
    assert 1 <= programs(fast) <= most
    assert fast.dispatcher.budget.hits == len(calls)


def check_program(program, compile=strict):
    """`program(jit)` builds its state afresh, and returns all that it has seen."""
    assert_same(program(compile), program(lambda f: f))
