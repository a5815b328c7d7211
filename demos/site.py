"""Write the course as a static site, which runs in a browser with nothing to install.

    pip install ".[site]"
    python demos/site.py DIR

Put that directory on any web host. docs/teaching.md says what is in it.

Run this file as a script: `import site` gives Python's own module of that name.
"""

import argparse
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

INDEX = "index.html"
SIGNATURE = b'<meta name="generator" content="micrograd_runst">'  # in the first page


def write_site(site: Path, scratch: Path, options: argparse.Namespace) -> None:
    import gallery
    from website import lite, pages, student_copies

    wheel = lite.build_wheel(scratch)
    lessons = student_copies.lessons(wheel.name, keep_solutions=options.solutions)
    student_copies.write_download(site / "notebooks.zip", lessons, wheel)
    lite.build(site / "lite", scratch, lessons, wheel, options.pyodide, options.viz_js)
    pages.write_playgrounds(site / "playground")
    with redirect_stdout(None):
        gallery.main(site / "gallery")
    pages.write_first_page(site / INDEX, wheel.name)
    (site / ".nojekyll").touch()  # or GitHub Pages would leave out files that start with _


def holds_other_work(directory: Path) -> bool:
    """Hidden files do not count, so that it can be a fresh clone of the host's repository."""
    if not directory.is_dir():
        return directory.exists()
    if (directory / INDEX).exists():
        return SIGNATURE not in (directory / INDEX).read_bytes()
    return any(not path.name.startswith(".") for path in directory.iterdir())


def existing_file(name: str) -> Path:
    if not (path := Path(name).expanduser()).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {name}")
    return path.resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the course as a static site.")
    add = parser.add_argument
    add("directory", type=Path, metavar="DIR", help="a new or empty folder, or an earlier site")
    add("--solutions", action="store_true", help="keep the worked solutions in the notebooks")
    add("--pyodide", type=existing_file, metavar="FILE", help="Pyodide's .tar.bz2, to serve it too")
    add("--viz-js", type=existing_file, metavar="FILE", help="Viz.js's viz.js, to serve it too")
    options = parser.parse_args()
    directory = options.directory.expanduser()
    if holds_other_work(directory):
        parser.error(f"{directory} holds other work. Name a new or empty folder.")
    if not all(map(find_spec, ("jupyterlite_pyodide_kernel", "jupyter_server", "nbformat", "pip"))):
        parser.error('this needs JupyterLite. In the repository, run: pip install ".[site]"')

    with TemporaryDirectory() as scratch:  # so that a build that fails leaves the old site whole
        (site := Path(scratch, "site")).mkdir()
        try:
            write_site(site, Path(scratch), options)
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error.output}\nNothing was written, as `{' '.join(error.cmd)}` failed.")
        shutil.copytree(site, directory, dirs_exist_ok=True)
    print(f"Wrote {directory}. To try it, run: python -m http.server -b localhost -d {directory}")


if __name__ == "__main__":
    main()
