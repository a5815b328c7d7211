"""Find the class in a file as a student hands it in, and run as little of the rest as it needs.

Such a file also plots, trains, prints and imports what the teacher does not have. So it is cut
into statements, and only those are run that make or change the class, or a name that it uses.
"""

from __future__ import annotations

import ast
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

from .cells import Ungradable, place, statements_in
from .descent import FUNCTIONS, grade_training
from .errors import described
from .grading import grade
from .needs import Statement, needed_for, parts_run_at_once
from .report import Report
from .watching import borrowed_from

MODULE = "submission"


def grade_submission(path: Path, class_name: str | None, notes: list[str]) -> Report:
    """Grade the file in this process. What the teacher should know goes in `notes`."""
    statements = list(statements_in(path, notes))
    class_name = _choose(statements, class_name, notes)
    defined = {x.node.name for x in statements if isinstance(x.node, ast.FunctionDef)}
    # Without `descend` beside it, a function called `predict` is not the lesson's.
    functions = FUNCTIONS if defined.issuperset(FUNCTIONS) else ()

    sys.modules[MODULE] = module = ModuleType(MODULE)
    vars(module).update(__file__=str(path), get_ipython=MagicMock())  # so that magics do nothing
    cls = _run(needed_for([class_name, *functions], statements), module, class_name, notes)
    if engine := borrowed_from(cls):
        raise Ungradable(f"{class_name} is not written in this file: its work comes from {engine}.")
    report = grade(cls)
    predict, descend = (getattr(module, x, None) if functions else None for x in FUNCTIONS)
    grade_training(report, cls, predict, descend)
    return report


def _run(statements: list[Statement], module: ModuleType, name: str, notes: list[str]) -> type:
    """Run the statements in the module, and return the last draft of the class."""
    cls = None
    for statement in statements:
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
    return cls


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
