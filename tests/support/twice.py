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
    """The same numbers, in whatever containers."""
    np.testing.assert_allclose(np.array(flat(found), float), flat(expected), rtol=1e-9, atol=1e-11)


def form(thing, seen):
    """All of a nest but its numbers: types, shapes, keys, and which parts are one object."""
    if isinstance(thing, (list, dict, np.ndarray, mg.Value)):
        if id(thing) in seen:
            return "the same as", seen[id(thing)][0]
        seen[id(thing)] = len(seen), thing
    if isinstance(thing, np.ndarray):
        items = [form(x, seen) for x in thing.flat] if thing.dtype == object else None
        return type(thing).__name__, thing.shape, thing.dtype, items
    if isinstance(thing, dict):
        return "dict", [(key, form(x, seen)) for key, x in thing.items()]
    if isinstance(thing, (list, tuple)):
        return type(thing).__name__, [form(x, seen) for x in thing]
    return thing if isinstance(thing, (str, type(None))) else type(thing).__name__


def numbers_in(thing):
    return [x for x in flat(thing) if not isinstance(x, (str, type(None)))]


def assert_identical(found, expected, *, ints_may_be_floats=False):
    """Everything is the same, but for the last bits of the numbers."""
    forms = [repr(form(x, {})) for x in (found, expected)]
    if ints_may_be_floats:  # as where a branch could give either
        forms = [text.replace("'int'", "'float'") for text in forms]
    assert forms[0] == forms[1]
    assert_same(numbers_in(found), numbers_in(expected))


def programs(fast):
    """How many programs a compiled function holds."""
    return sum(map(len, fast.dispatcher.variants.values()))


def hits(fast):
    """How many of its calls have run compiled code."""
    return fast.dispatcher.budget.hits


def outcome(f, *arguments):
    """What the call gives, or the exception that it raises."""
    try:
        return f(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def check(f, *calls, most=1, **options):
    """`f` compiles to at most so many programs, which every call uses, and give its results."""
    fast = strict(f)
    for arguments in calls:
        arguments = arguments if isinstance(arguments, tuple) else (arguments,)
        assert_identical(fast(*arguments), f(*arguments), **options)
    assert 1 <= programs(fast) <= most
    assert hits(fast) == len(calls)
    return fast


def check_program(program, compile=strict, **options):
    """`program(jit)` builds its state afresh, and returns all that it has seen.

    Under `strict`, at least one of its functions has to run compiled code.
    """
    made = []

    def jit(f):
        made.append(compile(f))
        return made[-1]

    assert_identical(program(jit), program(lambda f: f), **options)
    assert compile is not strict or any(map(hits, made))
