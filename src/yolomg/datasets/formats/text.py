"""Rows and numbers for the line-based formats."""

import math
import re
from collections.abc import Iterator

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import LabelFile


def lines(file: LabelFile) -> Iterator[tuple[str, str]]:
    """Each line that is neither blank nor a comment, after its place: 'FILE, line N'."""
    path = str(file)
    for count, line in enumerate(file.text().splitlines(), 1):
        if line.strip(" \t,;\xa0") and not line.lstrip().startswith("#"):
            yield f"{path}, line {count}", line.strip()


def rows(file: LabelFile) -> Iterator[tuple[str, list[str]]]:
    """Lines as fields. Only the separator after the first field splits, so a decimal comma is an error."""
    for where, line in lines(file):
        mark = re.match(r"[^,;\s]*\s*([,;])", line)
        fields = line.rstrip(mark[1] + " \t").split(mark[1]) if mark else line.split()
        yield where, [field.strip().strip('"') for field in fields]


def number(text: object, where: str) -> float:
    try:
        value = float(str(text))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e9:
        raise InputError(f"{where}: expected a number, not '{str(text)[:40]}'.")
    return value


def whole(text: object, where: str) -> int:
    value = number(text, where)
    if not value.is_integer():
        raise InputError(f"{where}: expected a whole number, not '{text}'.")
    return int(value)


def four(fields: list[str], where: str) -> tuple[float, float, float, float]:
    if len(fields) != 4:
        raise InputError(f"{where}: a box needs 4 numbers, not {len(fields)}.")
    a, b, c, d = (number(field, where) for field in fields)
    return a, b, c, d


def counted(fields: list[str], width: int, where: str) -> tuple[int, list[list[str]]]:
    """A row of frame, count, then `width` fields for each box."""
    frame = whole(fields[0], where)
    count = whole(fields[1] if len(fields) > 1 else "", where)
    if len(fields) != 2 + width * count:
        raise InputError(f"{where}: {count} boxes need {2 + width * count} fields, but there are {len(fields)}.")
    return frame, [fields[start : start + width] for start in range(2, len(fields), width)]
