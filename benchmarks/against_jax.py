"""Race a job's `train` or `predict` against JAX's, and print a row of a table."""

from __future__ import annotations

from .tables import duration, header, ratio, row
from .timing import Timing, race
from .trainers import by_jax, by_runst
from .trainers.jobs import Job


def start_table(subject: str, unit: str) -> None:
    header(subject, f"Ours, {unit}", "JAX", "Ours is faster by", "Our warm-up", "JAX's")


def compare(title: str, job: Job, method: str, *, seconds: float = 1) -> float:
    """How many times faster we are."""
    trainers = {"ours": by_runst.Trainer(job), "JAX": by_jax.Trainer(job)}
    works = {name: getattr(trainer, method) for name, trainer in trainers.items()}
    ours, jax = race(works, tolerance=job.tolerance, seconds=seconds).values()
    return report(title, ours, jax, job.steps if method == "train" else 1)


def report(title: str, ours: Timing, jax: Timing, units: int) -> float:
    """Print the times for one of so many units of work. Gives how many times faster we are."""
    row(
        title,
        duration(ours.best / units),
        duration(jax.best / units),
        ratio(jax.best / ours.best),
        duration(ours.warm_up),
        duration(jax.warm_up),
    )
    return jax.best / ours.best
