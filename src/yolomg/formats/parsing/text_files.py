"""Rows of the line-based formats, as editors, scripts and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from yolomg.core.errors import InputError
from yolomg.formats.annotations import LabelFile
from yolomg.formats.parsing.columns import column_meanings, gives_box
from yolomg.formats.parsing.values import is_number, whole

COMMENT = re.compile(r'[ \t"]*#(?!N/A\b|[A-Z/0]+[!?])')
"""Matches the start of a comment, but not a spreadsheet's error such as #DIV/0!."""
SPACED = re.compile(r'(-?\d+,\d+|[^,\s]+|"[^"]*")\s+[^,\s]')
"""Matches the start of a line whose fields are separated by spaces or tabs, even with decimal commas."""
COMMA_BEFORE_WORD = re.compile(r',\s*"?[^\W\d]')
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
FOUR_NUMBERS = re.compile(r'(?<![^\s,"])(-?\d[\d.]*([\s,"]+|$)){4}')
"""Matches four numbers in a row, which make a box whether spaces or commas separate them."""
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


class TextRow(NamedTuple):
    where: str
    fields: list[str]
    line: int


class TextTable(NamedTuple):
    columns: list[str]
    """What the header says that each column means, or nothing if there is no header."""
    rows: list[TextRow]
    first_line: int
    """The number of the first line after any title and header."""


def content_lines(file: LabelFile) -> Iterator[tuple[int, str]]:
    """Yields the number and the text of each line that is neither blank nor a comment."""
    for count, line in enumerate(file.text().splitlines(), 1):
        if line.strip(' \t,;"\xa0') and not COMMENT.match(line):
            yield count, line.strip()


def split_fields(line: str) -> list[str]:
    line = line.rstrip(",; \t\xa0")
    is_header = len(COMMA_BEFORE_WORD.findall(line)) > 2  # Its names may hold spaces, as in `Frame ID,Left,Top,...`.
    if ";" in line or is_header or ("," in line and not SPACED.match(line)):
        separator = ";" if ";" in line else ","
    else:
        separator = "\t" if "\t" in line and not re.search(r"\d +[-\d]", line) else ""
    if not separator:
        fields = line.split()
    elif '"' in line and len(line) < csv.field_size_limit():
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        fields = line.split(separator)
    fields = [field.strip().strip('"').strip() for field in fields if separator != "\t" or field.strip()]
    # A spreadsheet that did not know the separator saves the whole line as one quoted cell.
    return split_fields(fields[0]) if len(fields) == 1 and fields[0] and fields[0] != line else fields


def is_heading(fields: list[str]) -> bool:
    """Tells a title or a header from a row, even one that has a mistyped field or words before its numbers."""
    if fields == list(map(str, range(max(len(fields), 6)))):  # What pandas calls columns that have no names.
        return True
    if FOUR_NUMBERS.search(" ".join(fields)):
        return False
    numeric = [is_number(field.replace(",", ".")) for field in fields]
    return 2 * sum(numeric) <= len(fields) - 2 * numeric[0] and (len(fields) > 2 or not numeric[0])


def is_header(fields: list[str]) -> bool:
    return sum(map(bool, column_meanings(fields))) >= 3


def with_decimal_points(rows: list[TextRow]) -> list[TextRow]:
    """Turns decimal commas into points. `1,234` may be a thousand, so the file's other numbers decide."""
    commas = [field for row in rows for field in row.fields if "," in field and DECIMAL_COMMA.fullmatch(field)]
    if not commas:
        return rows
    is_decimal = not all(map(THOUSANDS.fullmatch, commas))
    for row in rows:
        for field in row.fields:
            if THOUSANDS.fullmatch(field) and ("." if is_decimal else ",") in field:
                raise InputError(
                    f"{row.where}: '{field}' could be a fraction or a thousand. "
                    "Save the file with decimal points and without thousands separators."
                )
    return [
        row._replace(fields=[f.replace(",", ".") if DECIMAL_COMMA.fullmatch(f) else f for f in row.fields])
        for row in rows
    ]


def commented_header(file: LabelFile, first: TextRow) -> list[str]:
    """Returns a header that is written as a comment, as NumPy does, if it names a box and every field."""
    above = (line.strip().lstrip("# ") for line in file.text().splitlines()[: first.line - 1])
    headers = (column_meanings(split_fields(line)) for line in above)
    return next((header for header in headers if gives_box(header) and len(header) == len(first.fields)), [])


def table(file: LabelFile) -> TextTable:
    """Reads the rows below any titles and header, which may be repeated where files were joined."""
    path, header, headings, rows = str(file), list[str](), list[TextRow](), list[TextRow]()
    for count, line in content_lines(file):
        row = TextRow(f"{path}, line {count}", split_fields(line), count)
        # Titles stand above the header. Below it, only a line without a digit, such as one of units, is no row.
        is_data = bool(rows) or (bool(header) and any(map(str.isdigit, line)) and not is_header(row.fields))
        if not is_data and is_heading(row.fields):
            header = row.fields if is_header(row.fields) else header
            headings.append(row)
        elif not any(row.fields == heading.fields for heading in headings):
            rows.append(row)
    if headings and not rows and not header:
        raise InputError(f"{headings[0].where}: expected a number, not '{headings[0].fields[0][:40]}'.")
    columns = column_meanings(header)
    if not header and rows and rows[0].line > 1:
        columns = commented_header(file, rows[0])
    return TextTable(columns, with_decimal_points(rows), headings[-1].line + 1 if headings else 1)


def distinct_rows(file: LabelFile) -> Iterator[tuple[str, list[str]]]:
    """Yields each row's place, as 'FILE, line N', and its fields. A repeated row counts once."""
    seen = set()
    for where, fields, _ in table(file).rows:
        if tuple(fields) not in seen:
            seen.add(tuple(fields))
            yield where, fields


def frame_and_boxes(fields: list[str], width: int, where: str) -> tuple[int, list[list[str]]]:
    """Splits a row that holds a frame, a count, and then `width` fields for each box."""
    frame = whole(fields[0], where)
    count = whole(fields[1] if len(fields) > 1 else "", where)
    if len(fields) != 2 + width * count:
        raise InputError(f"{where}: {count} boxes need {2 + width * count} fields, but there are {len(fields)}.")
    return frame, [fields[start : start + width] for start in range(2, len(fields), width)]
