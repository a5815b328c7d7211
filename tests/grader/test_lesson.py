"""The gradebook, on the notebook "Build your own Value" as students hand it in."""

import nbformat
from homework import edited
from notebooks import OWN_VALUE, solved


def handed_in(*edits, but=()):
    notebook = solved(OWN_VALUE, but)
    for old, new in edits:
        (cell,) = (x for x in notebook.cells if x.cell_type == "code" and old in x.source)
        cell.source = edited(cell.source, (old, new))
    return nbformat.writes(notebook)


def test_each_stage_counts(grade):
    rows = grade(
        {
            "full.ipynb": handed_in(),
            "untouched.ipynb": OWN_VALUE.read_bytes(),
            "only_plus.ipynb": handed_in(but=range(2, 7)),
            "no_sort.ipynb": handed_in(but=[3]),
            "syntax.ipynb": handed_in(("if node not in seen:", "if node not in seen")),
            "no_training.ipynb": handed_in(but=[6]),
            "ascent.ipynb": handed_in(("p.data -=", "p.data +=")),
            "overwrites.ipynb": handed_in(("child.grad +=", "child.grad =")),
        }
    )
    rows = {row["student"]: row for row in rows.values()}
    columns = ("result", "score", "topic +", "topic backward", "topic sort", "topic training")
    assert {name: " ".join(row[x] for x in columns) for name, row in rows.items()} == {
        "full": "passed 100 right right right right",
        "untouched": "failed 0 wrong postponed postponed missing",
        "only_plus": "unfinished 19 right right missing missing",
        "no_sort": "unfinished 94 right right missing right",
        "syntax": "unfinished 94 right right missing right",
        "no_training": "passed 94 right right right missing",
        "ascent": "failed 94 right right right wrong",
        "overwrites": "failed 81 right wrong postponed postponed",
    }
    assert rows["full"]["notes"] == "" and "syntax error" in rows["syntax"]["notes"]
    assert "climbs" in rows["ascent"]["mistakes"]


def test_the_teacher_chooses_what_a_pass_needs_and_the_score_is_out_of_that(grade):
    def verdict(*options):
        (row,) = grade({"ada.ipynb": handed_in(but=[6])}, *options).values()
        return row["result"], row["score"]

    assert verdict("--require", "lesson") == ("unfinished", "94")
    assert verdict("--require", "+, Tanh,number+Value,", "--require", "sin") == ("unfinished", "75")
    assert verdict("--require", "+,*") == ("passed", "100")
