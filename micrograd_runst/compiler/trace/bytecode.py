"""What a function's code mentions. This needs no source."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType


def inner_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in inner_code(code):
        yield from with_inner_code(inner)


def lines_naming(name: str, code: CodeType) -> Iterator[int]:
    """Those that assign to it, if any do. A local variable of that name is another thing."""
    steps = [x for x in dis.get_instructions(code) if x.argval == name and "FAST" not in x.opname]
    stores = [step for step in steps if step.opname.startswith("STORE")]
    offsets = [step.offset for step in stores or steps]
    for start, stop, line in code.co_lines():
        if line and any(start <= offset < stop for offset in offsets):
            yield line


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> tuple[set[str], list[str], list[str]]:
    """All the names in the code; those that are globals; and the modules that it imports."""
    steps = [step for part in with_inner_code(code) for step in dis.get_instructions(part)]
    named = [(step.opname, step.argval) for step in steps if isinstance(step.argval, str)]
    names = {name for opname, name in named if "FAST" not in opname and "DEREF" not in opname}
    global_names = (name for opname, name in named if opname.endswith(("_GLOBAL", "LOAD_NAME")))
    return (
        names | {step.opname for step in steps if step.opname == "MATCH_CLASS"},
        list(dict.fromkeys(global_names)),
        [name for opname, name in named if opname == "IMPORT_NAME"],
    )


def needs_hooks(code: CodeType) -> str | None:
    """Something in the code that could tell a Symbol from a number, unless it is rewritten."""
    for part in with_inner_code(code):
        before: dis.Instruction | None = None
        for step in dis.get_instructions(part):
            if step.opname in ("CHECK_EXC_MATCH", "PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH"):
                return "`try` or `with`"
            is_about_none = before and before.opname == "LOAD_CONST" and before.argval is None
            if step.opname == "MATCH_CLASS" or (step.opname == "IS_OP" and not is_about_none):
                return "`is` or `match`"
            if step.opname == "LOAD_ATTR" and step.argval in ("dtype", "itemsize", "nbytes"):
                return f"`.{step.argval}`"
            before = step
    return None
