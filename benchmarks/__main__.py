"""Run benchmarks and print their results as Markdown. They need `pip install ".[peers]"`."""

from __future__ import annotations

import argparse
import os
import platform
from importlib.metadata import version

from .timing import in_new_process

BENCHMARKS = {
    "step": "A training step of 1-100-50-1",
    "whole_process": "100,000 steps as a whole process",
    "fit": "`fit` on a range of networks",
    "predict": "`predict` on a range of networks",
    "wide": "Training steps of wide networks",
    "embedding": "Look-ups in `fit`",
    "moons": "micrograd's moons step under `jit`",
    "gradients": "A call of `jit(value_and_grad(f))`",
    "likelihood": "Tall Jacobians, and Hamiltonian Monte Carlo as a whole process",
    "loops": "Programs with loops, as whole processes",
    "hard_cases": "Programs that defeat the compiler",
    "transformer": "A training step of a small transformer",
    "microgpt": "A script in microgpt's style, as a whole process",
    "by_hand": "Steps and branches written by hand",
    "repeats": "A compiled function, called very often",
    "estimators": "The estimators against scikit-learn's MLPs",
    "browser": "In Node, beside ConvNetJS",
    "compile_time": "Compiling irregular graphs",
    "tiny_call": "A call of a tiny function",
    "pictures": "Pictures of large graphs",
    "eager": "The engine with no compiler",
}
PACKAGES = [
    "micrograd-runst",
    "llvmlite",
    "numpy",
    "jax",
    "torch",
    "casadi",
    "micrograd",
    "scikit-learn",
]


def describe_machine() -> str:
    # Not at the top: each new process would import it, a peer's too.
    from micrograd_runst.compiler.llvm.machine import host

    cpu = host()
    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    return (
        f"{platform.system()} on {platform.machine()} ({cpu.cpu}, {os.cpu_count()} cores, "
        f"{cpu.vector_bytes * 8}-bit vectors). Python {platform.python_version()}, {versions}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}: choose from {', '.join(BENCHMARKS)}")
    print(describe_machine())
    for name in names:
        print(f"\n## {BENCHMARKS[name]}\n", flush=True)
        in_new_process(f"benchmarks.{name}:main")  # no caches or garbage from the one before


if __name__ == "__main__":
    main()
