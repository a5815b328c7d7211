"""Grade a file in a process of its own, so that an accident in it costs only that student.

This is no sandbox: the student's code can do whatever the teacher's account can.
"""

from __future__ import annotations

import faulthandler
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .cells import Ungradable, place
from .report import Failure, Report
from .submission import grade_submission

MOST_MEMORY = 2 * 2**30
START_UP = 20  # seconds that Python may take to start, on top of the student's time
RESULT, LAST_WORDS = "result.json", "last_words.txt"


@dataclass
class Outcome:
    """With no `report`, the last of the `notes` says why."""

    report: Report | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return "not graded" if self.report is None else self.report.verdict


def grade_file(path: Path, class_name: str | None, seconds: float) -> Outcome:
    search_path = os.pathsep.join(map(os.path.abspath, sys.path))
    settings = {"PYTHONPATH": search_path, "MPLBACKEND": "Agg"}
    command = [sys.executable, "-B", "-m", __name__, path.absolute(), str(seconds)]
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        result, last_words = Path(directory, RESULT), Path(directory, LAST_WORDS)
        last_words.touch()
        process = subprocess.Popen(
            [*map(str, command), class_name or ""], cwd=directory, env=os.environ | settings,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            start_new_session=True,
        )  # fmt: skip
        try:
            process.wait(seconds + START_UP)
        except subprocess.TimeoutExpired:
            last_words.write_text("Timeout")
        finally:
            _end(process)
        with suppress(OSError, ValueError):
            return _outcome(**json.loads(result.read_bytes()))
        stack = last_words.read_text("utf-8", errors="replace") if last_words.exists() else ""
    if stack.startswith("Timeout"):
        cause = f"Timed out after {seconds:g} s"
    else:
        cause = f"Crashed or exited, with status {process.returncode}"
    frame = re.search(r'"(cell \d+|the file)", line (\d+)', stack)
    return Outcome(notes=[f"{cause}, on {place(frame[1], frame[2])}." if frame else f"{cause}."])


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # with any processes that it started
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _outcome(report: dict[str, Any] | None, notes: list[str]) -> Outcome:
    if report is None:
        return Outcome(None, notes)
    report["failures"] = [Failure(**failure) for failure in report["failures"]]
    return Outcome(Report(**report), notes)


def _grade_here(path: Path, class_name: str | None, seconds: float) -> None:
    result, outcome = Path(RESULT).absolute(), Outcome()
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    sys.path.append(str(path.parent))  # last, so that a classmate's random.py hides nothing
    with open(LAST_WORDS, "w") as last_words:
        faulthandler.enable(last_words)
        faulthandler.dump_traceback_later(seconds, file=last_words, exit=True)
        try:
            outcome.report = grade_submission(path, class_name, outcome.notes)
        except (Ungradable, OSError) as error:
            outcome.notes.append(str(error))
        result.write_text(json.dumps(asdict(outcome)))
        os._exit(0)  # without waiting for any threads that the student started


if __name__ == "__main__":
    _grade_here(Path(sys.argv[1]), sys.argv[3] or None, float(sys.argv[2]))
