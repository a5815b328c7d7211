"""The log approximator's training step, beside JAX, NumPy, PyTorch and micrograd."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .tables import duration, header, ratio, row
from .timing import Work, race
from .trainers import by_jax, by_micrograd, by_numpy, by_runst, by_torch
from .trainers.jobs import logarithm

# The slower the library, the fewer its epochs.
LIBRARIES = {
    "ours": (by_runst, 100),
    "JAX": (by_jax, 100),
    "NumPy": (by_numpy, 10),
    "PyTorch": (by_torch, 2),
}


def first_two_losses(trainer: Any) -> Work:
    return lambda: trainer.train()[:2]


def main() -> None:
    header("Library", "Precision", "A step", "Ours is faster by", "Warm-up")
    ours = {}
    for dtype in ("float64", "float32"):
        trainers = {
            name: library.Trainer(logarithm(dtype, epochs))
            for name, (library, epochs) in LIBRARIES.items()
        }
        works = {name: first_two_losses(trainer) for name, trainer in trainers.items()}
        timings = race(works, tolerance=trainers["ours"].job.tolerance, seconds=5)
        steps = {name: timings[name].best / trainers[name].job.steps for name in trainers}
        ours[dtype] = steps["ours"]
        for name, step in steps.items():
            warm_up = duration(timings[name].warm_up) if name in ("ours", "JAX") else ""
            row(name, dtype, duration(step), ratio(step / ours[dtype]), warm_up)

    job = replace(logarithm("float64", epochs=1), activation="relu", samples=10)
    works = {"ours": by_runst.Trainer(job).train, "micrograd": by_micrograd.Trainer(job).train}
    step = race(works, rounds=1, seconds=0)["micrograd"].best
    row("micrograd (ReLU: no tanh)", "float64", duration(step), ratio(step / ours["float64"]), "")
    print("\nWarm-up is tracing and compiling. Our first also loads LLVM.")
