"""`fit` beside JAX, over widths, batches, activations and optimisers."""

from .against_jax import compare, start_table
from .tables import summary
from .trainers.jobs import NETWORKS


def main() -> None:
    start_table("Network", "a step")
    summary([compare(str(job), job, "train") for job in NETWORKS])
