"""A network of MNIST's size, where matrix products are all that counts. Pinning needs Linux."""

import os

from .against_jax import compare, start_table
from .timing import in_new_process
from .trainers.jobs import Job

JOB = Job((784, 128, 10), "relu", 100, "SGD", "float32", 6, loss="cross_entropy", samples=10_000)


def measure(title: str) -> None:
    compare(title, JOB, "train", seconds=4)


def main() -> None:
    print(f"{JOB}.\n")
    start_table("Cores", "a step")
    cores = os.sched_getaffinity(0)
    for title, allowed in [("both pinned to one", {min(cores)}), (f"all {len(cores)}", cores)]:
        os.sched_setaffinity(0, allowed)  # JAX sizes its thread pool once, hence the new process
        in_new_process(f"{__name__}:measure", title)
