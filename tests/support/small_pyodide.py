"""A small Pyodide distribution, so that the site's test needs only npm and PyPI.

The npm package has the interpreter, and a lock file that names each package of the full
distribution. The few that the lessons need are on PyPI too. Matplotlib is not among them.
"""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile

from jupyterlite_pyodide_kernel.constants import PYODIDE_PYTHON_VERSION, PYODIDE_VERSION

from micrograd_runst.viz.drawing.in_browser import PUBLIC_VIZ_JS

WANTED = ["micropip", "ipython", "jedi", "numpy", "lazy-loader", "packaging", "tqdm"]


def run(*command, directory):
    subprocess.run(command, cwd=directory, check=True, capture_output=True, timeout=120)


def from_npm(package, directory):
    """The folder of one npm package, without its dependencies."""
    directory.mkdir()
    run(shutil.which("npm"), "pack", package, directory=directory)
    run("tar", "-xzf", next(directory.glob("*.tgz")), directory=directory)
    return directory / "package"


def viz_js(directory):
    package, file = re.search(r"/npm/(.+@[\d.]+)/(.+)", PUBLIC_VIZ_JS).groups()
    return from_npm(package, directory / "viz") / file


def distribution(directory):
    """The .tar.bz2 file that JupyterLite takes."""
    folder = from_npm(f"pyodide@{PYODIDE_VERSION}", directory / "pyodide")
    lock = json.loads((folder / "pyodide-lock.json").read_text("utf-8"))
    packages, waiting = {}, list(WANTED)
    while waiting:
        name = waiting.pop().replace("_", "-")
        packages[name] = lock["packages"][name]
        waiting += packages[name]["depends"]
    run(
        sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:",
        f"--python-version={PYODIDE_PYTHON_VERSION}",
        f"--platform=pyemscripten_{lock['info']['abi_version']}_wasm32",
        *(x if x == "numpy" else f"{x}=={packages[x]['version']}" for x in packages),
        directory=folder,
    )  # fmt: skip
    for wheel in folder.glob("*.whl"):
        name, version, *_ = wheel.name.split("-")
        checksum = hashlib.sha256(wheel.read_bytes()).hexdigest()
        entry = packages[name.lower().replace("_", "-")]
        entry.update(file_name=wheel.name, version=version, sha256=checksum)
    (folder / "pyodide-lock.json").write_text(json.dumps(lock | {"packages": packages}), "utf-8")
    with tarfile.open(path := directory / "pyodide.tar.bz2", "w:bz2", compresslevel=1) as archive:
        archive.add(folder, "pyodide")
    return path
