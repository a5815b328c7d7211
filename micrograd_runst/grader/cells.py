"""Read a script or a notebook as Python statements, without running any."""

from __future__ import annotations
import __future__

import ast
import json
import re
from collections.abc import Iterator
from copy import copy
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager
from IPython.utils.openpy import source_to_unicode

from .needs import Statement

WHOLE_FILE = "the file"
RUN_THEIR_CELL = ("time", "capture", "prun")  # the cell magics whose cell is Python that runs


class Ungradable(Exception):
    """Says why a file has no class to grade."""


def place(cell: str, line: object) -> str:
    return f"line {line} of {cell}"


def statements_in(path: Path, notes: list[str]) -> Iterator[Statement]:
    """The file's top-level statements. A cell with a syntax error is left out, with a note."""
    for cell, source in _cells(path).items():
        try:
            yield from _compiled(source, cell)
        except SyntaxError as error:
            complaint = f"There is a syntax error on {place(cell, error.lineno)}: {error.msg}."
            if cell == WHOLE_FILE:
                raise Ungradable(complaint) from None
            notes.append(f"{complaint} That cell was skipped.")
            # A class there is still a draft, so that an older one is not graded in its place.
            for name in re.findall(r"^class ([A-Za-z_]\w*)", source, re.MULTILINE | re.ASCII):
                yield from _compiled(f"class {name}: raise SyntaxError('a broken draft')", cell)


def _cells(path: Path) -> dict[str, str]:
    text = source_to_unicode(path.read_bytes(), errors="replace", skip_encoding_cookie=False)
    if "\0" in text:
        raise Ungradable("This is not UTF-8 text. Save it as UTF-8.")
    if ".ipynb" not in path.name.lower():
        return {WHOLE_FILE: text}
    try:
        cells = enumerate(json.loads(text)["cells"], start=1)
        return {f"cell {n}": "".join(x["source"]) for n, x in cells if x["cell_type"] == "code"}
    except (ValueError, LookupError, TypeError) as error:
        raise Ungradable(f"This is not a notebook of format 4 ({error}). Save it again.") from None


def _compiled(source: str, cell: str) -> list[Statement]:
    flags = __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    nodes = _top_level(_parse(source))
    return [Statement(x, compile(ast.Module([x], []), cell, "exec", flags)) for x in nodes]


def _parse(source: str) -> list[ast.stmt]:
    """In what Python rejects, IPython turns each `%magic` and `!command` into a call."""
    try:
        return ast.parse(source).body
    except SyntaxError:
        dropped = source[: len(source) - len(source.lstrip())].count("\n")  # keep line numbers
        return ast.parse("\n" * dropped + TransformerManager().transform_cell(source)).body


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        match node:
            case ast.If(test) if ast.unparse(test) == "__name__ == '__main__'":
                yield from _top_level(node.body)
            case ast.Import(names) | ast.ImportFrom(_, names):
                for name in names:  # one at a time, so that `import torch, math` still gives math
                    single = copy(node)
                    single.names = [name]
                    yield single
            case ast.Expr(
                ast.Call(
                    ast.Attribute(_, "run_cell_magic"),
                    [ast.Constant(magic), ast.Constant(str(line)), ast.Constant(str(cell))],
                )
            ):
                if magic in RUN_THEIR_CELL or (magic == "writefile" and line.endswith(".py")):
                    yield from _top_level(_parse("\n" + cell))
            case _:
                yield node
