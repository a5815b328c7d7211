"""After a loop, two names hold one object just when they do in the plain call."""

import numpy as np
import pytest
from twice import assert_identical, check, check_program, hits, programs, strict


def from_the_start(y, n):
    path = [y]
    for _ in range(n):
        y = y * 0.5 + 1
        path.append(y)
    return path


def with_an_inner_loop(y, n):
    path = []
    for _ in range(n):
        for _ in range(100):
            y = np.sin(y)
        path.append(y)
    return path


def with_copies(y, n):
    path = []
    for i in range(n):
        y = y * 0.5 + 1
        path.append([i, y.copy()])
    return path, y


def replaced_on_some_turns(y, n):
    for _ in range(n):
        if y[0] > 5:
            y = y * 0.5
    return y


def the_last_two(y, n):
    previous = y * 2
    for _ in range(n):
        previous, y = y, y * 0.5
    return previous, y


def swapped(y, n):
    z = y * 2
    for _ in range(n):
        y, z = z, y
    return y


def with_its_end(y, n):
    path = []
    for _ in range(n):
        y = y * 0.5 + 1
        path.append(y)
    return path, y


def appended_first(y, n):
    path = []
    for _ in range(n):
        path.append(y)
        y = y * 0.5 + 1
    return path


def repeated_on_some_turns(y, n):
    path = []
    for _ in range(n):
        if y[0] > 5:
            y = y * 0.5
        path.append(y)
    return path


def in_two_lists(y, n):
    first, second = [], []
    for _ in range(n):
        y = y * 0.5 + 1
        first.append(y)
        second.append(y)
    return first, second


def each_row_twice(y, n):
    path = with_copies(y, n)[0]
    return [path[i // 2] for i in range(n)]


def with_its_tail(y, n):
    path = from_the_start(y, n)
    return path, path[1:]


ROLLED = [
    from_the_start, with_an_inner_loop, with_copies, replaced_on_some_turns, the_last_two, swapped,
]  # fmt: skip
SHARING = [
    with_its_end, appended_first, repeated_on_some_turns, in_two_lists, each_row_twice,
    with_its_tail,
]  # fmt: skip


@pytest.mark.parametrize("f", ROLLED + SHARING)
def test_results_share_what_the_plain_ones_share(f):
    fast = strict(f)
    for n, first in (7, 9.0), (9, 9.0), (5, 1.0), (0, 1.0), (1, 1.0), (2, 1.0), (3, 30.0):
        y = np.array([first, 2.0])
        assert_identical((y, fast(y, n)), (y, f(y, n)))
    assert hits(fast) >= 4
    assert f in SHARING or programs(fast) == 1


def test_the_rows_of_an_argument_come_back_as_themselves():
    for f in lambda rows: rows[1:], lambda rows: [row for row in rows if row]:
        fast = strict(f)
        for n in 5, 7, 9:
            rows = [[float(i), 2.0] for i in range(n)]
            assert_identical((rows, fast(rows)), (rows, f(rows)))


def test_an_int_before_the_appended_floats_stays_an_int():
    def totals(xs):
        found = [0]
        for x in xs:
            found.append(found[-1] + x)
        return found

    check(totals, [1.5] * 3, [2.5] * 5, [0.5] * 8, most=2)


class Reader:
    def __init__(self):
        self.lines = iter([0.1 * i for i in range(40)])

    def __iter__(self):
        return self.lines

    def rest(self):
        return self.lines


@pytest.mark.parametrize(
    "way", ["attribute", "method", "iterable", "zip of an iterable", "nested zip"]
)
def test_a_break_leaves_the_rest_of_a_shared_iterator(way):
    def f(limit):
        reader, total = Reader(), 0.0
        if way == "attribute":
            for _, x in enumerate(reader.lines):
                if (total := total + x) > limit:
                    break
        elif way == "method":
            for x in reader.rest():
                if (total := total + x) > limit:
                    break
        elif way == "iterable":
            for x in reader:
                if (total := total + x) > limit:
                    break
        elif way == "zip of an iterable":
            for _, x in zip(range(50), reader):
                if (total := total + x) > limit:
                    break
        else:
            for _, (_, x) in enumerate(zip(range(50), reader.lines), start=1):
                if (total := total + x) > limit:
                    break
        return total, next(reader.lines, -1.0)

    check(f, 1000.0, 2.05, 7.05, most=3)


def test_a_zip_that_only_the_loop_has_compiles_once_with_a_break():
    def f(xs, limit):
        total = 0.0
        for i, (x, y) in enumerate(zip(xs, reversed(xs)), start=1):
            total += i * x * y
            if total > limit:
                break
        return total

    xs = np.linspace(1, 2, 40).tolist()
    check(f, (xs, 1e9), (xs, 20.0), (xs, 300.0))


def test_a_function_of_your_own_may_be_called_zip():
    def program(jit):
        def zip(pairs):
            return [next(pairs), next(pairs)]

        @jit
        def f(xs):
            return [i * x for i, x in zip(enumerate(xs))]

        return f([1.0, 2.0, 3.0])

    check_program(program)


def test_a_short_list_of_arrays_does_not_keep_its_loop_from_being_rolled():
    fast = check(lambda y: from_the_start(y, 200), np.ones(2), np.zeros(2))
    assert fast.dispatcher.latest.program.turns
