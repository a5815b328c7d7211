import math
import os
import subprocess
import sys
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micrograd_runst import Value
from micrograd_runst.cli.assignments import read_assignments
from micrograd_runst.cli.formula import build
from micrograd_runst.cli.main import main

X, Y = 1.5, -2.0


def value_of(formula):
    return build(
        formula, {"x": Value(X), "y": Value(Y), "lambda": Value(3.0), "θ1": Value(4.0)}
    ).data


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2*x^2 + y", 2 * X**2 + Y),
        ("-x^2", -(X**2)),
        ("2^3^2", 512),
        ("x**-2", X**-2),
        ("3 × x − y ÷ 4", 3 * X - Y / 4),
        ("2x + 3(x + 1)(y)", 2 * X + 3 * (X + 1) * Y),
        ("x y + x(y + 1)", X * Y + X * (Y + 1)),
        ("2x²  +\tx⁻¹\n", 2 * X**2 + 1 / X),
        ("½x + 2½", X / 2 + 2.5),
        ("x^2 y + x²y", 2 * X**2 * Y),
        ("x/2 + 3y", X / 2 + 3 * Y),
        ("2πx + pi + e", 2 * math.pi * X + math.pi + math.e),
        ("ln(x) + Sin (y)", math.log(X) + math.sin(Y)),
        ("√x + 2√(x + 1)", math.sqrt(X) + 2 * math.sqrt(X + 1)),
        ("1e-3x + 007 + .5", 1e-3 * X + 7.5),
        ("[x + 1]·{y}\u200b", (X + 1) * Y),
        ("max(x,2) + abs(y) + sum(x, y, 1)", 4.5),
        ("atan2(x, y) + hypot(x, y)", math.atan2(X, Y) + 2.5),
        ("logaddexp(x, y) + norm(x, y, 0)", math.log(math.exp(X) + math.exp(Y)) + 2.5),
        ("clip(x, 0, 1) + round(x) + floor(y/3) + sign(y)", 1),
        ("7 % x + 7 // x", 5),
        ("arcsinh(x) + log10(x) + cosh(y)", math.asinh(X) + math.log10(X) + math.cosh(Y)),
        ("lambda θ₁", 12),
        ("θ₁x + 1_000", 4 * X + 1000),
        ("-(x*y + 4).tanh()^2 + 2x.exp().log()y", 2 * X * Y - math.tanh(1) ** 2),
        ("math.exp(x) + np.sin(y) * np.pi", math.exp(X) + math.sin(Y) * math.pi),
        ("'x + 1'", X + 1),
        ("$x^{2}$", X**2),
        ("x" + "+x" * 249, 250 * X),
        ("-" * 498 + "x", X),
        ("1" + "^1" * 249, 1),
    ],
    ids=lambda item: str(item)[:30],
)
def test_formulas_as_people_type_them(formula, expected):
    assert value_of(formula) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("tahn(x)", "no function called 'tahn'. Did you mean .*tanh\\?"),
        ("x + z", "'z' has no value"),
        ("xy", r"write x\*y"),
        ("√x²", "sqrt is a function"),
        ("x.tahn()", "no function called 'tahn'"),
        ("sin x", "sin is a function"),
        ("2,5*x", "decimals with a point"),
        ("sin(2,5)", "decimals with a point"),
        ("max(x, 2,5)", "takes 2 arguments, but it got 3"),
        ("1/2x", "above or below the division"),
        ("e^2x", "part of the exponent"),
        ("1 000", "operator is missing"),
        ("(x + 1", "leaves a bracket open"),
        ("x + 1)", "never opened"),
        ("x +", "nothing beside it"),
        ("()", "nothing to act on"),
        (" ", "is empty"),
        ("|x|", r"abs\(x\)"),
        ("1e999", "too large"),
        ("x.data", "cannot contain '.'"),
        ("open('file')", "no function called 'open'"),
        ("(" * 200 + "x" + ")" * 200, "nested 200 deep"),
        ("x" + "+x" * 1000, "limit is 500"),
        ("x" * 10**6, "limit is 10,000"),
    ],
    ids=lambda item: item[:30],
)
def test_a_mistake_in_a_formula_is_named(formula, message):
    with pytest.raises(ValueError, match=message):
        value_of(formula)


