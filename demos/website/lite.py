"""Build JupyterLite, which is Jupyter with its Python in the browser, around the lessons."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from .student_copies import DEMOS, Lessons, as_files, needs_compiler

KERNEL = "@jupyterlite/pyodide-kernel-extension:kernel"
NOT_IN_PYODIDE = ("comm", "graphviz")  # the kernel needs the first, and our pictures the second


def build_wheel(scratch: Path) -> Path:
    """The package's wheel. It is built from a copy, so that nothing is left in the repository."""
    source = scratch / "source"
    shutil.copytree(DEMOS.parent / "micrograd_runst", source / "micrograd_runst")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(DEMOS.parent / name, source)
    run_module("pip", "wheel", "--no-deps", ".", directory=source)
    return next(source.glob("*.whl"))


def build(
    output: Path,
    scratch: Path,
    lessons: Lessons,
    wheel: Path,
    pyodide: Path | None,
    viz_js: Path | None,
) -> None:
    """Browsers fetch Pyodide and Viz.js from their public addresses, unless files are given."""
    project = scratch / "lite"  # JupyterLite reads files/, pypi/ and jupyter-lite.json from here
    for folder in ("files", "pypi"):
        (project / folder).mkdir(parents=True)
    light = {name: lesson for name, lesson in lessons.items() if not needs_compiler(lesson)}
    for name, text in as_files(light).items():
        (project / "files" / name).write_text(text, encoding="utf-8")
    shutil.copy(wheel, project / "pypi")
    run_module("pip", "download", "--no-deps", *NOT_IN_PYODIDE, directory=project / "pypi")

    environment = {"MICROGRAD_RUNST_VIZ_JS": "../viz.js"} if viz_js else {}
    settings = {"litePluginSettings": {KERNEL: {"loadPyodideOptions": {"env": environment}}}}
    configuration = {"jupyter-lite-schema-version": 0, "jupyter-config-data": settings}
    (project / "jupyter-lite.json").write_text(json.dumps(configuration), encoding="utf-8")

    options = ["--apps=lab", "--no-sourcemaps", f"--output-dir={output}"]
    if pyodide:
        options.append(f"--pyodide={pyodide}")
    run_module("jupyterlite_core", "build", *options, directory=project)
    if viz_js:
        shutil.copy(viz_js, output / "viz.js")


def run_module(*words: str, directory: Path) -> None:
    """Run `python -m ...` quietly. If it fails, the exception holds what it printed."""
    subprocess.run(
        [sys.executable, "-m", *words], cwd=directory, check=True, text=True, errors="replace",
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip
