"""Every exercise's check rejects the plausible wrong answers, and accepts other right ones."""

import math
import re

import numpy as np
import pytest
from homework import edited
from notebooks import DEMOS, NOTEBOOKS, OWN_VALUE, read, solved

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.lessons import check, verdicts

PIXELS = np.random.default_rng(0).uniform(0, [1920, 1080], (200, 2))
POINTS, LABELS = [[-1.0], [1.0]], [-1, 1]
RIGHT, WRONG = ([mg.nn.Neuron(1, False, init=lambda *_, w=w: w), POINTS, LABELS] for w in (1, -1))
OVERFLOWED = [mg.nn.Neuron(1, False, init=lambda *_: math.nan), POINTS, LABELS]


def softmax(shift=lambda xs: max(x.data for x in xs), exp=mg.exp, total=sum, each=lambda p: p):
    def function(logits):
        powers = [exp(x - shift(logits)) for x in logits]
        return [each(power / total(powers)) for power in powers]

    return function


def guesses(each=lambda guess: guess):
    def function(x):
        guess = x
        return [each(guess := (guess + x / guess) / 2) for _ in range(4)]

    return function


def step_function(z):
    return mg.relu(z) + 0.1 * (z.data < 0)


WRONG_ANSWERS = [
    ("two_sided_slope", [lambda f, x, h: (f(x + h) - f(x)) / h], "be 12.25, but you gave 15.25"),
    ("two_sided_slope", [lambda f, x, h: (f(x + h) - f(x - h)) / h], "you gave 24.5"),
    ("two_sided_slope", [lambda f, x, h: (f(x + h) - f(x - h)) / 2 * h], "you gave 3.06"),
    ("two_sided_slope", [lambda f, x, h: (f(x - h) - f(x + h)) / (2 * h)], "you gave -12.25"),
    ("two_sided_slope", [lambda f, x, h: f(x + h) - f(x - h)], "slope of sin"),
    ("two_sided_slope", [lambda f, x, h: None], "`return` missing"),
    ("two_sided_slope", [lambda f, x, h: 1 / 0], "ZeroDivisionError"),
    ("gradients_by_hand", [54, 36], "you gave 36 for q_grad"),
    ("gradients_by_hand", [3, 3], "you gave 3 for p_grad"),
    ("backward_order", [[*"tqsrp"]], "q goes before s"),
    ("backward_order", [[*"pqrst"]], "p goes before q"),
    ("backward_order", [[*"tsqpr"]], "p goes before r"),
    ("backward_order", [[*"tsqprp"]], "once"),
    ("own_value", [float], "failed"),
    ("sweeps", [5000, 3], "you gave 5000 for the network"),
    ("sweeps", [1, 200], "you gave 200 for the simulation"),
    ("input_gradients", [lambda G, W: (G @ W).T], "shape (2, 4), but yours has (4, 2)"),
    ("input_gradients", [lambda G, W: G @ W / len(G)], "should be"),
    ("bias_gradients", [lambda G: G.sum(axis=1)], "shape (3,)"),
    ("bias_gradients", [lambda G: G.mean(axis=0)], "should be"),
    ("parameter_count", [70], "you gave 70"),
    ("parameter_count", [72], "you gave 72"),
    ("absolute_value", [[1, 1], [0.5, 0.5]], "|-2.0| should be 2, but you gave 0"),
    ("absolute_value", [[1, -1], [1, -1]], "you gave -2"),
    ("absolute_value", [[1], [1]], "two weights"),
    ("softmax", [lambda logits: logits[:1]], "3 number(s), but you gave 1"),
    ("softmax", [softmax(each=lambda p: p.data)], "plain numbers"),
    ("softmax", [softmax(each=lambda p: Value(p.data))], "cuts the graph"),
    ("softmax", [softmax(total=lambda ps: sum(p.data for p in ps))], "cuts the graph"),
    ("softmax", [softmax(exp=lambda x: Value(math.exp(x.data)))], "cuts the graph"),
    ("softmax", [softmax(shift=lambda xs: 0)], "[1000.0, 1001.0] should be 0.268941, 0.731059"),
    ("softmax", [softmax(shift=lambda xs: max(0, *xs))], "-1000"),
    ("softmax", [softmax(shift=min)], "3000"),
    ("softmax", [softmax(shift=lambda xs: xs[0])], "3000"),
    ("softmax", [softmax(shift=lambda xs: sum(xs) / len(xs))], "3000"),
    ("halving", [lambda epoch: 0.01 * 0.5**epoch], "epoch 10"),
    ("halving", [lambda epoch: 0.01 / (1 + epoch / 10)], "epoch 20"),
    ("halving", [lambda epoch: 0.5 ** (epoch / 10)], "epoch 0"),
    ("halving", [lambda epoch: 0.01 if epoch % 10 else 0.01 / 2 ** (epoch / 10)], "goes up"),
    ("cube_root", [lambda x: math.log(x) / 3], "cube root of 27"),
    ("cube_root", [lambda x: math.exp(math.log(x)) / 3], "cube root of 27"),
    ("cube_root", [lambda x: math.exp(math.log(x) * 0.333)], "cube root of"),
    ("cube_root", [lambda x: x ** (1 / 3)], "too exact"),
    ("cube_root", [lambda x: math.exp(math.log(x) / 3)], "too exact"),
    ("hinge", [lambda score, label: 1 - score * label], "you gave -2"),
    ("hinge", [lambda score, label: mg.relu(1 - score)], "label -1"),
    ("hinge", [lambda score, label: mg.relu(-score * label)], "score 0.25"),
    ("hinge", [lambda score, label: abs(1 - score * label)], "score -3"),
    ("hinge", [lambda score, label: max(0, 1 - score.data * label)], "must be a Value"),
    ("hinge", [lambda score, label: mg.relu(1 - score * label).detach()], "slope"),
    ("spirals", WRONG, "0.0% of the points"),
    ("multiplications", [5000], "you gave 5000"),
    ("compiles", [guesses(each=lambda guess: print(guess) or guess)], "`print`"),
    ("compiles", [guesses(each=lambda guess: f"{guess:.6f}")], "text"),
    ("compiles", [lambda x: guesses()(x)[-1]], "4 number(s), but you gave 1"),
    ("compiles", [lambda x: [x, *guesses()(x)[:3]]], "but you gave 2, 1.5"),
    ("compiles", [lambda x: guesses()(2.0)], "for 9.0"),
    ("learning_rate", WRONG, "0.0% of the points"),
    ("learning_rate", OVERFLOWED, "0.0% of the points"),
    ("revived", [mg.relu, *RIGHT], "slope at -0.5 is 0"),
    ("revived", [step_function, *RIGHT], "slope at -0.5 is 0"),
    ("revived", [lambda z: z, *RIGHT], "slope at -0.5 is 1"),
    ("revived", [abs, *RIGHT], "slope at -0.5 is -1"),
    ("revived", [mg.tanh, *RIGHT], "activation of 0.5"),
    ("revived", [mg.leaky_relu, *WRONG], "activation is sound"),
    ("rescaled", [lambda x: x / 1000, PIXELS], "means"),
    ("rescaled", [lambda x: x - PIXELS.mean(0), PIXELS], "spreads"),
    ("rescaled", [lambda x: (x - PIXELS.mean(0)) / PIXELS.var(0), PIXELS], "spreads"),
    ("rescaled", [lambda x: (x - PIXELS.mean()) / PIXELS.std(), PIXELS], "means"),
    ("rescaled", [lambda x: (x - x.mean(0)) / x.std(0), PIXELS], "other points"),
    ("initialiser", [lambda n, m, rng: rng.gauss(0, 0.35)], "200 inputs"),
    ("initialiser", [lambda n, m, rng: rng.gauss(0, 2 / n)], "16 inputs"),
    ("initialiser", [lambda n, m, rng: rng.gauss(0, math.sqrt(1 / n))], "16 inputs"),
    ("initialiser", [lambda n, m, rng: rng.gauss(0, math.sqrt(2 / m))], "200 inputs"),
    ("initialiser", [lambda n, m, rng: math.sqrt(2 / n)], "random"),
    ("initialiser", [lambda n, m, rng: rng.random() * math.sqrt(6 / n)], "negative"),
    ("adams_step", [0.01], "you gave 0.01"),
    ("adams_step", [2.01], "you gave 2.01"),
    ("adams_step", [2 - 0.01 / 500], "you gave 1.99998"),
    ("penalty", [lambda ps: 0.01 * sum(ps), *RIGHT], "towards 0"),
    ("penalty", [lambda ps: 0.01 * abs(sum(ps)), *RIGHT], "towards 0"),
    ("penalty", [lambda ps: 0.01 * mg.dot(ps, ps), *RIGHT], "equally hard"),
    ("penalty", [lambda ps: -0.01 * sum(map(abs, ps)), *RIGHT], "towards 0"),
    ("penalty", [lambda ps: 0.01 * sum(abs(p.data) for p in ps), *RIGHT], "slopes are 0, 0, 0"),
    ("penalty", [lambda ps: sum(map(abs, ps)), *WRONG], "0.0% of the points"),
]

