"""The commands, files and Python that a page of the manual prints."""

import re
import shlex
import textwrap
from typing import NamedTuple

from factories import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^ *```(?P<language>\w*)\n(?P<fenced>(?s:.*?))^ *```$|(?<=\n\n)(?P<indented>(?: {4}.*\n)+)", re.M)


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    """In the page's order. An indented block holds shell commands."""
    for found in BLOCK.finditer(page):
        yield Block(found["language"] or "sh", textwrap.dedent(found["fenced"] or found["indented"]))


def prose(page):
    return BLOCK.sub("", page)


def commands(script):
    """Each line as a shell would split it."""
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]
