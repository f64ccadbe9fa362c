"""Tables of several fits."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import fast_ols

NAMES = ["[a]|b_c *d*", "<b>$x$ & 5%</b>", r"\input{f}#^~`--", "_u_ 'q'"]


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x", "z", "y"])
    return frame.assign(
        y=frame.y + frame.x, g=rng.choice(list("abc"), 400), firm=np.arange(400) % 25
    )


@pytest.fixture
def fits(data):
    return [
        fast_ols.fit_formula("y ~ x + x:g", data),
        fast_ols.fit_formula("y ~ z + g:x + x + C(firm)", data, cluster="firm"),
    ]


def cells(html):
    page = ElementTree.fromstring(f"<div>{html}</div>")
    return [["".join(cell.itertext()).strip() for cell in row] for row in page.iter("tr")]


def rows_of(table):
    return cells(table._repr_html_())


def test_estimates_errors_and_facts(fits):
    rows = rows_of(fast_ols.compare(fits, stars=True))
    assert rows[:2] == [["", "(1)", "(2)"], ["", "y", "y"]]
    assert rows[2] == ["x", *(f"{fit['x'].coef:.3f}***" for fit in fits)]
    assert rows[3] == ["", *(f"({fit['x'].stderr:.3f})" for fit in fits)]
    assert [row[0] for row in rows[2:-4:2]] == ["x", "x:g[T.b]", "x:g[T.c]", "z", "Intercept"]
    assert all(rows[4])
    assert rows[8][1] == ""
    assert rows[-4:] == [
        ["C(firm)", "No", "Yes"],
        ["Standard errors", "classical", "by firm"],
        ["Observations", "400", "400"],
        ["R-squared", *(f"{fit.r2:.3f}" for fit in fits)],
    ]
    assert "*" not in str(fast_ols.compare(fits))


def test_keep_drop_and_rename(fits):
    table = fast_ols.compare(
        {"Plain": fits[0], 2020: fits[1]},
        keep=["z", "x : g", "x"],
        drop="x:g[T.c]",
        rename={"z": "Size", "x:g": "Slope"},
    )
    rows = rows_of(table)
    assert rows[0] == ["", "Plain", "2020"]
    assert [row[0] for row in rows[2:-4:2]] == ["Size", "Slope: b", "x"]
    assert len(rows_of(fast_ols.compare(fits[1], keep="C(firm)"))) == 2 + 2 * 24 + 3
    assert "C(firm)" not in str(fast_ols.compare(fits, drop="firm"))


@pytest.mark.parametrize("scale", [1e-12, 1e-4, 1, 1e7, 1e14])
def test_no_number_shows_as_zero(data, scale):
    fit = fast_ols.fit(data[["x"]], data.y * scale)
    estimate, error = (float(row[1].strip("()")) for row in rows_of(fast_ols.compare(fit))[2:4])
    assert (estimate, error) == pytest.approx(fit["x"][:2], rel=0.05, abs=0)


def test_targets_and_penalised_fits(data):
    both = fast_ols.fit(data[["x"]], data[["y", "z"]])
    rows = rows_of(
        fast_ols.compare([both, fast_ols.fit(data[["x"]], data.y, ridge=3)], stars=[0.5])
    )
    assert rows[1] == ["", "y", "z", "y"]
    assert (rows[3][3], rows[-3][3]) == ("", "none")


@pytest.fixture
def hostile(rng):
    X = pd.DataFrame(rng.normal(size=(50, 4)), columns=NAMES)
    fit = fast_ols.fit(X, pd.Series(1e-9 * X.sum(axis=1) + 1e-9 * rng.normal(size=50), name="1e3"))
    return fast_ols.compare({"a|b & c": fit}, stars=True)


def test_names_stay_text(hostile):
    rows = rows_of(hostile)
    assert [row[0] for row in rows[2:10:2]] == NAMES
    assert cells(MarkdownIt().enable("table").render(hostile.to_markdown())) == rows
    assert all(name in str(hostile) for name in NAMES)
    latex = hostile.to_latex()
    assert r"\textbackslash{}input\{f\}\#" in latex
    assert r"\mathrm{e}{-10}" in latex
    assert latex.count(" & ") == len(rows)
    assert [latex.count(rule) for rule in ("toprule", "midrule", "bottomrule")] == [1, 2, 1]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(hostile, tmp_path):
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "table.tex").write_text(start + hostile.to_latex() + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "table.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=60, capture_output=True)


def test_refusals(fits):
    for options, cause in [
        ({"keep": ["intercept"]}, "Did you mean 'Intercept'"),
        ({"rename": {"w": "W"}}, "no column 'w'"),
        ({"stars": [5]}, "between 0 and 1"),
        ({"digits": -1}, "at least 0"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fast_ols.compare(fits, **options)
    with pytest.raises(ValueError, match="no fits"):
        fast_ols.compare([])
    with pytest.raises(TypeError, match=r"\(2\) is a str"):
        fast_ols.compare([fits[0], "x"])


def test_one_estimate_has_one_line_however_it_is_named(data):
    fits = [
        fast_ols.fit_formula("y ~ x + g", data),
        fast_ols.fit_formula("y ~ C(g) + z", data),
        fast_ols.fit(data[["x"]].to_numpy(), data.y),
    ]
    rows = rows_of(fast_ols.compare(fits, rename={"x0": "x"}))
    filled = [(row[0], [bool(cell) for cell in row[1:]]) for row in rows[2:10:2]]
    assert filled == [
        ("x", [True, False, True]),
        ("g[T.b]", [True, True, False]),
        ("g[T.c]", [True, True, False]),
        ("z", [False, True, False]),
    ]


def test_estimates_that_mean_different_things_are_told_apart(data):
    fits = [fast_ols.fit_formula("y ~ g", rows) for rows in (data, data[data.g != "a"])]
    assert ["Base of g", "a", "b"] in rows_of(fast_ols.compare(fits))
    assert "Base" not in str(fast_ols.compare(fits, drop="g"))
    fits = [fast_ols.fit_formula(f"y ~ {x}", data) for x in ("0 + g", "g", "firm", "C(firm)")]
    names = {row[0] for row in rows_of(fast_ols.compare(fits))}
    assert {"g[b]", "g[T.b]", "firm", "C(firm)"} <= names


@pytest.mark.filterwarnings("ignore:X has rank")
def test_a_column_that_was_left_out_is_not_shown_as_zero(data):
    fit = fast_ols.fit_formula("y ~ x + size | firm", data.assign(size=data.firm % 3))
    table = fast_ols.compare(fit)
    assert ["size", "omitted"] in rows_of(table)
    assert " omitted " in table.to_latex()
