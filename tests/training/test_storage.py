import gzip
import json
import os
import pickle
import random
import struct
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import micrograd_runst as mg
from micrograd_runst import Value, nn
from micrograd_runst.nn import MLP, Layer, Module
from micrograd_runst.training.storage import encode

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version_1.safetensors"


class Scaled(Module):
    def __init__(self, seed, width=2):
        self.inner, self.scale = MLP(1, [width, 1], seed=seed), Value(seed + 0.1)


def holding(**attributes):
    module = Module()
    vars(module).update(attributes)
    return module


def bits(model):
    return np.array([p.data for p in model.parameters()]).tobytes()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@given(
    widths=st.lists(st.integers(1, 3), min_size=1, max_size=12),
    activations=st.tuples(*[st.sampled_from(list(nn.ACTIVATIONS))] * 2),
    special=st.floats(),
)
def test_the_round_trip_is_exact(tmp_path_factory, widths, activations, special):
    path = tmp_path_factory.getbasetemp() / "round trip é.safetensors"
    hidden, output = activations
    widths = [width + 1 for width in widths] if "softmax" in hidden + output else widths
    model = MLP(2, widths, activation=hidden, output_activation=output, bias_init="normal", seed=0)
    model.parameters()[0].data = special
    mg.save(model, str(path))
    loaded = mg.load(path)
    assert bits(loaded) == bits(model) and repr(loaded) == repr(model)


def test_version_1_still_loads():
    state = random.getstate()
    model = mg.load(VERSION_1)
    hidden = np.tanh(np.array([[0.5, -0.25], [0.1, 0.2], [-1.5, 2.0]]) @ [1, 2] + [0.1, 0, -0.3])
    assert model([1, 2]).data == pytest.approx(hidden @ [1, -2, 0.75] + 0.125, rel=1e-14)
    assert random.getstate() == state


def test_any_safetensors_reader_gets_the_matrices(path):
    model = MLP(2, [3, 1], activation=mg.tanh, seed=0)
    mg.save(model, path)
    assert (safetensors.numpy.load_file(path)["layers.0.weight"] == model.layers[0].weights).all()
    assert "Tanh" in repr(mg.load(path))


def with_a_mixed_layer(seed):
    model = MLP(2, [2, 1], seed=seed)
    model.layers[0].neurons[1].nonlin = False
    return model


def with_tied_weights(seed):
    model = MLP(2, [2, 1], seed=seed)
    model.layers[0].neurons[1].w = model.layers[0].neurons[0].w
    return model


class Subclass(MLP):
    pass


@pytest.mark.parametrize(
    "build",
    [
        Scaled,
        with_a_mixed_layer,
        with_tied_weights,
        lambda seed: nn.Sequential(Layer(2, 3, seed=seed), sum),
        lambda seed: Subclass(2, [1], seed=seed),
        lambda seed: MLP(2, [2, 1], activation=lambda v: v * v, seed=seed),
    ],
)
def test_a_model_with_code_of_its_own_loads_into_a_new_one(path, build):
    model, blank = build(1), build(2)
    mg.save(model, path)
    with pytest.raises(ValueError, match="into=model"):
        mg.load(path)
    held = blank.parameters()
    assert mg.load(path, into=blank) is blank
    assert bits(blank) == bits(model) and blank.parameters() == held


@pytest.mark.parametrize(
    ("saved", "other"),
    [
        (Scaled(0), Scaled(1, width=3)),
        (MLP(3, [1]), MLP(1, [2])),
        (Layer(3, 1), Layer(1, 2)),
        (Subclass(3, [1]), Subclass(1, [2])),
        (holding(scale=Value(2.0), shift=Value(1.0)), holding(shift=Value(0), gain=Value(0))),
        (holding(w=[Value(1.0)]), holding(w=[Value(0)], b=Value(0))),
        (Scaled(0), MLP(1, [2, 1])),
        (MLP(1, [2, 1]), MLP(1, [2, 1], activation="tanh")),
    ],
)
def test_loading_into_a_different_model_changes_nothing(path, saved, other):
    mg.save(saved, path)
    before = bits(other)
    with pytest.raises(ValueError, match="but this model is"):
        mg.load(path, into=other)
    assert bits(other) == before


def test_weights_go_by_name_and_not_by_position(path):
    mg.save(
        holding(_w=[Value(1.0), Value(2.0)], _b=[Value(3.0)], d={0: Value(4), 1: Value(5)}), path
    )
    other = holding(d={1: Value(0), 0: Value(0)}, _b=[Value(0)], _w=[Value(0), Value(0)])
    mg.load(path, into=other)
    assert [p.data for p in other.parameters()] == [5, 4, 3, 1, 2]


