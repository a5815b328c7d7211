import re
import runpy
from pathlib import Path

GALLERY = Path(__file__).parents[2] / "demos" / "gallery.py"


def test_the_gallery_links_to_everything_that_it_writes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(GALLERY.parent)
    runpy.run_path(str(GALLERY))["main"](tmp_path)
    index = (tmp_path / "index.html").read_text(encoding="utf-8")
    linked = set(re.findall(r'(?:src|href)="([^"]+)"', index))
    assert linked == {path.name for path in tmp_path.iterdir()} - {"index.html"}
    for cause in ["Dead ReLU", "Saturated tanh", "Wrong edge", "first NaN", "Vanishing over time"]:
        assert cause in index
