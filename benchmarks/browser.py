"""The playground's training step and `export`'s predictions in Node, beside ConvNetJS from npm."""

from __future__ import annotations

import json
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import micrograd_runst as mg
from micrograd_runst.viz.playground import script

from .tables import duration, header, ratio, row
from .timing import check_agreement

PEER = "convnetjs@0.3.0"
RATE = 0.001
# The sizes, the activation and the batch.
NETWORKS = [
    ([1, 100, 50, 1], "tanh", 10),
    ([2, 8, 8, 1], "tanh", 10),
    ([64, 64, 32, 1], "relu", 32),
]


def race_in_node(folder: Path, sizes: list[int], activation: str, batch: int) -> dict:
    X = np.random.default_rng(0).uniform(0.1, 2, (960, sizes[0]))
    y = np.log(X).mean(axis=1)
    model = mg.nn.MLP(sizes[0], sizes[1:], activation=activation, init="xavier_uniform", seed=0)
    optimizer = mg.optim.SGD(model.parameters(), RATE)
    page = mg.playground(model, X, y, optimizer=optimizer, batch_size=batch, shuffle=False)
    mg.export(model, folder / "model.mjs")
    job = {
        "page": re.search(r'application/gzip">(.*?)<', page.html)[1],
        "layers": [[layer.weights.tolist(), layer.biases.tolist()] for layer in model.layers],
        **{
            "activation": activation,
            "batch": batch,
            "rate": RATE,
            "X": X.tolist(),
            "y": y.tolist(),
        },
    }
    (folder / "job.json").write_text(json.dumps(job))
    ours = script("random", "learner", "session") + "\nexport { Session, unpacked };"
    (folder / "page.mjs").write_text(ours, "utf-8")
    (folder / "race.mjs").write_bytes(Path(__file__).with_suffix(".mjs").read_bytes())
    return json.loads(subprocess.check_output(["node", "race.mjs"], cwd=folder))


def main() -> None:
    with TemporaryDirectory() as folder:
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, PEER], check=True)
        header("Network", "Work", "Ours", "ConvNetJS", "Ours is faster by")
        for sizes, activation, batch in NETWORKS:
            for work, sides in race_in_node(Path(folder), sizes, activation, batch).items():
                check_agreement({name: side["answer"] for name, side in sides.items()}, 1e-9)
                ours, theirs = (side["seconds"] for side in sides.values())
                network = f"{'-'.join(map(str, sizes))} {activation}"
                row(network, work, duration(ours), duration(theirs), ratio(theirs / ours))
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    print(f"\nNode {node}, {PEER}, float64, plain SGD. Both compute the same losses and outputs.")
