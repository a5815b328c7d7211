"""The ODE and transformer demos, run as a user runs them, learn what they set out to."""

import re
import runpy
from pathlib import Path

import pytest

DEMOS = Path(__file__).parents[2] / "demos"


def output_of(script, capsys):
    runpy.run_path(str(DEMOS / script), run_name="__main__")
    return capsys.readouterr().out


def test_the_ode_fit_recovers_the_rates(capsys):
    rows = output_of("fit_ode.py", capsys).splitlines()[-4:]
    assert [float(row.split()[-2]) for row in rows] == pytest.approx([1.1, 0.4, 0.8, 0.2], rel=0.02)


def test_the_transformer_writes_correct_sentences_that_it_has_not_seen(capsys):
    output = output_of("transformer.py", capsys)
    correct, new = map(int, re.search(r"(\d+) are correct, and (\d+)", output).groups())
    assert correct >= 80  # ignoring the first word would get 62 of 100
    assert new >= 20
