"""Builds the manual as a site with search: python scripts/manual/build.py OUT

The pages are plain Markdown for a git host, so Sphinx gets a copy of them, with the navigation and the reference added.
Any warning fails the build, such as one for a broken link or a public name that no longer exists.
"""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import click
import reference
from sphinx.cmd.build import build_main

from yolomg.cli import main as yolomg_command

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RELATIVE_LINK = re.compile(r"\]\((?!https?:)([^)#]+)")


def copy_with_linked_files(path: Path, sources: Path) -> None:
    """Copies a page into `sources`, with all that its links lead to. Sphinx reports the links that lead nowhere."""
    copy = sources / path.relative_to(ROOT)
    if path.is_file() and not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        for link in RELATIVE_LINK.findall(path.read_text(encoding="utf-8")) if path.suffix == ".md" else ():
            copy_with_linked_files((path.parent / link).resolve(), sources)


def toctree(pages: Iterable[str], option: str) -> str:
    return "\n".join(["", "```{toctree}", option, "", *pages, "```", ""])


def add_navigation(sources: Path) -> None:
    """Makes the README the first page, and each row of its table of pages a section of the sidebar."""
    readme = (sources / "README.md").rename(sources / "index.md")
    text = readme.read_text(encoding="utf-8")
    for title, links in re.findall(r"^\| (.*?) \| (\[.*) \|$", text.partition("\n## Docs\n")[2], re.M):
        pages = [link for link in RELATIVE_LINK.findall(links) if link.endswith(".md")]
        text += toctree(pages, f":hidden:\n:caption: {title}")
    readme.write_text(text, encoding="utf-8")


def add_reference(docs: Path) -> None:
    python, overview = ((docs / name).read_text(encoding="utf-8") for name in ("python.md", "reference.md"))
    pages = {
        "commands.md": ["# Commands", *reference.command_sections(click.Context(yolomg_command, info_name="yolomg"))],
        "settings.md": ["# Settings and keys", *reference.settings_sections(overview)],
        "api.md": ["# Python API", *reference.python_sections(python)],
    }
    texts = {name: "\n\n".join(sections) for name, sections in pages.items()}
    texts["reference.md"] = reference.with_links_to_settings(overview) + toctree(pages, ":maxdepth: 1")
    texts["python.md"] = reference.with_links_to_python(python)
    for name, text in texts.items():
        (docs / name).write_text(text, encoding="utf-8")


def main(out: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        sources = Path(scratch, "sources")
        copy_with_linked_files(ROOT / "README.md", sources)
        add_navigation(sources)
        add_reference(sources / "docs")
        options = ["--quiet", "--fail-on-warning", "--conf-dir", str(HERE), "--doctree-dir", f"{scratch}/doctrees"]
        return build_main([*options, str(sources), out])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
