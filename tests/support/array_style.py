"""NumPy code as people write it. Each function takes an array `m` of shape (2, 3)."""

import numpy as np
from scipy import special

A = np.array([[1.0, -2.0], [0.5, 0.25], [3.0, 1.5]])
POINT = np.array([[0.31, -0.72, 0.58], [-0.14, 0.93, 0.47]])


def filled_in(m):
    out = np.zeros_like(m)
    out[0] = m[1] ** 2
    out[1, 1:] += m[0, :2]
    out *= 2
    return np.exp(out)


def masked_write(m):
    m = m.copy()
    m[m < 0] = 0.5
    return np.sqrt(m)


def scattered(m):
    totals = np.zeros_like(m[0])
    np.add.at(totals, [0, 2, 0], m[1])
    return totals


def calls(names, arguments, suffix=""):
    def call(name):
        return lambda m: getattr(np, name)(*arguments(m))

    return {name + suffix: call(name) for name in names.split()}


UNARY = """
    exp exp2 expm1 sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh cbrt abs fabs
    square reciprocal negative positive sign floor ceil trunc rint round radians degrees conj real
    sinc sum prod mean var std max min ptp cumsum cumprod diff argmax argmin ravel transpose flip
    squeeze copy trace tril triu diag diagonal nan_to_num nansum nanmean average count_nonzero
    isnan isfinite isinf any all logical_not zeros_like ones_like shape
"""
POSITIVE = "log log2 log10 log1p sqrt arccosh"
BINARY = """
    add subtract multiply divide arctan2 hypot logaddexp logaddexp2 maximum minimum fmax fmin mod
    fmod floor_divide copysign heaviside less greater_equal equal not_equal isclose allclose
    dot vdot inner outer kron cross append convolve correlate polyval
"""

# These compile with no branch on a number.
STRAIGHT = {
    **calls(UNARY, lambda m: [m]),
    **calls(POSITIVE, lambda m: [m + 2]),
    **calls(BINARY, lambda m: m),
    **calls(BINARY, lambda m: [A[:, 0], m[1]], " of floats"),
    "operators": lambda m: (2 * m - m[0] / m[1]) ** 2 + 2.0**m + (-m) % 0.4 + m // 0.25 + abs(m),
    "powers": lambda m: (m + 2) ** m + (m + 1) ** A.T + np.power(m, 3),
    "divmod": lambda m: np.add(*divmod(m, 0.4)),
    "rounding": lambda m: m.round(1) + np.round(100 * m, -1) + m * (5 * m).astype(int),
    "scalars": lambda m: np.maximum(m[0, 0], 0) * np.sinh(m[0, 1]) * np.float64(2) + A * m[1, 1],
    "scalar choices": lambda m: np.clip(m[0, 0], 0, 0.2) + np.sum(m[0, 1]) + np.hypot(3, m[1, 1]),
    "matrices": lambda m: m @ A @ m + (A.T @ m[0]) @ m + m[0] @ m[1] + m.dot(A).dot(m),
    "batches": lambda m: np.stack([m, 2 * m]) @ A + (np.stack([m, -m]) @ m[0]),
    "tensordot": lambda m: np.tensordot(m, A, 1) + np.tensordot(m, A.T) + np.dot(m, 2.0)[:, :2],
    "einsum": lambda m: np.einsum("ij,jk->ik", m, A) + np.einsum("ij,ij", m, m),
    "axes": lambda m: m.sum(0) + m.mean(1, keepdims=True) + m.max(axis=-1)[:, None] + m.std(0),
    "options": lambda m: m.var(ddof=1) + np.max(m, initial=2) + np.sum(m, (0, 1), where=A.T > 1),
    "weights": lambda m: np.average(m, 1, A[:, 0]) + np.average(A.T, weights=m + 1),
    "where": lambda m: np.exp(np.where((m > 0) & ~(m > 0.5) | (m < -0.5), m**2, 1.0)),
    "select": lambda m: np.select([m < 0, m < 0.5], [-m, m * m], 3.0),
    "masks": lambda m: (m > 0) * m + ((m > 0) + (m > 0.5)) + (m > 0).sum() + (m > 0).mean(),
    "mask tests": lambda m: m * (m > 0).all(0) + (m < 0).any(1)[:, None] + (m > 0).astype(float),
    "clip": lambda m: np.clip(m, -0.5, 0.5) + m.clip(0) + np.clip(A.T, None, m) + m.clip(max=0),
    "norms": lambda m: [np.linalg.norm(m[0], p) for p in (None, 0, 1, 2, 3, np.inf, -np.inf)],
    "norms of rows": lambda m: m / np.linalg.norm(m, axis=1, keepdims=True) + np.linalg.norm(m),
    "norms of a matrix": lambda m: np.linalg.norm(m, 1) + np.linalg.norm(m, np.inf),
    "covariance": lambda m: np.cov(m) + np.corrcoef(m[0], m[1]) + np.cov(m[0], ddof=0),
    "gradient": lambda m: np.gradient(m.ravel(), 0.1),
    "matrix powers": lambda m: sum(np.linalg.matrix_power(m[:, 1:], n) for n in (-1, 0, 3)),
    "only where": lambda m: np.log(m, out=np.ones_like(m), where=m > 0) * np.signbit(m - 0.5),
    "solve": lambda m: np.linalg.solve(m.T @ m + A @ A.T * [0.1, 1, 2], m[0]),
    "inv": lambda m: np.linalg.inv(m[:, 1:]),
    "joined": lambda m: np.tanh(np.concatenate([[1.0], m[0], np.hstack([m[1, 0], 2.0])])),
    "padded": lambda m: np.cos(np.pad(m, 1)) + np.roll(np.tile(m, (2, 2)), 1)[:, :5],
    "indexed": lambda m: m[[1, 0], [2, 2]] * m[::-1, 0] + m.astype(float).T.reshape(-1)[1],
    "chosen": lambda m: m[0][np.argmax(m[1])] + m[1][m.argmin(0)] + m[0].argmax(),
    "accumulated": lambda m: np.maximum.accumulate(m, 1) + np.subtract.outer(m[:, 0], m[1]),
    "interp": lambda m: np.interp(m, [-0.5, 0, 0.5, 0.8], [1, m[0, 0], 2, m[1, 1]]),
    "linspace": lambda m: np.linspace(m[0, 0], m[1, 1], 4) + np.linspace(0, m[0, 1], 4, False),
    "along": lambda m: np.apply_along_axis(lambda row: np.log(row + 1).max(), 1, m),
    "softmax": lambda m: np.exp(m - m.max()) / np.exp(m - m.max()).sum(),
    "scipy": lambda m: special.erf(m) + special.expit(m) + special.erfc(m) + special.ndtr(m),
    "filled in": filled_in,
    "masked write": masked_write,
    "scattered": scattered,
}  # fmt: skip
# These need the numbers themselves.
BRANCHING = {
    "NumPy's bools": lambda m: m * ~(m[0, 0] > 0) + ((m[0, 0] > 0) + (m[0, 2] > 0)),
    "picked by a mask": lambda m: m[m > 0] ** 2,
    "sorted": lambda m: np.sort(m) + np.sort(m, axis=None)[1] + m[0][np.argsort(m[1])],
    "quantiles": lambda m: np.median(m) + np.median(m, 1) + np.percentile(m, [10, 75]),
    "positions": lambda m: m[np.where(m > 0)].sum() + np.searchsorted([0, 0.5], m),
}
