"""Lays out tables as text and as HTML."""

import html
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

_GAP = "  "
_NOTE_WIDTH = 80
# Spaces after the numbers line up their decimal points.
_NUMBER_STYLE = "text-align:right;white-space:pre;font-family:monospace"


class Section(NamedTuple):
    """What is said of one target."""

    title: str
    facts: list[tuple[str, str]]
    headings: list[str]
    rows: list[list[str]]
    tests: list[list[str]]  # further rows of facts

    def fact_rows(self) -> list[list[str]]:
        """The facts, in two columns of a label and a value."""
        half = (len(self.facts) + 1) // 2
        pairs = zip_longest(self.facts[:half], self.facts[half:], fillvalue=("", ""))
        return [[*left, *right] for left, right in pairs] + self.tests


@dataclass(frozen=True, repr=False)
class Summary:
    """Shows as text in a terminal, and as tables in a notebook."""

    _sections: list[Section]
    _notes: list[str]

    def __repr__(self) -> str:
        return "\n\n".join([*map(_section_text, self._sections), notes_text(self._notes)])

    def _repr_html_(self) -> str:
        return page_html("".join(map(_section_html, self._sections)), self._notes)


def notes_text(notes: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(printable(note), _NOTE_WIDTH) for note in notes)


def page_html(tables: str, notes: Sequence[str]) -> str:
    below = "<br/>".join(map(_escaped, notes))
    # These classes keep MathJax from reading the dollar signs of names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{tables}<p>{below}</p></div>'


def printable(text: str) -> str:
    """Spells out line breaks and terminal control codes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def text_width(text: str) -> int:
    """In terminal cells: two for an East Asian character, none for an accent."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in spacing)


def aligned(
    rows: Sequence[Sequence[str]], labels: tuple[int, ...], *, centred: bool = False
) -> list[str]:
    """Lines in which the columns numbered in `labels` are flush left, and the others right."""
    columns = []
    for place, column in enumerate(zip(*rows, strict=True)):
        cells = [printable(cell) for cell in column]
        width = max(map(text_width, cells))
        lead = _GAP if place and place in labels else ""
        padded = []
        for cell in cells:
            spare = width - text_width(cell)
            before = 0 if place in labels else spare // 2 if centred else spare
            padded.append(lead + " " * before + cell + " " * (spare - before))
        columns.append(padded)
    return [_GAP.join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _section_text(section: Section) -> str:
    facts = aligned(section.fact_rows(), labels=(0, 2))
    headings, *rows = aligned([section.headings, *section.rows], labels=(0,))
    title = printable(section.title)
    rule = "-" * max(map(text_width, [headings, *rows]))
    return "\n".join([title, "=" * text_width(title), *facts, "", headings, rule, *rows])


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def row_html(cells: Sequence[str], labels: Sequence[int], side: str = "left") -> str:
    parts = (
        f'<th style="text-align:{side}">{_escaped(cell)}</th>'
        if place in labels
        else f'<td style="{_NUMBER_STYLE}">{_escaped(cell)}</td>'
        for place, cell in enumerate(cells)
    )
    return f"<tr>{''.join(parts)}</tr>"


def _section_html(section: Section) -> str:
    facts = "".join(row_html(row, (0, 2)) for row in section.fact_rows())
    headings = row_html(section.headings, range(len(section.headings)), "right")
    rows = "".join(row_html(row, (0,)) for row in section.rows)
    return (
        f"<p><strong>{_escaped(section.title)}</strong></p><table>{facts}</table>"
        f"<table><thead>{headings}</thead><tbody>{rows}</tbody></table>"
    )
