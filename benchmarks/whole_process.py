"""The log approximator's 100,000 steps, from starting Python to its exit."""

from __future__ import annotations

from importlib import import_module

from .tables import duration, header, ratio, row
from .timing import Work, in_new_process, peak_bytes, race
from .trainers.jobs import logarithm


def train(library: str, dtype: str) -> tuple[list[float], int]:
    """The losses, and the most bytes that this process has held."""
    trainer = import_module(f".trainers.{library}", __package__).Trainer(logarithm(dtype, 1000))
    losses = list(trainer.train())
    return losses, peak_bytes()


def main() -> None:
    peaks = {}

    def process(library: str, dtype: str) -> Work:
        def run() -> list[float]:
            losses, peaks[library] = in_new_process(f"{__name__}:train", library, dtype)
            return losses

        return run

    header("Precision", "Ours", "JAX", "Ours is faster by", "Our peak memory", "JAX's")
    for dtype in ("float64", "float32"):
        works = {"ours": process("by_runst", dtype), "JAX": process("by_jax", dtype)}
        timings = race(works, tolerance=logarithm(dtype, 1000).tolerance, rounds=1, seconds=0)
        ours, jax = (timing.best for timing in timings.values())
        memory = (f"{peak / 1e6:.0f} MB" for peak in peaks.values())
        row(dtype, duration(ours), duration(jax), ratio(jax / ours), *memory)
