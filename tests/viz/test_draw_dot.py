import base64
import os
import re
import subprocess
import sys
from fractions import Fraction

import graphviz
import numpy as np
import pytest
from graphs import AWKWARD_LABELS, box, closure_cube, log_network_loss, shown, tangles
from hypothesis import given, settings
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import Value
from micrograd_runst.nn import MLP, Neuron


def hidden(picture):
    """How many more nodes there are than boxes."""
    folds = [line for line in picture.body if "box3d" in line]
    counts = [re.findall(r">(?:hides )?([\d,]+) (?:node|parameter)", x)[-1] for x in folds]
    return sum(int(n.replace(",", "")) for n in counts) - len(counts)


@pytest.fixture(scope="module")
def network():
    model, loss = log_network_loss()
    loss.backward()
    return model, loss


def test_trace_gives_nodes_and_edges():
    a, b = Value(2.0), Value(3.0)
    product = a * b
    y = product + a
    assert mg.trace(y) == ({a, b, product, y}, {(a, product), (b, product), (product, y), (a, y)})


def test_boxes_hold_data_and_grad_and_arrows_hold_slopes():
    a, b = Value(2.0), Value(-3.0)
    y = a * b + 7
    y.backward()
    picture = mg.draw_dot(y)
    assert isinstance(picture, graphviz.Digraph)
    assert box(picture, "a") == ["input", "a", "data", "2", "grad", "▼ -3"]
    assert box(picture, "b") == ["input", "b", "data", "-3", "grad", "▲ 2"]
    assert box(picture, "y") == ["+", "y", "data", "1", "grad", "▲ 1"]
    assert box(picture, "constant") == ["7", "constant"]
    assert sorted(shown(picture, "edge")) == [
        [], *([f"slope {x}", f"sends back {x}"] for x in ("-3", "1", "2"))
    ]  # fmt: skip


def test_an_arrows_coloured_number_has_the_sign_of_its_colour():
    a, b, c, f = Value(2.0), Value(-3.0), Value(10.0), Value(-2.0)
    y = (a * b + c) * f
    y.backward()
    (arrow,) = (line for line in mg.draw_dot(y).body if ">slope -3<" in line and "->" in line)
    assert re.search(r'color="(#\w+)"[^>]*><b>sends back 6<.* color="\1" .*solid', arrow)


def test_not_yet_differs_from_zero():
    x = Value(2.0)
    y = x - x
    assert box(mg.draw_dot(y), "x")[-1] == "not yet"
    y.grad = 1.0  # backpropagation by hand has only begun
    z = y * 3
    assert box(mg.draw_dot(z), "x")[-1] == "not yet"
    z.backward()
    assert box(mg.draw_dot(z), "x")[-1] == "0"


def test_names_come_from_labels_then_variables():
    neuron = Neuron(2, seed=0)
    xs, table = [Value(1.0), Value(2.0, label="mine")], {"k": np.array([[Value(3.0)]])}
    for p in neuron.parameters():  # noqa: B007  (a loop's leftover must not name the bias)
        pass
    picture = mg.draw_dot(neuron(xs) * table["k"][0, 0])
    assert box(picture, "neuron.b")[0] == box(picture, "neuron.w[1]")[0] == "parameter"
    assert box(picture, "xs[0]")[0] == box(picture, "mine")[0] == "input"
    assert "3" in box(picture, "table['k'][0, 0]")
    assert "2" in box(mg.draw_dot(xs[0] * 2, names={"other": xs[0]}), "constant")
    assert "xs[0]" not in mg.draw_dot(xs[0], names={}).source


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_are_shown_as_typed(label):
    assert label in shown(mg.draw_dot(Value(1.0, label=label)))[0]
    assert any(label in words for words in shown(mg.draw_dot(Value(1.0, (Value(2.0),), label))))


@given(st.text(st.characters(exclude_categories=()), max_size=200))
def test_any_label_renders(label):
    assert len(shown(mg.draw_dot(Value(1.0, label=label) * 2))) == 3


