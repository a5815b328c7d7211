"""`np.linalg`'s `solve`, `inv`, `det`, `slogdet` and `cholesky`, in scalar operations.

Each is the textbook's algorithm, so its derivatives of every order come from the graph. Where the
algorithm tests a pivot with `if`, a traced number answers with a guard.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .. import ops, reductions
from ..branches import where
from .floats import Traced, is_rare, select, total
from .modes import setting, warning_is_on
from .nodes import data_of
from .object_arrays import as_array, ours, plain

Matrix = list[list[Any]]

ROUNDING = 1e-14  # a pivot this small beside the terms that it is made from may really be 0


def solve(a: Any, b: Any) -> Any:
    if np.ndim(b) == (np.ndim(a) - 1 if np.__version__ < "2" else 1):  # `b` holds vectors
        return _for_each(_solve, (np.shape(b)[-1], 1), a, plain(b)[..., None])[..., 0]
    return _for_each(_solve, np.shape(b)[-2:], a, b)


def inv(a: Any) -> Any:
    return _for_each(_solve, np.shape(a)[-2:], a, np.eye(np.shape(a)[-1]))


def det(a: Any) -> Any:
    return _for_each(lambda rows: math.prod(_factors_of_determinant(rows)), (), a)


def slogdet(a: Any) -> Any:
    def of_matrix(rows: Matrix) -> list[Any]:
        factors = _factors_of_determinant(rows)
        with setting(warning_is_on, False):  # NumPy too gives -inf in silence
            size = reductions.sum(ops.log(abs(x)) for x in factors)
        return [math.prod(ops.sign(data_of(x)) for x in factors) + 0.0, size]

    signs, sizes = np.moveaxis(plain(_for_each(of_matrix, (2,), a)), -1, 0)
    return signs, sizes


def cholesky(a: Any, *, upper: bool = False) -> Any:
    """Like NumPy's, it reads only one triangle of `a`, so the other has no gradient."""
    if upper:
        return np.swapaxes(cholesky(np.swapaxes(a, -1, -2)), -1, -2)
    return _for_each(_cholesky, np.shape(a)[-2:], a)


def matrix_power(a: Any, n: int) -> Any:
    if n == 0:
        return as_array(np.broadcast_to(np.eye(np.shape(a)[-1]), np.shape(a)))
    return reduce(np.matmul, [as_array(a) if n > 0 else inv(a)] * abs(n))


def _for_each(function: Callable[..., Any], shape: tuple[int, ...], *stacks: Any) -> Any:
    """`function` of each matrix in the stacks. It gets lists of rows, and gives this `shape`."""
    places = np.broadcast_shapes(*(np.shape(stack)[:-2] for stack in stacks))
    stacks = tuple(np.broadcast_to(plain(x), places + np.shape(x)[-2:]) for x in stacks)
    results = [function(*(x[place].tolist() for x in stacks)) for place in np.ndindex(places)]
    return ours(np.array(results, object).reshape(places + shape))


def _minus_products(x: Any, xs: list[Any], ys: list[Any]) -> Any:
    return x - reductions.dot(xs, ys) if xs else x


def _is_lost_in_rounding(pivot: Any, xs: list[Any], ys: list[Any]) -> Any:
    """Whether a `pivot`, from which the products of `xs` and `ys` were taken, may really be 0."""
    taken = total(abs(data_of(x) * data_of(y)) for x, y in zip(xs, ys))
    return (abs(data_of(pivot)) <= ROUNDING * taken) & (taken < math.inf)


def _choose_pivot(rows: Matrix, k: int) -> tuple[Any, Any]:
    """Start step `k` of an LU factorisation in place: bring the largest pivot to row `k`.

    It gives the sign of the permutation, and whether the pivot is lost in rounding.
    """
    above, sign = [row[k] for row in rows[:k]], 1.0
    for row in rows[k:]:
        row[k] = _minus_products(row[k], row[:k], above)
    for i in range(k + 1, len(rows)):
        swap = abs(data_of(rows[i][k])) > abs(data_of(rows[k][k]))
        if isinstance(swap, Traced):
            pairs = list(zip(rows[i], rows[k]))
            rows[k] = [where(swap, x, y) for x, y in pairs]
            rows[i] = [where(swap, y, x) for x, y in pairs]
        elif swap:
            rows[k], rows[i] = rows[i], rows[k]
        sign = select(swap, -sign, sign)
    return sign, _is_lost_in_rounding(rows[k][k], rows[k][:k], above)


def _eliminate(rows: Matrix, k: int) -> None:
    """Finish step `k`: row `k` of U, and below the pivot, column `k` of L."""
    row = rows[k]
    for j in range(k + 1, len(row)):
        row[j] = _minus_products(row[j], row[:k], [above[j] for above in rows[:k]])
    for below in rows[k + 1 :]:
        below[k] = ops.divide(below[k], row[k])


def _solve(a: Matrix, b: Matrix) -> Matrix:
    """The x for which a @ x = b, by LU factorisation with partial pivoting."""
    n, rows = len(a), [left + right for left, right in zip(a, b)]
    for k in range(n):
        _, is_lost = _choose_pivot(rows, k)
        if is_rare(is_lost) and data_of(rows[k][k]) == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        _eliminate(rows, k)
    for k, row in reversed(list(enumerate(rows))):
        for j in range(n, len(row)):
            known = [below[j] for below in rows[k + 1 :]]
            row[j] = ops.divide(_minus_products(row[j], row[k + 1 : n], known), row[k])
    return [row[n:] for row in rows]


def _factors_of_determinant(a: Matrix) -> list[Any]:
    """Numbers whose product is the determinant: a sign, and the pivots."""
    rows, sign = [row[:] for row in a], 1.0
    for k in range(len(rows)):
        step_sign, is_lost = _choose_pivot(rows, k)
        if k + 1 < len(rows) and is_rare(is_lost):  # dividing by it would spoil the slopes
            return [_determinant_without_division(a)]
        sign = sign * step_sign
        _eliminate(rows, k)
    return [sign, *(row[k] for k, row in enumerate(rows))]


def _determinant_without_division(a: Matrix) -> Any:
    """Bird's algorithm. It takes n times as long, but a singular matrix is like any other."""
    n, x, columns = len(a), a, [list(column) for column in zip(*a)]
    for _ in range(n - 1):
        rests = (-reductions.sum(x[j][j] for j in range(i + 1, n)) for i in range(n))
        upper = [[rest, *x[i][i + 1 :]] for i, rest in enumerate(rests)]
        x = [[reductions.dot(row, column[i:]) for column in columns] for i, row in enumerate(upper)]
    return x[0][0] if n % 2 else -x[0][0]


def _cholesky(a: Matrix) -> Matrix:
    """The lower triangle L for which L @ L.T = a."""
    lower: Matrix = [[0.0] * len(a) for _ in a]
    for k, row in enumerate(lower):
        pivot = _minus_products(a[k][k], row[:k], row[:k])
        is_doubtful = (data_of(pivot) <= 0) | _is_lost_in_rounding(pivot, row[:k], row[:k])
        if is_rare(is_doubtful) and data_of(pivot) <= 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        row[k] = ops.sqrt(pivot)
        for i in range(k + 1, len(a)):
            lower[i][k] = ops.divide(_minus_products(a[i][k], lower[i][:k], row[:k]), row[k])
    return lower
