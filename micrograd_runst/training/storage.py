"""Keep a model in a safetensors file: float64 weights, and a JSON description of the model.

    save(model, "model.safetensors")
    model = load("model.safetensors")               # made of the built-in Modules
    load("model.safetensors", into=MyModule())      # any other Module

A file holds no code, so `load` can rebuild only what it has names for.
"""

from __future__ import annotations

import json
import os
import shutil
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ..engine import Value
from ..nn import Module
from .descriptions import (
    Description,
    Shapes,
    build,
    describe,
    groups,
    shapes,
    without_dropout_settings,
)
from .frames import ColumnNames, column_names, remember_columns
from .named import Mismatch, count_of, describe_by_name, places_by_name, places_in_version_1

FORMAT_VERSION = 2
METADATA_KEY = "micrograd_runst"
# How the files begin that turn up in a model's place after a download or a transfer.
LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer. Fetch the model with `git lfs pull`",
    b"<!doctype html": "it is a web page. Download the raw file",
    b"pk\x03\x04": "it is a zip archive. If it holds the model, unpack it first",
    b"\x1f\x8b\x08": "it is compressed with gzip. Unpack it first",
}

AnyModule = TypeVar("AnyModule", bound=Module)


class Encoded(NamedTuple):
    content: bytes
    offsets: dict[Value, int]  # where in the content each Value's little-endian float64 begins


def save(model: Module, path: str | os.PathLike[str]) -> None:
    """Write the model's weights exactly. If this fails, a file already at `path` is unharmed."""
    content, _ = _serialised(model, checksum=True)
    _write_atomically(Path(path).expanduser(), content)


def encode(model: Module, *, checksum: bool = True) -> Encoded:
    """The bytes of the model's file. With no checksum, its weights can be written over."""
    content, places = _serialised(model, checksum)
    start = 8 + int.from_bytes(content[:8], "little")  # the header's length comes first
    header, offsets = json.loads(content[8:start]), dict[Value, int]()
    for name, values in places.items():
        begin, end = header[name]["data_offsets"]
        offsets.update(zip(values, range(start + begin, start + end, 8)))
    return Encoded(content, offsets)


@overload
def load(path: str | os.PathLike[str]) -> Any: ...
@overload
def load(path: str | os.PathLike[str], *, into: AnyModule) -> AnyModule: ...
def load(path: str | os.PathLike[str], *, into: Module | None = None) -> Module:
    """The model that was saved at `path`, or `into` with its Values set to the saved weights."""
    header, tensors = _read(Path(path).expanduser())
    model = build(header["model"]) if into is None else _checked(into)
    if model is None:
        raise ValueError(
            f"{path} holds the weights of a Module or activation written by hand, and a file holds "
            "no code. Build that model, then call mg.load(path, into=model)."
        )
    try:
        places = groups(model) if into is None else _places(model, header)
    except Mismatch as mismatch:
        saved, here = mismatch.args
        raise ValueError(
            f"{path} holds {saved:.300}, but this model is {here:.300}. "
            "Build the model as it was built before saving."
        ) from None
    for name, values in zip(_shapes(header), places):
        for value, number in zip(values, tensors[name].ravel().tolist()):
            if value is not None:
                value.data = number
    remember_columns(model, ColumnNames(**header.get("columns", {})))
    return model


def _checked(model: AnyModule) -> AnyModule:
    if not hasattr(model, "parameters"):
        raise TypeError(f"Expected a model, not a {type(model).__name__}: save(model, path).")
    return model


def _serialised(model: Module, checksum: bool) -> tuple[bytes, dict[str, list[Value]]]:
    """The file, and the Values of each of its tensors."""
    if description := describe(_checked(model)):
        values = groups(model)
    else:
        description, *values = describe_by_name(model)
    header: dict[str, Any] = {"format_version": FORMAT_VERSION, "model": description}
    sizes = _shapes(header)
    places = dict(zip(sizes, values))
    tensors = {
        name: np.array([value.data for value in places[name]], dtype=float).reshape(shape)
        for name, shape in sizes.items()
    }
    if any(names := column_names(model)):
        header["columns"] = names._asdict()
    if checksum:
        header["crc32"] = _checksum(tensors)
    return safetensors.numpy.save(tensors, {METADATA_KEY: json.dumps(header)}), places


def _places(model: Any, header: dict[str, Any]) -> list[list[Any]]:
    """For each tensor, the Values that its numbers belong to."""
    saved, is_old = header["model"], header["format_version"] == 1
    if saved["kind"] == "Module":
        return [(places_in_version_1 if is_old else places_by_name)(model, saved)]
    found = describe(model, whole=not is_old)
    if not found or without_dropout_settings(found) != without_dropout_settings(saved):
        here = json.dumps(found) if found else f"a {type(model).__name__} with parts of its own"
        raise Mismatch(json.dumps(saved), here)
    return groups(model)


def _shapes(header: dict[str, Any]) -> Shapes:
    description: Description = header["model"]
    if description["kind"] == "Module":
        return {"parameters": [count_of(description, header["format_version"])]}
    return shapes(description)


def _checksum(tensors: dict[str, NDArray[Any]]) -> int:
    return zlib.crc32(b"".join(tensors[name].astype("<f8").tobytes() for name in sorted(tensors)))


def _read(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    with path.open("rb") as raw:  # Python's own errors name the path and the cause
        beginning = raw.read(100).lstrip().lower()
    try:
        with safe_open(path, framework="numpy") as file:
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            held = {name: (part.get_dtype(), part.get_shape()) for name, part in slices.items()}
            header = _checked_header(file.metadata() or {}, held)
            tensors = {name: file.get_tensor(name) for name in held}
        if "crc32" not in header or header["crc32"] == _checksum(tensors):
            return header, tensors
        cause = "its weights are damaged: they do not match the checksum that was saved with them"
    except SafetensorError as error:
        cause = next(
            (cause for start, cause in LOOKALIKES.items() if beginning.startswith(start)),
            f"it is truncated, damaged or not a safetensors file ({error})",
        )
    except (LookupError, TypeError, AttributeError, RecursionError, json.JSONDecodeError):
        cause = "its description of the model is damaged"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"Cannot load {path}: {cause}.")


def _checked_header(metadata: dict[str, str], held: dict[str, Any]) -> dict[str, Any]:
    """Read the header, and check it against the tensors that the file holds.

    This comes before building the model, because a small file can claim a model of any size.
    """
    if METADATA_KEY not in metadata:
        raise ValueError("it is a safetensors file, but not one written by micrograd_runst")
    header = json.loads(metadata[METADATA_KEY])
    if (version := header["format_version"]) > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, newer than the {FORMAT_VERSION} that this release "
            "reads. Upgrade micrograd-runst"
        )
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"there is no format version {version}")
    for names in ColumnNames(**header.get("columns", {})):
        if names is not None and (type(names) is not list or set(map(type, names)) != {str}):
            raise ValueError("its column names are damaged")
    declared = {name: ("F64", shape) for name, shape in _shapes(header).items()}
    for name in [*declared, *held]:
        if declared.get(name) != held.get(name):
            raise ValueError(
                f"it declares {declared.get(name, 'nothing')} for the tensor {name!r}, "
                f"but holds {held.get(name, 'nothing')}"
            )
    return header


def _write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()  # through a link, as an ordinary write would go
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save to {path}: it is a folder or a device. Give a file's name.")
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".saving-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:  # name the user's file, not the draft
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
