"""The bar that shows how a training run is going."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..history import History


@contextmanager
def progress_bar(
    wanted: bool | None, history: History, epochs: int
) -> Iterator[Callable[[int], None]]:
    """Show a bar if `wanted`. Gives the function that moves it on by so many epochs."""
    if sys.stderr is None:  # as under pythonw
        wanted = False
    elif wanted is None:
        in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
        wanted = in_notebook or getattr(sys.stderr, "isatty", bool)()
    if not wanted:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(initial=history.initial_epoch, total=epochs, unit="epoch") as bar:

        def advance(done: int) -> None:
            shown = [
                f"{name} {number:{'.1%' if 'accuracy' in name else '.4g'}}"
                for name, number in history.latest().items()
                if name != "lr"
            ]
            bar.set_postfix_str(", ".join(shown), refresh=False)
            bar.update(done)

        yield advance