# A stage, a slip in its solution, and what the check says. Those that give a wrong gradient draw.
SLIPS = [
    (1, "(1.0, 1.0)", "(self.data, other.data)", "each slope is 1", True),
    (1, "(1.0, 1.0)", "(1.0,)", "each slope is 1", True),
    (2, "(other.data, self.data)", "(self.data, other.data)", "swapped", True),
    (2, "(other.data, self.data)", "(other, self)", "its .data belongs", False),
    (2, "other = as_value(other)", "pass", "wrap a plain number", False),
    (3, "reversed(order)", "order", "in reverse", True),
    (3, "child.grad += ", "child.grad = ", "backward() overwrites", True),
    (3, "self.grad = 1.0", "pass", "own grad to 1", True),
    (3, "seen.add(node)", "pass", "visited set", True),
    (3, "            order.append", "                order.append", "not inside it", True),
    (3, "slope * node.grad", "slope", "backward() breaks the chain rule", True),
    (3, "slope * node.grad", "node.grad", "backward() leaves out the slope", True),
    (3, "slope * node.grad", "slope * child.grad", "times the node's grad", True),
    (3, "seen.add(node)", "sen.add(node)", "sen is misspelt", False),
    (3, "Value.backward = backward", "", "follows every path", False),
    (4, "** (n - 1)", "** n", "n * a**(n - 1)", True),
    (4, "(self,)", "(self)", "comma", False),
    (4, "self * -1", "Value(-self.data)", "no gradient", True),
    (4, "self + -other", "-self + other", "forward pass", True),
    (4, "return self * other**-1", "raise NotImplementedError", "/ is not written", False),
    (5, "(result,)", "(self.data,)", "the result itself", True),
    (5, "(result,)", "(result * result,)", "the result itself", True),
    (5, "1 - t * t", "1 - t ^ 2", "Write **", False),
    (5, "1 - t * t", "1 - self.data**2", "t is the result", True),
    (6, "bias + sum", "sum", "the bias plus", False),
    (6, ".tanh()", ".tanh().data", "cuts the graph", False),
    (6, "p.grad = 0.0", "pass", "keeps the last step's gradients", False),
    (6, "p.data -=", "p.data +=", "climbs", False),
    (6, "p.data -=", "p -=", "only makes a new Value", False),
    (6, "rate * p.grad", "0.1 * p.grad", "the rate it is given", False),
    (6, "rate * p.grad", "rate * p", "its .data belongs", False),
    (6, "loss.backward()", "pass", "never finds the gradients", False),
    (6, "p.data -=", "p.grad = 0; p.data -=", "before backward()", False),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # some of these overflow
@pytest.mark.parametrize(("name", "answers", "reason"), WRONG_ANSWERS)
def test_a_wrong_answer_is_rejected_with_its_reason(name, answers, reason, capsys):
    getattr(check, name)(*answers)
    verdict = capsys.readouterr().out
    assert verdict.startswith("Not yet: ") and reason in verdict


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("backward_order", [[*"tsrqp"]]),
        ("absolute_value", [[-2, 0.5], [0.5, 2]]),
        ("softmax", [softmax(shift=max)]),
        ("halving", [lambda epoch: 0.01 / 2 ** (epoch // 10)]),
        ("hinge", [lambda score, label: max(0, 1 - score * label)]),
        ("revived", [mg.leaky_relu, *RIGHT]),
        ("rescaled", [lambda x: x / [960, 540] - 1, PIXELS]),
        ("initialiser", [mg.init.he_uniform]),
    ],
)
def test_another_right_answer_is_accepted(name, answers, capsys):
    getattr(check, name)(*answers)
    assert capsys.readouterr().out == "Correct!\n"


def test_every_check_in_the_notebooks_is_tried_here():
    sources = (cell.source for path in NOTEBOOKS for cell in read(path).cells)
    used = set(re.findall(r"^check\.(\w+)", "\n".join(sources), re.MULTILINE))
    assert used == {row[0] for row in WRONG_ANSWERS} | {f"stage_{row[0]}" for row in SLIPS}


@pytest.fixture
def shown(monkeypatch):
    """The pictures that the checks display, in a test that runs the notebook's own cells."""
    monkeypatch.setattr(verdicts, "display", (pictures := []).append)
    return pictures


@pytest.mark.parametrize(("stage", "old", "new", "reason", "draws"), SLIPS)
def test_a_slip_in_a_stage_is_named_and_drawn(stage, old, new, reason, draws, shown, capsys):
    code = [cell.source for cell in solved(OWN_VALUE).cells if cell.cell_type == "code"]
    names = {}
    for source in [*code[: stage + 1], edited(code[stage + 1], (old, new))]:
        exec(source, names)
    verdict = " ".join(capsys.readouterr().out.split())
    assert verdict.startswith("Correct! " * (stage - 1) + "Not yet: ") and reason in verdict
    assert len(shown) == draws
    assert not re.search(r"\bout\.", verdict)  # the notebook has no variable of that name


def test_the_solved_engine_learns_the_logarithm(shown, monkeypatch, capsys):
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    names = {}
    for cell in solved(OWN_VALUE).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    assert float(re.search(r"largest error: (.*)", capsys.readouterr().out)[1]) < 0.1
    names["plt"].close("all")


@pytest.mark.parametrize("slope", ["0.001", "0.1", "0.2", "0.3"])
def test_any_usual_leaky_relu_revives_the_network(slope, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    cells = solved(DEMOS / "7_why_training_fails.ipynb").cells
    names = {}
    for mark in ("def compare", "wrecked = ", "check.revived"):
        (source,) = (x.source for x in cells if x.cell_type == "code" and mark in x.source)
        file = tmp_path / f"cell_{len(names)}.py"  # the compiler reads a function's source
        file.write_text(source := source.replace("0.01 * z", f"{slope} * z"), "utf-8")
        exec(compile(source, file, "exec"), names)
    names["plt"].close("all")
    assert capsys.readouterr().out == "Correct!\n"
