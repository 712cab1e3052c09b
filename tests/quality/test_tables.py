import csv
import json
import re
from io import StringIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splat_thermal.errors import InputError
from splat_thermal.quality.pages import Section, format_page
from splat_thermal.quality.plots import line_plot
from splat_thermal.quality.sweep import write_sweep
from splat_thermal.quality.tables import Number, Table, reserve

NAMES = st.lists(st.sampled_from([*"|_&%\\{}[*$\n,\"'@+- a", "<script>", "=1+1"]), min_size=1, max_size=6).map("".join)


def table(name):
    return Table(
        [[{"Method": name, "PSNR": Number(-1.5, 2, max)}, {"Method": "b", "PSNR": Number(-3, 2, max)}]], [name]
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(NAMES)
def test_any_name_stays_text_in_its_own_cell(name):
    rows = list(csv.reader(StringIO(table(name).as_csv())))
    assert rows[1] == [("'" if name.strip()[:1] in tuple("=+-@") else "") + name, "-1.5"]
    markdown = re.sub(r"\\.", "", table(name).as_markdown().replace("**-1.50**", ""))
    assert [line.count("|") for line in markdown.splitlines()[:4]] == [3] * 4
    assert not set(markdown) & set("<_*[$")
    latex = re.sub(r"\\text\w+\{\}|\\[\\&%$#_{}]", "", table(name).as_latex())
    assert (latex.count("&"), latex.count("{")) == (3, latex.count("}"))
    assert not set(latex) & set("<>|_%$")


def test_the_page_and_its_plot_keep_names_as_text():
    name = "<script>_$\\frac$"
    page = format_page(name, name, table(name), [Section(name, line_plot({name: [(1, 2)]}, name, name), name)])
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 7


def test_the_best_is_marked_within_its_group_and_columns_keep_their_order():
    failed, low, high = {"A": "x", "Note": "failed"}, *({"A": "y", "L": Number(v, 0, min), "Note": ""} for v in (1, 2))
    marked = Table([[failed, low, high], [high]], [])
    assert marked.headings() == ["A", "L", "Note"]
    assert [[row[1][1] for row in group] for group in marked.cells()] == [[False, True, False], [False]]


def test_numbers_that_look_equal_are_both_best():
    marked = Table([[{"S": Number(value, 2, max)} for value in (0.991, 0.994, 0.9)]], [])
    assert [row[0][1] for row in marked.cells()[0]] == [True, True, False]


@pytest.mark.parametrize(("swept", "ranked"), [("sensor.tau", True), ("data.scale", False)])
def test_a_sweep_marks_a_best_only_among_frames_of_one_size(tmp_path, swept, ranked):
    outcomes = [{"result": str(tmp_path / f"{psnr}.json")} for psnr in (30, 40)]
    for psnr in (30, 40):
        scores = {"psnr": psnr, "against": "true views", "frames": 2, "counts": [0, 255], "notes": []}
        (tmp_path / f"{psnr}.json").write_text(json.dumps(scores | {"simulated": True, "method": "thermal"}))
    written = write_sweep([{swept: 0.5}, {swept: 1}], outcomes, tmp_path / "sweep")
    assert ("**40.00**" in written.as_markdown()) == ranked
    assert (tmp_path / "sweep.png").exists()


def test_a_summary_replaces_only_a_summary(tmp_path):
    (tmp_path / "sweep.csv").write_text("mine")
    with pytest.raises(InputError, match="overwrite=true"):
        reserve(tmp_path / "sweep", False)
    reserve(tmp_path / "new/sweep", False)
    table("a").write(tmp_path / "new/sweep")
    reserve(tmp_path / "new/sweep", False)
