"""Wide networks, where matrix products are all that counts. Pinning to one core needs Linux."""

import os

from .against_jax import compare, start_table
from .tables import summary
from .timing import in_new_process
from .trainers.jobs import WIDE


def measure(cores: str) -> None:
    start_table(f"Network, on {cores}", "a step")
    summary([compare(str(job), job, "train", seconds=2) for job in WIDE])
    print(flush=True)


def main() -> None:
    cores = os.sched_getaffinity(0)
    for title, allowed in [("one core", {min(cores)}), (f"all {len(cores)} cores", cores)]:
        os.sched_setaffinity(0, allowed)  # JAX sizes its thread pool once, hence the new process
        in_new_process(f"{__name__}:measure", title)
