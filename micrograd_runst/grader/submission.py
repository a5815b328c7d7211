"""Find the class in a file as a student hands it in, and run as little of the rest as it needs.

Such a file also plots, trains, prints and imports what the teacher does not have. So it is cut
into statements, and only those are run that make or change the class, or a name that it uses.
"""

from __future__ import annotations
import __future__

import ast
import json
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from .errors import described
from .needs import Statement, needed_for, parts_run_at_once

MODULE, WHOLE_FILE = "submission", "the file"
MAGIC = re.compile(r"(\s*)(?:[%!?]|\w+ *= *[%!]|(?:pip|conda|cd|ls) |[\w.]+\?+\s*$)")  # IPython's


class Ungradable(Exception):
    """Says why a file has no class to grade."""


def place(cell: str, line: object) -> str:
    return f"line {line} of {cell}"


def load_class(path: Path, name: str | None, notes: list[str]) -> type:
    """The last draft of the student's class. What the teacher should know goes in `notes`."""
    statements = list(_statements(path, notes))
    name = _choose(statements, name, notes)
    sys.modules[MODULE] = module = ModuleType(MODULE)
    module.__file__ = str(path)
    cls = None
    for statement in needed_for(name, statements):
        try:
            exec(statement.code, vars(module))
        except (Exception, SystemExit) as error:
            notes.append(f"Running {statement.code.co_filename} raised {described(error)}.")
            if isinstance(statement.node, ast.ClassDef) and statement.node.name == name:
                cls = vars(module)[name] = None
        latest = getattr(module, name, None)
        if isinstance(latest, type) and latest.__module__ == MODULE:
            cls = latest
        elif cls:  # a library's Value, imported to compare with, is not the student's work
            setattr(module, name, cls)
    if cls is None:
        raise Ungradable(f"So there is no class {name} to grade.")
    if (home := getattr(getattr(cls, "backward", cls), "__module__", MODULE)) != MODULE:
        notes.append(f"Its backward() is not in this file: it comes from {home}.")
    return cls


def _cells(path: Path) -> dict[str, str]:
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise Ungradable("This is not UTF-8 text. Save it as UTF-8.")
    if path.suffix.lower() != ".ipynb":
        return {WHOLE_FILE: text}
    try:
        cells = enumerate(json.loads(text)["cells"], start=1)
        return {f"cell {n}": "".join(x["source"]) for n, x in cells if x["cell_type"] == "code"}
    except (ValueError, LookupError, TypeError) as error:
        raise Ungradable(f"This is not a notebook of format 4 ({error}). Save it again.") from None


def _statements(path: Path, notes: list[str]) -> Iterator[Statement]:
    for cell, source in _cells(path).items():
        try:
            yield from _compiled(source, cell)
        except SyntaxError as error:
            complaint = f"There is a syntax error on {place(cell, error.lineno)}: {error.msg}."
            if cell == WHOLE_FILE:
                raise Ungradable(complaint) from None
            classes = re.findall(r"^class ([A-Za-z_]\w*)", source, re.MULTILINE | re.ASCII)
            if classes or not source.lstrip().startswith("%%"):  # or else it is not Python
                notes.append(f"{complaint} That cell was skipped.")
            for name in classes:  # still a draft, so that an older one is not graded in its place
                yield from _compiled(f"class {name}: raise SyntaxError('a broken draft')", cell)


def _compiled(source: str, cell: str) -> list[Statement]:
    flags = __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    nodes = _top_level(_parse(source).body)
    return [Statement(x, compile(ast.Module([x], []), cell, "exec", flags)) for x in nodes]


def _parse(source: str) -> ast.Module:
    """Only a line that Python rejects is taken for a magic: `% 2` can continue a formula."""
    lines = textwrap.dedent(re.sub("\r\n?", "\n", source)).split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            if not (magic := MAGIC.match(lines[index])):
                raise
            lines[index] = f"{magic[1]}pass"


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from _top_level(node.body)
        else:
            yield node


def _choose(statements: list[Statement], wanted: str | None, notes: list[str]) -> str:
    """`Value` if there is one. Otherwise the last class with `+` or `backward`, or its heir."""
    drafts: list[tuple[str, str]] = []
    for statement in statements:
        for node in parts_run_at_once(statement.node):
            if isinstance(node, ast.ClassDef):
                methods = {x.name for x in node.body if isinstance(x, ast.FunctionDef)}
                inherits = any(ast.unparse(base) in dict(drafts) for base in node.bases)
                if node.name in (wanted, "Value") or methods & {"__add__", "backward"} or inherits:
                    drafts.append((node.name, place(statement.code.co_filename, node.lineno)))
    names = [name for name, _ in drafts]
    chosen = wanted or ("Value" if "Value" in names or not names else names[-1])
    if chosen not in names:
        kind = f"class {wanted}" if wanted else "class Value, and no other with + or backward()"
        raise Ungradable(f"Found no {kind}.")
    if (count := names.count(chosen)) > 1:
        notes.append(f"The last of {count} drafts of {chosen} is on {dict(drafts)[chosen]}.")
    if not wanted and (others := sorted(set(names) - {chosen})):
        notes.append(f"It also defines {', '.join(others)}. To grade one of those, use --class.")
    return chosen
