"""Keeps users' names from becoming formulas when a CSV file is opened."""

from datetime import UTC, datetime

FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    """The name that `as_text` was given."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def clock_time(seconds: float) -> str:
    """From seconds since 1970, in ISO 8601 and UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
