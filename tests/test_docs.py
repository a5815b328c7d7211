"""The manual's code runs, prints what it shows, and links to things that exist."""

import re
from pathlib import Path

import pytest

import micrograd_runst as mg
from micrograd_runst.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "demos/README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = ROOT / "docs/api.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda x: x.relative_to(ROOT).as_posix())


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """The file and the anchor of each link or image that stays in the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path if path else page).resolve(), anchor) for path, anchor in found]


@each([page for page in PAGES if {"python", "text"} & dict(blocks(page)).keys()])
def test_the_code_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace, printed = {"__name__": "__main__"}, None
    for number, (language, content) in enumerate(blocks(page)):
        if language == "python":
            file = tmp_path / f"block_{number}.py"  # the compiler reads a function's source
            file.write_text(content, "utf-8")
            exec(compile(content, file, "exec"), namespace)
            printed = capsys.readouterr().out
        elif language == "text":
            assert printed == content


@each(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page_and_some_page_shows_every_image():
    def targets(pages):
        return {target for page in pages for target, _ in links(page)}

    assert set(ROOT.resolve().glob("docs/*.md")) <= targets([ROOT / "README.md"])
    assert set(ROOT.resolve().glob("docs/images/*")) <= targets(PAGES)


def test_the_reference_has_every_public_name():
    assert [name for name in mg.__all__ if not re.search(rf"`{name}\b", prose(REFERENCE))] == []


def test_the_reference_has_every_command(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    commands = re.findall(r"^    (\w+)", capsys.readouterr().out, re.M)
    assert set(re.findall(r"`micrograd-runst (\w+)", prose(REFERENCE))) == set(commands)


def test_tab_completion_offers_names_that_have_yet_to_load(monkeypatch):
    monkeypatch.delitem(vars(mg), "grade", raising=False)
    assert set(mg.__all__) <= set(dir(mg))
