"""Holds Sphinx's settings for the manual's site. The theme uses the reader's own fonts, and fetches nothing."""

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

from yolomg.core.version import our_version

project = "yolomg"
html_title = f"yolomg {our_version()}"
extensions = ["myst_parser", "sphinx.ext.autodoc"]

myst_heading_anchors = 3  # Links to headings then work as on a git host.
smartquotes = False  # They would turn the -- of an option into a dash.
default_role = "literal"  # Docstrings put code between single backticks, as Markdown does.

add_module_names = False
autodoc_member_order = "bysource"
python_maximum_signature_line_length = 90
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = False
html_static_path = html_css_files = ["style.css"]


def require_docstring(_app: Sphinx, _kind: str, name: str, _thing: object, _options: object, lines: list[str]) -> None:
    if not lines:
        getLogger(__name__).warning(f"{name} is public, so it needs a docstring.")


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", require_docstring)
