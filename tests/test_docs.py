"""The manual's code runs, prints what it shows, and links to things that exist."""

import re
from pathlib import Path

import pytest

import micrograd_runst as mg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "demos/README.md", *sorted(ROOT.glob("docs/*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=str)
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)
    if page.name == "compiler.md":
        assert blocks(page, "text") == [capsys.readouterr().out]


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in mg.__all__ if not re.search(rf"`{name}\b", reference)] == []


def test_tab_completion_offers_names_that_have_yet_to_load(monkeypatch):
    monkeypatch.delitem(vars(mg), "grade", raising=False)
    assert set(mg.__all__) <= set(dir(mg))
