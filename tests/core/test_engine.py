"""The engine itself: graphs, backward, kinds of number, warnings, memory and threads."""

import gc
import math
import operator
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.core.nodes import all_nodes
from micrograd_runst.engine import operands

INF = math.inf


def test_a_million_deep():
    x = y = Value(1.0)
    for _ in range(1_000_000):
        y = y + x
    y.backward()
    del y
    assert x.grad == 1_000_001


@pytest.mark.parametrize("step", [abs, lambda y: mg.sum([y]), lambda y: Value(y.data, [y], (1,))])
def test_depth_through_other_kinds_of_node(step):
    x = y = Value(1.0)
    for _ in range(30_000):
        y = step(y)
    y.backward()
    assert x.grad == 1


def test_leaves_accumulate_and_topological_order_start_afresh():
    x = Value(3.0)
    y = x * x * x
    y.backward()
    y.backward()
    assert (x.grad, y.grad) == (54, 1)

    x = Value(2.0)
    shared = x * x
    (shared * 3).backward()
    (shared * 5).backward()
    assert (x.grad, shared.grad) == (32, 5)

    x = Value(2.0)
    x.backward()
    x.backward()
    assert x.grad == 2


def test_reuse():
    a = Value(1.0)
    b = a + a
    (b * 2 + b * 3).backward()
    assert (a.grad, b.grad) == (10, 5)


# A random graph: each step applies an op to two of the results so far.
STEPS = [
    (operator.add, lambda a, da, b, db: (a + b, da + db)),
    (operator.sub, lambda a, da, b, db: (a - b, da - db)),
    (operator.mul, lambda a, da, b, db: (a * b, da * b + a * db)),
    (lambda a, b: -a / 3, lambda a, da, b, db: (-a / 3, -da / 3)),
    (lambda a, b: a.relu(), lambda a, da, b, db: (a, da) if a > 0 else (0 * a, 0 * da)),
    (lambda a, b: mg.sum([a, b, a]), lambda a, da, b, db: (2 * a + b, 2 * da + db)),
    (lambda a, b: mg.maximum(a, b), lambda a, da, b, db: (a, da) if a >= b else (b, db)),
]
back = st.integers(1, 4)
programs = st.lists(st.tuples(st.sampled_from(STEPS), back, back), min_size=1, max_size=9)


@given(programs, st.fractions(-1, 1, max_denominator=9))
def test_random_graphs_match_forward_mode(program, start):
    x = Value(start)
    nodes, pairs = [x] * 4, [(start, Fraction(1))] * 4
    for (op, forward_mode), i, j in program:
        nodes.append(op(nodes[-i], nodes[-j]))
        pairs.append(forward_mode(*pairs[-i], *pairs[-j]))
    nodes[-1].backward()
    assert (nodes[-1].data, x.grad) == pytest.approx(pairs[-1], rel=1e-12)

    order = all_nodes(nodes[-1])
    position = {node: i for i, node in enumerate(order)}
    assert len(position) == len(order) and order[-1] is nodes[-1]
    assert all(position[x] < position[node] for node in order for x in operands(node))


@pytest.mark.parametrize(
    "f",
    [operator.mul, operator.truediv, pow, lambda a, b: mg.dot([a], [b]), lambda a, b: a * b.sin()],
)
def test_a_write_after_the_forward_pass_changes_no_gradient(f):
    a, b = Value(2.0), Value(3.0)
    y = f(a, b)
    a.data = b.data = y.data = 10.0
    y.backward()
    assert [a.grad, b.grad] == mg.grad(lambda v: f(*v))([2, 3]).tolist()


def test_the_same_expression_gives_the_same_bits():
    def gradient():
        x = Value(0.3)
        sum((x * 1.1**k).sin() for k in range(200)).backward()
        return x  # kept, so that the next graph lies elsewhere in memory

    assert len({x.grad for x in [gradient() for _ in range(10)]}) == 1


def test_exactness():
    assert (Value(49.0) / 49).data == (49 / Value(49.0)).data == 1
    third = Fraction(1, 3)
    for f, slope in [
        (lambda x: x**2, 2 * third),
        (lambda x: x**-2, -54),
        (lambda x: x / 3, third),
        (lambda x: 5 / (x - 2), Fraction(-9, 5)),
        (lambda x: abs(-x) * x + (-x).relu(), 2 * third),
    ]:
        x = Value(third)
        f(x).backward()
        assert x.grad == mg.grad(f)(third) == slope
        assert isinstance(x.grad, Fraction)
    assert (Value(2**60) + 1).data == 2**60 + 1


def test_whole_numbers_beyond_a_float_become_infinite():
    with pytest.warns(RuntimeWarning, match=r"\* of .* is inf"):
        assert (Value(10**200) * 10**200 * 0.5).data == INF
    assert (Value(-(10**400)) + 0.5).data == -INF
    x = Value(0.0)
    y = x * 0.5
    for _ in range(2000):
        y = y * 2
    y.backward()
    assert x.grad == INF


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda: Value(-1.0).log(), "log of -1.0 is nan"),
        (lambda: mg.log(0), "log of 0 is -inf"),
        (lambda: mg.sqrt(Value(-4)), "sqrt of -4 is nan"),
        (lambda: Value(1000.0).expm1(), "expm1 of 1000.0 is inf"),
        (lambda: Value(INF).sin(), "sin of inf is nan"),
        (lambda: Value(1.0) / 0, "/ of 1.0, 0 is inf"),
        (lambda: 0 / Value(Fraction(0)), "/ of 0, 0 is nan"),
        (lambda: Value(-4.0) ** 0.5, "**0.5 of -4.0 is nan"),
        (lambda: Value(-4.0) ** Value(0.5), "** of -4.0, 0.5 is nan"),
        (lambda: Value(1e200) * 1e200, "* of 1e+200, 1e+200 is inf"),
        (lambda: Value(INF) * 0, "* of inf, 0 is nan"),
        (lambda: Value(INF) + Value(-INF), "+ of inf, -inf is nan"),
        (lambda: mg.dot(*[[Value(1e200)] * 3] * 2), "dot of 1e+200, 1e+200, 1e+200, ... is inf"),
    ],
)
def test_one_warning_at_the_users_line(compute, message):
    with pytest.warns(RuntimeWarning) as caught:
        result = compute()
    (warning,) = caught
    assert str(warning.message) == message
    assert (warning.filename, warning.lineno) == (__file__, compute.__code__.co_firstlineno)
    if isinstance(result, Value):
        (result * 2 + 1).backward()  # passing it on is silent


