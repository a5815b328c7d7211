"""What it costs just to call compiled code."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import micrograd_runst as mg

from .tables import duration, header, row
from .timing import check_agreement, race


def of_numbers(x: Any, y: Any) -> Any:
    return x * y + 1


def of_array(x: Any) -> Any:
    return x[0] * x[1] + x[2]


def main() -> None:
    header("Function", "A call")
    for name, f, arguments in [
        ("`x * y + 1`, of two floats", of_numbers, (2.0, 3.0)),
        ("`x[0] * x[1] + x[2]`, of an array", of_array, (np.arange(1.0, 4.0),)),
        ("the same with its gradient", mg.value_and_grad(of_array), (np.arange(1.0, 4.0),)),
    ]:
        fast = partial(mg.jit(f), *arguments)
        check_agreement({"eager code": f(*arguments), "compiled code": fast()}, 1e-12)
        row(name, duration(race({"ours": fast}, seconds=0.5)["ours"].best))
