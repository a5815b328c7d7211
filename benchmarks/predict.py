"""`predict` beside JAX, from a NumPy array to a NumPy array."""

from .against_jax import compare, start_table
from .tables import summary
from .trainers.jobs import NETWORKS, Job


def main() -> None:
    start_table("Network", f"{Job.samples:,} rows")
    summary([compare(f"{job.network}, {job.dtype}", job, "predict") for job in NETWORKS])
