"""The meaning of a table's columns, from its header or from the descriptor."""

import re
from collections.abc import Sequence

from yolomg.core.errors import InputError
from yolomg.formats.annotations import Corners
from yolomg.formats.parsing.values import is_number, is_set, number, whole

SPELLINGS = {
    "frame": "frame frameid frameindex frameidx framenumber framenum frameno",
    "track": "track id trackid trackerid targetid objectid objid",
    "x": "x left xmin minx x1 xtl",
    "y": "y top ymin miny y1 ytl",
    "w": "w width",
    "h": "h height",
    "x2": "x2 right xmax maxx xbr",
    "y2": "y2 bottom ymax maxy ybr",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "counts": "counts conf confidence score flag mark notignored consider considered active valid",
    "ignore": "ignore ignored iscrowd difficult",
    "class": "class classid cls clsid category categoryid objectcategory objectclass objecttype type label labelid",
    "name": "name classname categoryname labelname species",
}
OF_A_BOX = r"^\W*(bbox|bb|box)"
MEANINGS = {spelling: meaning for meaning, spellings in SPELLINGS.items() for spelling in spellings.split()}


def column_meanings(header: Sequence[str]) -> list[str]:
    """Returns each column's meaning, which is a key of `SPELLINGS` or ''.

    If two columns mean the same, the one whose name mentions a box keeps the meaning, or else the first does.
    """
    found = [MEANINGS.get(re.sub(rf"{OF_A_BOX}|[\W_]|\bpx\b", "", name.lower()), "") for name in header]
    chosen: dict[str, int] = {}
    for at in sorted(range(len(header)), key=lambda at: not re.match(OF_A_BOX, header[at].lower())):
        chosen.setdefault(found[at], at)
    return [meaning if chosen[meaning] == at else "" for at, meaning in enumerate(found)]


def gives_box(columns: Sequence[str]) -> bool:
    layouts = ({"x", "y", "w", "h"}, {"x", "y", "x2", "y2"}, {"cx", "cy", "w", "h"})
    return any(layout.issubset(columns) for layout in layouts)


def by_column(columns: Sequence[str], fields: Sequence[str], where: str) -> dict[str, str]:
    if len(fields) > len(columns) or any(columns[len(fields) :]):
        raise InputError(f"{where}: expected {len(columns)} fields, one for each column, not {len(fields)}.")
    return dict(zip(columns, fields, strict=False))


def box_of(row: dict[str, str], where: str) -> Corners:
    def sides(start: str, end: str, centre: str, length: str) -> tuple[float, float]:
        if start in row and end in row:
            return number(row[start], where), number(row[end], where)
        side = number(row[length], where)
        low = number(row[start], where) if start in row else number(row[centre], where) - side / 2
        return low, low + side

    (x1, x2), (y1, y2) = sides("x", "x2", "cx", "w"), sides("y", "y2", "cy", "h")
    return x1, y1, x2, y2


def class_of(row: dict[str, str], where: str) -> int | str | None:
    """Returns a row's class, preferring a name to a number. The -1 that tools write for none gives None."""
    text = row.get("name") or row.get("class", "")
    if not is_number(text):
        return text or None
    return None if whole(text, where) < 0 else whole(text, where)


def is_excused(row: dict[str, str], where: str) -> bool:
    return not is_set(row.get("counts") or 1, where) or is_set(row.get("ignore"), where)
