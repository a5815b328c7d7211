"""`fit` beside JAX, over widths, batches, activations and optimisers, and on tiny data sets."""

from .against_jax import compare, start_table
from .tables import summary
from .trainers.jobs import NETWORKS, TINY_DATA


def main() -> None:
    start_table("Network", "a step")
    summary([compare(str(job), job, "train") for job in NETWORKS])
    print()
    start_table("A tiny data set", "a step")
    for name, job in TINY_DATA.items():
        compare(f"{name}: {job.epochs:,} epochs of {job}", job, "train")
