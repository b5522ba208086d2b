"""What the tables of a sweep and of a comparison share."""

import re
from collections.abc import Iterable, Sequence

MEASURES = {"precision": "Precision", "recall": "Recall", "ap50": "AP50", "ap50_95": "AP50-95"}
MEASURES |= {"ap_centre": "AP by centre", "false_alarms_per_frame": "False alarms a frame"}


def cell(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def escaped(text: str) -> str:
    """As Markdown that shows just this text, on one line."""
    return re.sub(r"([\\|<>\[\]`*_&])", r"\\\1", " ".join(text.split()))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(map(escaped, row))} |\n" for row in (header, ["---"] * len(header), *rows))
