"""Derive the constants of the vector functions. To write them anew:

python tests/support/fit_coefficients.py > micrograd_runst/compiler/llvm/coefficients.py
"""

import mpmath as mp
import numpy as np

HEADER = '''"""The constants of `elementary`, as tests/support/fit_coefficients.py prints them.

Polynomials interpolate at Chebyshev points, and list their highest power first.
"""

# fmt: off'''


def polynomials():
    """name: (formula, function, interval, terms for double, terms for float)"""
    half_ln2, root = mp.ln2 / 2, mp.sqrt

    def of_square(f):
        return lambda z: f(root(z))

    def tail(t):
        a = 4 * (1 + t) / (1 - t)
        return (mp.exp(-a * a / 2) / mp.ncdf(-a) - 2) / a - 2

    def stirling(z):
        return (z - 0.5) * mp.log(z) - z + mp.log(2 * mp.pi) / 2

    return {
        "EXP": (
            "exp(r) = 1 + r + r² P(r)",
            lambda r: (mp.expm1(r) - r) / r**2 if r else 0.5,
            [-half_ln2, half_ln2], 11, 5,
        ),
        "COTH": (
            "r / tanh(r) = 1 + r² P(r²)",
            of_square(lambda r: (r / mp.tanh(r) - 1) / r**2),
            [0, (half_ln2 / 2) ** 2], 5, 2,
        ),
        "LOG": (
            "log((1 + s) / (1 - s)) = 2s + s³ P(s²)",
            of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
            [0, (3 - root(8)) ** 2], 7, 3,
        ),
        "SIN": (
            "sin(r) = r + r³ P(r²)",
            of_square(lambda r: (mp.sin(r) - r) / r**3),
            [0, (mp.pi / 4) ** 2], 6, 3,
        ),
        "COS": (
            "cos(r) = 1 + r² P(r²)",
            of_square(lambda r: (mp.cos(r) - 1) / r**2),
            [0, (mp.pi / 4) ** 2], 7, 4,
        ),
        "ATAN": (
            "atan(r) = r + r³ P(r²)",
            of_square(lambda r: (mp.atan(r) - r) / r**3),
            [0, 1], 21, 9,
        ),
        "ERF": (
            "erf(x) = x + x P(x²)",
            of_square(lambda x: mp.erf(x) / x - 1),
            [0, 1], 12, 7,
        ),
        "TAIL": (
            "normal_cdf(-a) = exp(-a²/2) / (2 + 2a + a P(t)), where t = (a - 4) / (a + 4)",
            tail,
            [-1, mp.mpf(9) / 11], 25, 11,
        ),
        "LGAMMA": (
            "lgamma(2 + t) = t P(t)",
            lambda t: mp.loggamma(2 + t) / t,
            [-0.5, 0.5], 18, 8,
        ),
        "STIRLING": (
            "lgamma(z) = (z - 1/2) log(z) - z + log(2π)/2 + P(1/z²) / z",
            of_square(lambda r: (mp.loggamma(1 / r) - stirling(1 / r)) / r),
            [0, mp.mpf(1) / 64], 6, 2,
        ),
        "DIGAMMA": (
            "digamma(z) = log(z) - 1/(2z) - P(1/z²) / z²",
            of_square(lambda r: (-mp.log(r) - r / 2 - mp.digamma(1 / r)) / r**2),
            [0, mp.mpf(1) / 64], 6, 2,
        ),
    }  # fmt: skip


def split(number, bits, pieces):
    """Floats that add up to `number`, all but the last only `bits` long."""
    if pieces == 1:
        return [number]
    with mp.workprec(bits):
        head = +number
    return [head, *split(number - head, bits, pieces - 1)]


def table(name, comment, **rows):
    yield from ["", f"# {comment}", f"{name} = {{"]
    for element, numbers in rows.items():
        rounded = np.float32 if element == "float" else float
        words = [f"{rounded(float(number))!s}," for number in numbers]
        yield f'    "{element}": ('
        yield from (" " * 8 + " ".join(words[i : i + 3]) for i in range(0, len(words), 3))
        yield "    ),"
    yield "}"


@mp.workdps(60)
def source():
    lines = [HEADER]
    exact = "in pieces, so that a whole number times any but the last is exact"
    lines += table(
        "LN2", f"log(2) {exact}", double=split(mp.ln2, 40, 2), float=split(mp.ln2, 15, 2)
    )
    lines += table("HALF_PI", f"π/2 {exact}", double=split(mp.pi / 2, 33, 4))
    for name, (formula, f, interval, *terms) in polynomials().items():
        double, single = (mp.chebyfit(f, interval, count) for count in terms)
        lines += table(name, formula, double=double, float=single)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(source(), end="")
