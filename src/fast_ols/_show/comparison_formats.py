"""A table of several fits as text, HTML, Markdown and LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .report import aligned, notes_text, page_html, printable, row_html, text_width
from .wording import on_decimal_point

_Rows: TypeAlias = list[list[str]]

# An underscore inside a word has no meaning in Markdown.
_MARKDOWN_SPECIALS = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")
# Braces keep a row's first character from being read as an argument of the \\ before it.
_LATEX_SPECIALS = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", printable(text))


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX_SPECIALS))


def _latex_number(text: str) -> str:
    """Stars take no width, so that the numbers stay in line."""
    number = text.rstrip("*")
    stars = text[len(number) :]
    number = re.sub(r"e\+?(-?)0*(\d+)", r"\\mathrm{e}{\1\2}", number)
    shown = f"${number}$" if re.search(r"\d", number) else number
    return f"{shown}\\rlap{{$^{{{stars}}}$}}" if stars else shown


def _as_block(cells: Sequence[str]) -> list[str]:
    """Of equal widths, with their decimal points in line."""
    padded = on_decimal_point(cells)
    width = max(map(len, padded))
    return [cell.rjust(width) for cell in padded]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Fits side by side. Shows as text in a terminal, and as a table in a notebook."""

    _headings: _Rows
    _estimates: _Rows
    _facts: _Rows
    _note: str

    def _lined_up(self) -> _Rows:
        if not self._estimates:
            return []
        names, *columns = zip(*self._estimates, strict=True)
        return [list(row) for row in zip(names, *map(_as_block, columns), strict=True)]

    def __repr__(self) -> str:
        lines = aligned([*self._headings, *self._lined_up(), *self._facts], (0,), centred=True)
        rule = "-" * max(map(text_width, lines))
        top, bottom = len(self._headings), -len(self._facts)
        parts = [*lines[:top], rule, *lines[top:bottom], rule, *lines[bottom:], rule]
        return "\n".join([*parts, notes_text([self._note])])

    def _repr_html_(self) -> str:
        head = "".join(row_html(row, range(len(row)), "right") for row in self._headings)
        parts = (
            "".join(row_html(row, (0,)) for row in rows) for rows in (self._lined_up(), self._facts)
        )
        bodies = "".join(f'<tbody style="border-top:1px solid">{part}</tbody>' for part in parts)
        return page_html(f"<table><thead>{head}</thead>{bodies}</table>", [self._note])

    def _tabulated(
        self, style: str, as_text: Callable[[str], str], as_number: Callable[[str], str]
    ) -> str:
        from tabulate import tabulate

        titles, *targets = ([*map(as_text, row)] for row in self._headings)
        estimates = [[as_text(name), *map(as_number, cells)] for name, *cells in self._estimates]
        rows = [*targets, *estimates, *([*map(as_text, row)] for row in self._facts)]
        sides: Any = ["left", *["center"] * (len(titles) - 1)]
        return str(tabulate(rows, titles, tablefmt=style, colalign=sides, disable_numparse=True))

    def to_markdown(self) -> str:
        """A pipe table, as GitHub and pandoc read them, and its note."""
        table = self._tabulated("pipe", _markdown_text, _markdown_text)
        return f"{table}\n\n{_markdown_text(self._note)}\n"

    def to_latex(self) -> str:
        r"""A tabular environment, which needs \usepackage{booktabs}."""
        # tabulate's own booktabs style would escape the mathematics, and has only three rules.
        lines = self._tabulated("latex_raw", _latex_text, _latex_number).splitlines()
        begin, *rows, end = (line for line in lines if line != r"\hline")
        top, bottom = len(self._headings), -len(self._facts)
        note = _latex_text(self._note)
        parts = [
            *(begin, r"\toprule", *rows[:top], r"\midrule", *rows[top:bottom], r"\midrule"),
            *(*rows[bottom:], r"\bottomrule"),
            rf"\multicolumn{{{len(self._facts[0])}}}{{l}}{{\footnotesize {note}}} \\",
        ]
        return "\n".join([*parts, end, ""])