def test_users_ops_and_unusual_numbers():
    x = Value(Fraction(1, 3))
    half = mg.define_op("half", lambda x: x / 2, lambda x, y: Fraction(1, 2))
    y = Value(1.0, (half(closure_cube(x)), x.detach(), Value(10**400)), (4, 0, float("nan")))
    picture = mg.draw_dot(y)
    assert {"cube", "half", "op", "detached"} <= {words[0] for words in shown(picture)}
    assert {"1/3", "1/2", "4", "nan"} <= {words[0][6:] for words in shown(picture, "edge")}


def test_every_format_renders_quietly_with_no_dot_program(tmp_path):
    script = (
        "import micrograd_runst as mg\n"
        "picture = mg.draw_dot(mg.Value(2.0).tanh())\n"
        "picture.render('a', cleanup=True), picture.render('a', format='png', cleanup=True)\n"
        "picture.copy().render(outfile='a.pdf', cleanup=True)\n"
        "assert '<svg' in picture._repr_mimebundle_()['image/svg+xml']"
    )
    environment = {**os.environ, "PATH": ""}
    command = [sys.executable, "-W", "error", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    starts = {path.name: path.read_bytes()[:4] for path in tmp_path.iterdir()}
    assert starts == {"a.svg": b"<?xm", "a.png": b"\x89PNG", "a.pdf": b"%PDF"}


def test_a_notebook_stores_a_png_beside_the_svg():
    forms = mg.draw_dot(Value(2.0).tanh())._repr_mimebundle_()
    assert base64.b64decode(forms["image/png"]).startswith(b"\x89PNG") and "image/svg+xml" in forms


def test_what_cannot_be_rendered_is_named_and_nothing_is_lost(tmp_path):
    picture, path = mg.draw_dot(Value(2.0).tanh()), tmp_path / "w.svg"
    path.write_text("mine")
    with pytest.raises(ValueError, match="both the picture and its DOT source"):
        picture.render(path, outfile=path, cleanup=True)
    with pytest.raises(ValueError, match=r"cannot write 'webp'\. Use svg"):
        picture.pipe(format="webp")
    assert path.read_text() == "mine"
    picture.render(outfile=path)
    assert sorted(x.name for x in tmp_path.iterdir()) == ["w.gv", "w.svg"]


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for dot is a shell script")
def test_without_pygraphviz_it_uses_dot_or_says_what_to_install(tmp_path):
    script = (
        "import sys; sys.modules['pygraphviz'] = sys.modules['graphviz'] = None\n"
        "import micrograd_runst as mg\n"
        "y = (x := mg.Value(2.0)).tanh()\n"
        "mg.explore(y), mg.explain(y, x), mg.trace(y)\n"
        "del sys.modules['graphviz']\n"
        "print(mg.draw_dot(y).pipe(encoding='utf-8'))"
    )
    command, environment = [sys.executable, "-c", script], {**os.environ, "PATH": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "apt install graphviz" in done.stderr
    (tmp_path / "dot").write_text('#!/bin/sh\nwhile read line; do :; done; echo "$@"')
    (tmp_path / "dot").chmod(0o755)
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["-Kdot", "-Tsvg"]


@pytest.mark.parametrize("label", ["👩\u200d💻", "می\u200cخواهم", "10\xa0kg"])
def test_joiners_and_no_break_spaces_are_text(label):
    x = Value(1.0, label=label)
    assert label in mg.draw_dot(x).source and label in str(mg.explain(x, x))


def test_the_same_graph_gives_the_same_dot():
    first, second = (mg.draw_dot(log_network_loss()[1], open="layer 1") for _ in range(2))
    assert first.source == second.source


def test_a_network_folds_by_layer(network):
    model, loss = network
    picture = mg.draw_dot(loss, names={"model": model})
    assert len(shown(picture)) < 12
    assert box(picture, "layer 1")[1:6] == [
        "model.layers[1]", "50 neurons, tanh", "× 10 samples, same weights", "5,050 parameters",
        "hides 6,050 nodes",
    ]  # fmt: skip
    assert ["1,000 numbers"] in shown(picture, "edge")


def test_opening_by_title_module_or_value(network):
    model, loss = network
    neuron = model.layers[1].neurons[3]
    picture = mg.draw_dot(loss, open=neuron)
    assert picture.source == mg.draw_dot(loss, open="Layer 1 neuron 3").source
    assert box(picture, "model.layers[1].neurons[3].b")[0] == "parameter"
    assert box(picture, "layer 1, neurons 4 to 49")
    assert box(mg.draw_dot(loss, open="layer 1, neurons 4 to 49"), "layer 1, neurons 14 to 23")
    assert box(mg.draw_dot(loss, open=[neuron.w[40]]), "model.layers[1].neurons[3].w[40]")


def test_neurons_keep_the_models_numbers():
    model = MLP(8, [8, 4], seed=0)
    picture = mg.draw_dot(model([1.0] * 8)[2], open="layer 1")
    assert box(picture, "layer 1, neuron 2")


def test_a_long_chain_folds():
    x = y = Value(1.0)
    for _ in range(100_000):
        y = y + x
    y.backward()
    picture = mg.draw_dot(y)
    assert box(picture, "x")[-1] == "▲ 100001"
    assert len(shown(picture)) + hidden(picture) == 100_001
    assert len(shown(mg.draw_dot(y, open="y, nodes 50,000 to 50,009"))) < 20


def test_a_layout_that_would_take_minutes_is_refused():
    x = y = Value(1.0)
    for _ in range(300):
        y = y + x
    with pytest.raises(ValueError, match=r"length of arrows.*Lower max_nodes"):
        mg.draw_dot(y, max_nodes=400)


@settings(max_examples=15)
@given(tangles(40, layers=True))
def test_every_node_is_shown_or_counted_and_none_is_changed(tangle):
    leaves, root = tangle
    root.backward()
    nodes, _ = mg.trace(root)
    before = [(node.data, node.grad) for node in nodes]
    picture = mg.draw_dot(root, max_nodes=20, open=list(nodes.intersection(leaves[:1])))
    assert len(shown(picture)) + hidden(picture) == len(nodes)
    mg.explore(root), mg.explain(root, leaves[0])
    assert [(node.data, node.grad) for node in nodes] == before


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"open": "layer 9"}, ValueError, "No fold is called 'layer 9'.*'layer 2'"),
        ({"open": ""}, ValueError, "No fold is called"),
        ({"open": Value(1.0)}, ValueError, "not part of this graph"),
        ({"open": 3}, TypeError, "a fold's title"),
        ({"rankdir": "up"}, ValueError, "LR, TB"),
        ({"max_nodes": 10**6}, ValueError, "8,364 boxes, and the limit"),
    ],
)
def test_mistakes_are_named(network, options, error, words):
    with pytest.raises(error, match=words):
        mg.draw_dot(network[1], **options)


