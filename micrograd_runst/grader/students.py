"""Work out who handed in which files.

A folder that the teacher names holds a course's submissions. Each thing directly inside it is one
student's: a file, a folder or an archive. Things with one name, like ada.ipynb and ada.pdf, go
together.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from .archives import ARCHIVES, MOST_BYTES, BadArchive, is_archive, unpack

# Browsers and mail programs add the second endings.
CODE = (".py", ".ipynb", ".py.txt", ".ipynb.txt", ".ipynb.json")
FEEDBACK = ".feedback.txt"
CLUTTER = ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")

Files = dict[Path, Path]  # from the path that the teacher knows, to where the file is on the disk


@dataclass
class Student:
    name: str
    handed_in: Files = field(default_factory=dict)


@dataclass
class Roster:
    """Finds the students. `left_out` gathers the helper modules that are nobody's submission."""

    class_name: str
    scratch: Path  # a folder for unpacking
    outputs: Collection[Path]  # the command's own, resolved
    left_out: list[Path] = field(default_factory=list)

    def students(self, paths: Iterable[Path]) -> list[Student]:
        """A student for each submission, each with a name that no other has."""
        entries = {shown: real for path in paths for shown, real in self._entries(path).items()}
        found: dict[Path, Student] = {}
        for shown, real in entries.items():
            name = shown.name if real.is_dir() else _without_ending(shown.name)
            found.setdefault(real.parent.resolve() / name, Student(name)).handed_in[shown] = real
        taken: set[str] = set()
        for student in found.values():
            name, copies = student.name, 1
            while student.name.casefold() in taken:
                copies += 1
                student.name = f"{name} ({copies})"
            taken.add(student.name.casefold())
        return list(found.values())

    def _entries(self, path: Path) -> Files:
        if not path.exists():
            raise ValueError(f"There is no file or folder {path}.")
        if path.is_dir():
            if entries := self._submissions_in(path, path):
                return entries
            raise ValueError(f"There are no submissions in {path}.")
        if is_archive(path):
            with suppress(BadArchive):  # its row will say why
                return self._course_in(path) or {path: path}
        return {path: path}

    def _course_in(self, archive: Path) -> Files:
        """The submissions in an archive, if it holds several students' work."""
        unpack(archive, folder := Path(mkdtemp(dir=self.scratch)))
        shown = archive
        while len(inside := _listed(folder)) == 1 and inside[0].is_dir():
            folder, shown = inside[0], shown / inside[0].name

        def is_work(entry: Path) -> bool:
            return any(is_archive(x) or defines(x, self.class_name) for x in files_under(entry))

        workers = {_without_ending(entry.name) for entry in inside if is_work(entry)}
        return self._submissions_in(folder, shown) if len(workers) > 1 else {}

    def _submissions_in(self, folder: Path, shown: Path) -> Files:
        entries = [x for x in _listed(folder) if x.resolve() not in self.outputs]
        imported = {name for entry in entries for name in _imports(entry)}
        helpers = [
            x for x in entries if x.suffix == ".py" and x.stem in imported and not defines(x)
        ]
        self.left_out += [shown / helper.name for helper in helpers]
        return {shown / entry.name: entry for entry in entries if entry not in helpers}


def is_code(path: Path) -> bool:
    return path.name.lower().endswith(CODE)


def files_under(path: Path) -> Iterator[Path]:
    """The file itself, or those in a folder and its subfolders, but not a virtual environment's."""
    if not path.is_dir():
        yield path
    for parent, folders, names in os.walk(path):
        if "pyvenv.cfg" in names:
            folders.clear()
        else:
            folders[:] = sorted(name for name in folders if not _is_clutter(name))
            yield from (Path(parent, name) for name in sorted(names) if not _is_clutter(name))


def defines(path: Path, class_name: str | None = None) -> bool:
    """Whether the file's text has a class of that name or, with no name, anything like one."""
    pattern = rf"class\s+{re.escape(class_name)}\b" if class_name else r"class\s+Value\b|__add__"
    return bool(re.search(pattern.encode(), _code_of(path)))


def _imports(path: Path) -> Iterator[str]:
    for modules in re.findall(rb"(?:from|import) +(\w+(?:, *\w+)*)", _code_of(path)):
        yield from (name for name in re.findall(r"\w+", modules.decode()) if name != path.stem)


def _code_of(path: Path) -> bytes:
    with suppress(OSError):  # grading the file will say why it cannot be read
        if is_code(path) and path.is_file() and path.stat().st_size <= MOST_BYTES:
            return path.read_bytes()
    return b""


def _listed(folder: Path) -> list[Path]:
    entries = (x for x in folder.iterdir() if not _is_clutter(x.name))
    return sorted(x for x in entries if not os.path.exists(x / "pyvenv.cfg"))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in CLUTTER or name.endswith(FEEDBACK)


def _without_ending(name: str) -> str:
    endings = [ending for ending in CODE + ARCHIVES if name.lower().endswith(ending)]
    return name[: -len(endings[0])] if endings else Path(name).stem