def test_a_set_of_weights_is_refused(path):
    with pytest.raises(ValueError, match=r"model\.w have no lasting order"):
        mg.save(holding(w={Value(1.0), Value(2.0)}), path)


def test_a_value_added_to_an_mlp_is_not_left_behind(path):
    model, other = MLP(1, [1]), MLP(1, [1])
    model.gain, other.gain = Value(2.0), Value(0.0)
    mg.save(MLP(1, [1]), path)
    with pytest.raises(ValueError, match="parts of its own"):
        mg.load(path, into=other)
    mg.save(model, path)
    assert mg.load(path, into=other).gain.data == 2


def stack(seed, p=0.5):
    inner = nn.Sequential(Layer(4, 3, activation="softmax", seed=seed), nn.Dropout(p).eval())
    parts = [inner, "gelu", MLP(3, [2, 2], seed=seed), nn.Neuron(2, seed=seed)]
    return nn.Sequential(nn.Embedding(5, 2, seed=seed), *parts)


def test_the_built_in_modules_are_rebuilt(path):
    model = stack(1)
    mg.save(model, path)
    loaded = mg.load(path)
    assert (bits(loaded), repr(loaded)) == (bits(model), repr(model))
    assert loaded([4, 0]).data == model([4, 0]).data and not loaded[1][1].training
    assert bits(mg.load(path, into=stack(2, p=0.1))) == bits(model)


@pytest.mark.parametrize("build", [stack, Scaled])
def test_other_weights_can_be_written_into_the_bytes(path, build):
    model, other = build(1), build(2)
    content, offsets = encode(model, checksum=False)
    content = bytearray(content)
    for old, new in zip(model.parameters(), other.parameters()):
        struct.pack_into("<d", content, offsets[old], new.data)
    path.write_bytes(content)
    assert bits(mg.load(path, into=model)) == bits(other)


def test_a_changed_byte_never_gives_other_weights(path):
    model = MLP(2, [2, 1], seed=0)
    mg.save(model, path)
    content = path.read_bytes()
    for place in range(len(content) - 8 * len(model.parameters()), len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(ValueError, match="weights are damaged"):
            mg.load(path)


def test_every_truncation_is_refused(path):
    content = VERSION_1.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated"):
            mg.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(MLP(1, [1])), "not a safetensors file"),
        (b"x,y\n1,2\n3,4\n", "not a safetensors file"),
        (safetensors.numpy.save({"w": np.zeros(2)}), "not one written by micrograd_runst"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
        (gzip.compress(VERSION_1.read_bytes()), "Unpack"),
    ],
    ids=["pickle", "text", "safetensors", "pointer", "page", "gzip"],
)
def test_foreign_files(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        mg.load(path)


def header(version=1, kind="MLP", inputs=2, width=3, activation="tanh", depth=2):
    layers = [{"width": width, "activation": activation}, {"width": 1, "activation": "linear"}]
    model = {"kind": kind, "inputs": inputs, "layers": (layers * depth)[:depth]}
    return json.dumps({"format_version": version, "model": model})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (header(version=3), "version 3, newer.*Upgrade"),
        (header(version=0), "no format version 0"),
        (header(width=10**12), "declares.*1000000000000.*but holds"),
        (header(depth=3), "layers.2.weight.*holds nothing"),
        (header(depth=1), "declares nothing"),
        (header(inputs=2.0), "positive whole number"),
        (header(activation="print"), "unknown activation"),
        (header(kind="other"), "no known model"),
        (header(version="1"), "damaged"),
        ("{}", "damaged"),
        ("[", "damaged"),
        pytest.param("[" * 100_000, "damaged", id="deep"),
    ],
)
def test_a_description_that_is_newer_or_wrong(path, text, message):
    tensors = safetensors.numpy.load_file(VERSION_1)
    safetensors.numpy.save_file(tensors, path, {"micrograd_runst": text})
    with pytest.raises(ValueError, match=message):
        mg.load(path)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_no_litter(path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        mg.save(MLP(1, [1]), path)
    assert path.read_bytes() == b"old" and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions and links")
def test_saving_treats_permissions_and_links_as_a_plain_write_does(path):
    plain, link = path.with_name("plain"), path.with_name("link")
    plain.touch()
    mg.save(MLP(1, [1]), path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    mg.save(MLP(1, [5]), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert len(mg.load(path).parameters()) == 10


def test_wrong_paths_and_arguments(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        mg.load(path)
    with pytest.raises(FileNotFoundError, match="inside"):
        mg.save(MLP(1, [1]), path / "inside")
    with pytest.raises(OSError, match="folder"):
        mg.save(MLP(1, [1]), path.parent)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        mg.save(path, MLP(1, [1]))