@pytest.mark.parametrize("function", [mg.trace, mg.draw_dot, mg.explore])
@pytest.mark.parametrize(("root", "words"), [([1.0], "a float"), ([], "an empty list")])
def test_the_root_is_made_of_values(function, root, words):
    with pytest.raises(TypeError, match=f"a Value or a list of Values, not {words}"):
        function(root)


@pytest.mark.parametrize("as_input", [float, Value])
@pytest.mark.parametrize(
    "total",
    [
        lambda n, x: sum((w * xi for w, xi in zip(n.w, x)), n.b),
        lambda n, x: sum(xi * w for w, xi in zip(n.w, x)) + n.b,
        lambda n, x: mg.sum([n.b, *(w * xi for w, xi in zip(n.w, x))]),
    ],
)
def test_neurons_written_as_sums_of_products_fold_by_layer(total, as_input):
    model = mg.nn.MLP(3, [8, 7, 1], seed=0)

    def forward(x):
        for layer in model.layers:
            x = [total(neuron, x).tanh() for neuron in layer.neurons]
        return x[0]

    loss = sum(forward([as_input(x) for x in (k, 2, -1)]) ** 2 for k in range(4))
    picture = mg.draw_dot(loss, open="layer 0, neuron 2")
    assert {"7 neurons, tanh", "× 4 samples, same weights", "63 parameters"} <= set(
        box(picture, "layer 1")
    )
    assert box(picture, "model.layers[0].neurons[2].b")


def test_a_neuron_fed_back_through_many_steps_folds_by_time():
    neuron, state = Neuron(1, activation="tanh", seed=0), Value(0.3)
    for _ in range(1500):
        state = neuron([state])
    assert box(mg.draw_dot(state), "time steps 1 to 1,498")