@pytest.mark.parametrize("convert", [math.sin, math.isnan, float, lambda x: math.pow(2, x)])
def test_a_gradient_cannot_be_lost_by_accident(convert):
    with pytest.raises(TypeError, match=r"mg\.sin.*\.data"):
        convert(Value(1.0))


@pytest.mark.parametrize("thing", ["a", "1.5", [1, 2], None, 1j, Decimal(1), Value(1.0)])
def test_a_value_holds_one_real_number(thing):
    with pytest.raises(TypeError, match=f"holds one real number.*not a {type(thing).__name__}"):
        Value(thing)


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv, pow])
@pytest.mark.parametrize("thing", ["a", None, 1j, [1.0]])
def test_operators_refuse_other_things(op, thing):
    for a, b in (Value(2.0), thing), (thing, Value(2.0)):
        with pytest.raises(TypeError):
            op(a, b)


def test_two_values_are_ordered_by_data_and_equal_by_identity():
    a, b, c = Value(1.0), Value(1.0), Value(2.0)
    assert a < c and c > a and a <= b and a >= b and 0 < a < 2
    assert a != b and len({a, b, a}) == 2 and b not in [a, c]
    assert max([a, c, b]) is c


def test_with_a_plain_number_equality_goes_by_data():
    zero, nan = Value(0.0), Value(math.nan)
    assert zero == 0 and Fraction(0) == zero and zero != 1 and nan != math.nan
    assert zero not in (None, "0", [0]) and zero not in {0} and nan in [nan] and zero
    assert Value.__hash__ is object.__hash__


def test_format_and_whole_numbers():
    x = Value(2.71828)
    assert f"{x:.3f} {x:>6.1f} {x}" == "2.718    2.7 Value(data=2.71828, grad=0)"
    assert (int(x), "abcd"[round(x)], len(range(math.floor(x) + 2))) == (2, "d", 4)
    with pytest.raises(TypeError):
        Value(2) * [1.0]


def test_detach():
    x = Value(3.0)
    (x * x.detach()).backward()
    assert x.grad == 3


def test_no_grad_records_nothing_and_ends_even_after_an_error():
    x = Value(2.0)

    @mg.no_grad()
    def everything():
        by_hand = Value(4.0, (x,), "square")
        by_hand._backward = lambda: pytest.fail("this step should not have been kept")
        with mg.no_grad():
            pass
        return [x + x, x * x, x**2, abs(-2 * x), mg.dot([x], [x]), mg.maximum(x, 4), by_hand]

    for y in everything():
        y.backward()
        assert (y.data, y._prev, x.grad) == (4, set(), 0)
    with pytest.raises(KeyError), mg.no_grad():
        raise KeyError
    assert (x + x)._prev == {x}


def test_no_grad_belongs_to_its_thread():
    both_inside = threading.Barrier(2, timeout=10)

    def work(switch):
        with switch:
            both_inside.wait()
            y = Value(1.0) * 2
            both_inside.wait()
        return len(y._prev)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [mg.no_grad(), threading.Lock()])) == [0, 2]


def test_threads_do_not_disturb_each_other():
    shared = sum(Value(1.0) * 1 for _ in range(200))  # an inner node that every sort meets

    def work(n):
        x = Value(float(n))
        sum(x * x for _ in range(300)).backward()
        return x.grad, mg.grad(mg.grad(lambda x: shared * x**3))(n), len(all_nodes(shared))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(work, range(40)))
    finally:
        sys.setswitchinterval(interval)
    assert results == [(600 * n, 1200 * n, 801) for n in range(40)]


def test_a_dropped_graph_is_freed_without_the_collector():
    gc.disable()
    try:
        x = Value(0.5)
        inner = (x * x).tanh()
        y = mg.logsumexp([mg.dot([inner], [x]) - 1, inner**2])
        y.backward()
        y._backward()
        watched = [weakref.ref(node) for node in (x, inner, y)]
        del x, inner, y
        assert [reference() for reference in watched] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize("op", [operator.add, operator.mul])
def test_a_node_is_small(op):
    x = y = Value(1.0)
    tracemalloc.start()
    for _ in range(10_000):
        y = op(y, x)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # From 3.14, Python keeps room in each object for every `self.name` that its class assigns.
    assert size / 10_000 <= (200 if sys.version_info < (3, 14) else 250)


def test_importing_and_training_load_no_heavy_library():
    code = (
        "import sys, micrograd_runst as mg; mg.nn.MLP(1, [2, 1])([1.0]).backward();"
        "print({'numpy', 'llvmlite', 'graphviz', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("thing", "advice"), [("2.5", r"float\(x\)"), ((1, 2), "list of Values"), (Value(1), r"\.data")]
)
def test_the_advice_suits_what_was_given_for_a_number(thing, advice):
    with pytest.raises(TypeError, match=advice):
        Value(thing)
