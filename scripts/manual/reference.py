"""Writes the reference pages of the manual's site from the commands' help, the settings and the docstrings.

docs/python.md and docs/reference.md say what is public. They link each name to its source file, which serves a reader
on a git host, and on the site the same link leads to the name's entry in these pages.
"""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any, get_args

import click
from pydantic import BaseModel

from yolomg.core.runs import as_setting

SOURCE_LINK = re.compile(r"\[`(?P<name>\w+)(?P<call>\(\))?`\]\(\.\./src/(?P<module>[\w/]+)\.py\)")
"""A link such as [`train()`](../src/yolomg/training/api.py) has parentheses if users call the thing that it names."""


def module_of(link: re.Match[str]) -> str:
    return link["module"].replace("/", ".")


def linked_object(link: re.Match[str]) -> Any:
    return getattr(import_module(module_of(link)), link["name"])


def escaped(text: str) -> str:
    """Returns help text as Markdown in which only its backticks have a meaning."""
    text = re.sub(r"(`[^`]*`)|([<*\[])", lambda found: found[1] or f"\\{found[2]}", text)
    return text.replace("|", "\\|")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(" | ".join(["", *map(escaped, row), ""]) for row in [header, ["---"] * len(header), *rows])


def command_sections(context: click.Context) -> Iterator[str]:
    """Yields the Markdown for a command's help, and then for that of each command under it."""
    command = context.command
    if isinstance(command, click.Group):
        for name, inner in command.commands.items():
            inner_context = click.Context(inner, parent=context, info_name=name)
            yield f"{'#' * len(inner_context.command_path.split())} {inner_context.command_path}"
            yield from command_sections(inner_context)
        return
    yield f"    {context.command_path} {' '.join(command.collect_usage_pieces(context))}"
    yield escaped(re.sub(r"(?m)^ +", "", command.help or ""))
    records = (option.get_help_record(context) for option in command.params if isinstance(option, click.Option))
    if rows := [[f"`{name}`", meaning] for name, meaning in filter(None, records)]:
        yield table(["Option", "Meaning"], rows)
    title, *examples = (command.epilog or "").lstrip("\b\n").splitlines()
    yield from (title, "\n".join(f"    {example.strip()}" for example in examples))


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """Yields the models in a type such as `list[Variant] | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from models_in(inner)


def key_rows(model: type[BaseModel], prefix: str = "") -> Iterator[list[str]]:
    """Yields each key with its default and its description. Keys within a key follow it, as `outer.inner`."""
    for name, field in model.model_fields.items():
        if not field.description:
            raise SystemExit(f"{model.__name__}.{name} needs a description, from which the reference is made.")
        inner_models = list(models_in(field.annotation))
        has_default = not field.is_required() and field.default not in (None, "", [], (), {}) and not inner_models
        yield [f"`{prefix}{name}`", f"`{as_setting(field.default)}`" if has_default else "", field.description]
        for inner in inner_models:
            yield from key_rows(inner, f"{prefix}{name}.")


def settings_sections(page: str) -> Iterator[str]:
    """Yields a table of keys for each model that docs/reference.md links to, under the title of its row."""
    for line in page.splitlines():
        if link := SOURCE_LINK.search(line):
            yield f"({link['name']})=\n## {line.split('|')[1].strip()}"
            model = linked_object(link)
            if model.model_config.get("extra") == "forbid":  # Only what users write has defaults worth showing.
                yield table(["Key", "Default", "Meaning"], key_rows(model))
            else:
                yield table(["Key", "Meaning"], ([key, meaning] for key, _, meaning in key_rows(model)))


def python_sections(page: str) -> Iterator[str]:
    """Yields the headings of docs/python.md, and autodoc's directives for the names and members in its tables."""
    for line in page.splitlines():
        if line.startswith("## "):
            yield line
        for link in SOURCE_LINK.finditer(line):
            target = f"{module_of(link)}.{link['name']}"
            if not isinstance(linked_object(link), type):
                yield f"```{{eval-rst}}\n.. autofunction:: {target}\n```"
                continue
            members = re.findall(r"`(\w+)`", line.split("|")[-2])
            signature = "" if link["call"] else "()"  # This hides a constructor that is not for users.
            listed = f"   :members: {', '.join(members)}\n   :undoc-members:\n" if members else ""
            yield f"```{{eval-rst}}\n.. autoclass:: {target}{signature}\n{listed}```"


def with_links_to_python(page: str) -> str:
    return SOURCE_LINK.sub(lambda link: f"{{py:obj}}`{link['name']} <{module_of(link)}.{link['name']}>`", page)


def with_links_to_settings(page: str) -> str:
    return SOURCE_LINK.sub(lambda link: f"{{ref}}`{link['name']} <{link['name']}>`", page)
