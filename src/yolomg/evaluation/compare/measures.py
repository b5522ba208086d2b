"""What the tables of a sweep and of a comparison share."""

import re
from collections.abc import Iterable, Sequence

MEASURES = {"precision": "Precision", "recall": "Recall", "ap50": "AP50", "ap50_95": "AP50-95"}
MEASURES |= {"ap_centre": "AP by centre", "false_alarms_per_frame": "False alarms a frame"}
LATEX = {"\\": "backslash", "^": "asciicircum", "~": "asciitilde", "<": "less", ">": "greater", "|": "bar"}
LATEX = {sign: rf"\text{name}{{}}" for sign, name in LATEX.items()} | {sign: f"{{{sign}}}" for sign in "[]*"}


def cell(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def escaped(text: str) -> str:
    """As Markdown that shows just this text, on one line."""
    return re.sub(r"([\\|<>\[\]`*_&])", r"\\\1", " ".join(text.split()))


def for_latex(text: str) -> str:
    """As LaTeX that shows just this text, on one line, with true minus signs."""
    plain = re.sub(r"[\\{}$&#%_^~<>|\[\]*]", lambda found: LATEX.get(found[0], f"\\{found[0]}"), " ".join(text.split()))
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", plain)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(map(escaped, row))} |\n" for row in (header, ["---"] * len(header), *rows))
