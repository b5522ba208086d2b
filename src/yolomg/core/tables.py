"""Writes tables and pages of tables as plain text, Markdown, LaTeX, HTML and CSV, with users' text escaped."""

import base64
import csv
import html
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from yolomg.core.console import table
from yolomg.core.spreadsheets import as_text

BOLD, END_BOLD = "\ue000", "\ue001"
"""These private characters mark bold text while tabulate escapes the rest."""
LATEX = {BOLD: r"\textbf{", END_BOLD: "}", "±": r"$\pm$", "≥": r"$\geq$", "×": r"$\times$", "−": "$-$"}
LATEX |= {"|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}


class Best(str):
    """Marks a cell's text as the best of its column, which LaTeX sets in bold."""


def shown(value: object) -> str:
    """Returns a cell's text on one line, with a dash for None and three decimals for a float."""
    if isinstance(value, int | float):
        return f"{value:.3f}" if isinstance(value, float) else f"{value:,}"
    return "-" if value is None else " ".join(str(value).split())


def for_markdown(value: object) -> str:
    return re.sub(r"([\\|<>\[\]`*_&])", r"\\\1", shown(value))


def for_latex(value: object) -> str:
    text = re.sub(r"(?<![\w-])-(?=\d)", "−", shown(value))
    return f"{BOLD}{text}{END_BOLD}" if isinstance(value, Best) else text


def for_csv(value: object) -> object:
    if isinstance(value, str):
        return as_text(value)
    return round(value, 6) if isinstance(value, float) else value


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, object]]) -> "Table":
        """Makes a column of each key that any row has."""
        header = list(dict.fromkeys(key for row in rows for key in row))
        return cls(header, [[row.get(key) for key in header] for row in rows])

    def without_empty_columns(self) -> "Table":
        kept = [place for place in range(len(self.header)) if any(row[place] is not None for row in self.rows)]
        return Table([self.header[place] for place in kept], [[row[place] for place in kept] for row in self.rows])

    def __str__(self) -> str:
        return table([*map(shown, self.header)], ([*map(shown, row)] for row in self.rows))

    def formatted(self, style: str) -> str:
        """Returns the table in tabulate's style `pipe`, `latex_booktabs` or `html`."""
        text_of = {"pipe": for_markdown, "latex_booktabs": for_latex, "html": shown}[style]
        header, *rows = ([*map(text_of, row)] for row in (self.header, *self.rows))
        alignment = ["left", *["right"] * (len(header) - 1)]
        return str(tabulate(rows, header, style, disable_numparse=True, colalign=alignment))

    def csv(self) -> str:
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerows(map(for_csv, row) for row in (self.header, *self.rows))
        return text.getvalue()


class Page:
    """Holds a series of tables and paragraphs, without the empty ones. A paragraph keeps its line breaks."""

    def __init__(self, parts: Iterable[Table | str]) -> None:
        self.parts = [part for part in parts if (part.rows if isinstance(part, Table) else part)]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.parts))

    def markdown(self) -> str:
        def text_of(part: Table | str) -> str:
            if isinstance(part, Table):
                return part.formatted("pipe")
            return "  \n".join(map(for_markdown, part.splitlines()))

        return "\n\n".join(map(text_of, self.parts)) + "\n"

    def latex(self) -> str:
        """Returns the tables, with the paragraphs as comments."""

        def text_of(part: Table | str) -> str:
            if isinstance(part, Table):
                return part.formatted("latex_booktabs").translate(str.maketrans(LATEX))
            return "\n".join(f"% {line}" for line in part.splitlines())

        return "\n\n".join(map(text_of, [r"Needs \usepackage{booktabs}.", *self.parts])) + "\n"

    def html(self) -> str:
        def text_of(part: Table | str) -> str:
            if isinstance(part, Table):
                return part.formatted("html")
            return f"<p>{'<br>'.join(map(html.escape, part.splitlines()))}</p>"

        return "\n".join(map(text_of, self.parts))


def image_tag(content: bytes, kind: str) -> str:
    """Returns an HTML tag that holds the picture itself, whose `kind` is png or jpeg."""
    return f'<img src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def picture_html(png: Path) -> str:
    """Returns the image tag of a PNG file, or nothing if there is no such file."""
    return image_tag(png.read_bytes(), "png") if png.is_file() else ""