def test_a_tower_of_powers_overflows_at_once():
    with pytest.warns(RuntimeWarning):
        assert value_of("9^9^9^9") == math.inf


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from([*"xy20.,+-*/^()² ", "sin(", "max(", "sum(", "**", ".exp()", ".e()", "₁"]),
        max_size=9,
    )
)
def test_any_text_gives_a_number_or_a_message(pieces):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            assert isinstance(value_of("".join(pieces)), float)
        except ValueError as error:
            assert str(error).endswith(".")


@pytest.mark.parametrize(
    "text", ["a=2.5 b=-3", "a = 2.5  b = −3", "a=2,5, b=-3", "a=5/2;b=-3e0", "a= 2,50 b =-3,"]
)
def test_values_as_people_type_them(text):
    assert {name: x.data for name, x in read_assignments(text).items()} == {"a": 2.5, "b": -3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a=1,000", "1.000 or 1000"),
        ("a=two", "'a' must be a number"),
        ("a=", "'a' must be a number"),
        ("a=1 a=2", "given twice"),
        ("+ b a=1", "whole formula in quotes"),
    ],
)
def test_a_mistake_in_a_value_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        read_assignments(text)


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<?xm"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digr"), ("html", b"<!do")],
)
def test_each_kind_of_file(tmp_path, capsys, suffix, start):
    out = tmp_path / "new" / f"graph.{suffix}"
    main(["draw", "tanh(a*b + c)", "a=2", "b=-3", "c=6.5", "-o", str(out)])
    assert [path.read_bytes()[:4] for path in out.parent.iterdir()] == [start]
    assert f"d(result)/d(b) = {2 / math.cosh(0.5) ** 2:.4f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("formula", "printed"),
    [("-x^2", "d(result)/d(x) = -6"), ("f(x) = relu(-x)", "Dead ReLU: f got -3")],
)
def test_explaining_writes_no_file(tmp_path, monkeypatch, capsys, formula, printed):
    monkeypatch.chdir(tmp_path)
    main(["draw", formula, "x", "=", "3", "--explain", "x"])
    assert printed in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_a_nan_is_drawn_with_a_plain_warning(tmp_path, capsys):
    main(["draw", "ln(x)", "x=-1", "-o", str(tmp_path / "g.dot")])
    assert capsys.readouterr().err == "Warning: log of -1.0 is nan\n"


@pytest.mark.parametrize(
    ("extra", "message"), [(["-o", "g.txt"], ".svg .png"), (["--explain", "q"], "variables are x")]
)
def test_a_mistake_in_an_option_is_named(capsys, extra, message):
    assert main(["draw", "x", "x=1", *extra]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["θ₁", "w_{1}", "w[0]", "xᵢ"])
def test_a_subscript_is_drawn_as_typed(tmp_path, capsys, name):
    out = tmp_path / "g.dot"
    main(["draw", f"3{name}", f"{name}=2", "--explain", name, "-o", str(out)])
    assert f"d(result)/d({name}) = 3" in capsys.readouterr().out
    assert name in out.read_text("utf-8")


def test_an_explanation_goes_into_a_pipe_with_a_narrow_encoding():
    command = [sys.executable, "-m", "micrograd_runst", "draw", "tanh(θ*b)", "θ=1", "b=2"]
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*command, "--explain", "θ"], env=environment, capture_output=True)
    assert done.returncode == 0 and "θ → [θ × b] → result" in done.stdout.decode()


def test_a_percentage_is_not_taken_for_a_remainder():
    with pytest.raises(ValueError, match="Write 5% as"):
        value_of("10% + x")


def test_a_picture_without_numbers(tmp_path):
    main(["draw", "a*b", "a=2.5", "b=3", "--no-numbers", "-o", str(tmp_path / "slide.dot")])
    source = (tmp_path / "slide.dot").read_text(encoding="utf-8")
    assert "<b>a</b>" in source and ">2.5<" not in source and "grad" not in source
