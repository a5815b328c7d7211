"""Unpack an archive that a student handed in, within limits of size."""

from __future__ import annotations

import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
MOST_BYTES = 200_000_000  # of all that an archive holds, once unpacked
MOST_FILES = 10_000


class BadArchive(Exception):
    """Says why an archive was not unpacked."""


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES) and not path.is_dir()


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's ordinary files under `folder`, and nowhere else."""
    total = 0
    try:
        for count, (name, size, open_member) in enumerate(_members(archive), start=1):
            total += size
            if total > MOST_BYTES or count > MOST_FILES:
                limits = f"{MOST_BYTES // 10**6} MB or {MOST_FILES:,} files"
                raise ValueError(f"it holds more than {limits}. Unpack the work by hand")
            inside = PureWindowsPath(name)  # which takes both kinds of slash
            target = folder.joinpath(*(x for x in inside.parts if x not in ("..", inside.anchor)))
            target.parent.mkdir(parents=True, exist_ok=True)
            with open_member() as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
    except Exception as error:  # each format and each compression has errors of its own
        shutil.rmtree(folder, ignore_errors=True)
        cause = str(error).partition("\n")[0].rstrip(":")
        raise BadArchive(f"{archive.name} was not unpacked: {cause}.") from None


def _members(archive: Path) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    """Each file's name and size, and a way to open it. Neither library reads past that size."""
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.filename.endswith(("/", "\\")):
                    yield entry.filename, entry.file_size, partial(zipped.open, entry.filename)
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile():
                    yield member.name, member.size, partial(tar.extractfile, member)
