"""What a trace sees in the place of a pandas Series or DataFrame."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from .errors import OPERATORS, Refusal, users_line


def is_frame(thing: object) -> bool:
    return hasattr(type(thing), "iloc") and hasattr(type(thing), "to_numpy")


class Frame:
    """A table's columns and numbers. pandas' own arithmetic is not NumPy's, and is refused."""

    def __init__(self, array: np.ndarray, columns: dict[Any, Frame] | None = None) -> None:
        self.values, self.shape, self._columns = array, array.shape, columns
        np.ndarray.setflags(array, write=False)

    @classmethod
    def of_array(cls, array: np.ndarray, names: tuple[Any, ...] | None) -> Frame:
        return cls(array, names and dict(zip(names, map(cls, array.T))))  # type: ignore[arg-type]

    @classmethod
    def of(cls, frame: Any) -> Frame:
        columns = {name: cls.of(x) for name, x in frame.items()} if frame.ndim > 1 else None
        return cls(np.array(frame), columns)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        if self._columns is not None:
            return iter(self._columns)
        return (x.item() if hasattr(x, "item") else x for x in self.values)

    def __getitem__(self, name: Any) -> Frame:
        return self._columns[name] if self._columns and type(name) is str else _refuse()

    def __getattr__(self, name: str) -> Frame:
        return self[name] if name in (self._columns or ()) and not _is_method(name) else _refuse()

    def to_numpy(self) -> np.ndarray:
        return self.values


def _is_method(name: str) -> bool:
    import pandas  # type: ignore[import-untyped]

    return hasattr(pandas.DataFrame, name)


def _refuse(*_: object) -> NoReturn:
    cause = "it uses a data frame's or Series' own methods. Use its .to_numpy() instead"
    raise Refusal(cause, users_line())


for _name in *OPERATORS, *(f"r{name}" for name in OPERATORS), *"eq ne lt le gt ge bool".split():
    setattr(Frame, f"__{_name}__", _refuse)
