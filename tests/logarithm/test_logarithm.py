"""The log approximator, through its command."""

import json
import math
import subprocess
import sys
from argparse import ArgumentParser

import numpy as np
import pytest

import micrograd_runst as mg
from micrograd_runst.cli import log as logarithm_command
from micrograd_runst.cli.main import main
from micrograd_runst.logarithm import recipes as logarithm
from micrograd_runst.logarithm.r_random import RRandom

# The figures that the GitHub project rqees/neural-network-logarithm publishes.
PUBLISHED = {
    0.1: -2.4625673, 0.325: -1.0442774, 0.55: -0.6704466, 0.775: -0.2174289, 1: -0.0309614,
    10: 2.292751, 32.5: 3.4960606, 55: 3.9935105, 77.5: 4.3511229, 100: 4.6191883, 500: 5.530542,
}  # fmt: skip


@pytest.fixture
def three_epochs(monkeypatch, tmp_path):
    monkeypatch.setattr(logarithm, "EPOCHS", 3)
    monkeypatch.chdir(tmp_path)


def test_the_stream_is_rs():
    stream = RRandom(42)
    assert [stream.uniform(), stream.uniform()] == pytest.approx([0.914806, 0.9370754], abs=1e-7)
    assert [i + 1 for i in RRandom(123).permutation(10)] == [3, 10, 2, 8, 6, 9, 1, 7, 5, 4]


def test_the_published_recipe_gives_the_published_predictions(tmp_path, capsys):
    assert main(["log", "--recipe", "published", "--json", "--out", str(tmp_path)]) == 0
    report = json.loads(capsys.readouterr().out)
    rows = report["predictions"]
    assert [row["x"] for row in rows] == list(PUBLISHED)
    assert [row["predicted"] for row in rows] == pytest.approx(list(PUBLISHED.values()), abs=1e-6)
    assert [row["actual"] for row in rows] == list(map(math.log, PUBLISHED))
    assert [row["in_range"] for row in rows] == [True] * 10 + [False]
    assert round(report["mae"], 4) == 0.0434 and round(report["percent_error_at_500"]) == 11


def test_the_default_recipe_is_a_hundred_times_more_accurate(tmp_path):
    command = [sys.executable, "-W", "error", "-m", "micrograd_runst", "log", "--json"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    report = json.loads(run.stdout)
    assert report["mae"] <= 4.3e-4 and report["percent_error_at_500"] < 0.1
    assert len(report["loss"]) == 1000
    model_path, *pictures, page = (tmp_path / name for name in report["files"])
    assert [picture.read_bytes()[:4] for picture in pictures] == [b"\x89PNG"] * 2
    assert "<title>A network learns the logarithm" in page.read_text("utf-8")

    first, second, last = mg.load(model_path).layers  # only matrices and tanh, on raw x
    exponents = np.random.default_rng(2024).uniform(-5, 7, (5000, 1))
    hidden = np.tanh(np.exp(exponents) @ first.weights.T + first.biases)
    outputs = np.tanh(hidden @ second.weights.T + second.biases) @ last.weights.T + last.biases
    assert second.weights.shape == (50, 100)
    assert np.abs(outputs - exponents).mean() <= 4.3e-4


@pytest.mark.usefixtures("three_epochs")
def test_the_text_report_answers_for_the_users_values(capsys):
    assert main(["log", "2", "--losses", "--out", "a folder/b", "1e4", "0.001"]) == 0
    text = capsys.readouterr().out
    assert text.count("epoch ") == 3 and "MAE" in text and "fit.png" in text
    rows = text.split("Your values:")[1].splitlines()[2:5]
    assert [row.split()[0] for row in rows] == ["2", "10000", "0.001"]
    assert ["outside the trained range" in row for row in rows] == [False, True, True]
    expected = mg.load("a folder/b/model.safetensors")(2).data
    assert float(rows[0].split()[1]) == pytest.approx(expected, abs=1e-7)


@pytest.mark.usefixtures("three_epochs")
def test_losses_stay_out_of_the_json_and_the_seed_counts(capsys):
    assert main(["log", "--json", "--losses", "--seed", "7"]) == 0
    output = capsys.readouterr()
    assert output.err.count("epoch ") == 3
    train = logarithm.RECIPES["tuned"].train
    assert json.loads(output.out)["loss"] == train(7)[1].loss != train()[1].loss


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required"),
        (["log", "0"], "above 0"),
        (["log", "-3"], "above 0"),
        (["log", "nan"], "finite"),
        (["log", "2,5"], "not a number"),
        (["log", "--seed", "-1"], "whole number"),
        (["log", "--recipe", "best"], "published"),
    ],
)
def test_bad_arguments(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err


def test_draw_is_a_subcommand_too(tmp_path, capsys):
    assert main(["draw", "a*b", "a=2", "-o", str(tmp_path / "graph.dot"), "b=-3"]) == 0
    assert "= -6" in capsys.readouterr().out and (tmp_path / "graph.dot").exists()
    assert main(["draw", "a*b", "a=2"]) == 2
    assert "draw: error" in capsys.readouterr().err


def test_an_unusable_folder_is_refused_before_training(tmp_path, capsys, monkeypatch):
    monkeypatch.delattr(logarithm, "fit")
    (tmp_path / "file").touch()
    assert main(["log", "--out", str(tmp_path / "file")]) == 2
    assert "--out" in capsys.readouterr().err


def test_values_of_x_as_people_type_them():
    parser = ArgumentParser()
    logarithm_command.add_arguments(parser)
    typed = ["2,", "x=3", "1/4", "e", "10^3", "1_000", "1E-2"]
    assert parser.parse_args(typed).x == [2, 3, 0.25, math.e, 1000, 1000, 0.01]
