"""Checks and imports the code that a user names as `module:callable`."""

import sys
from collections.abc import Callable, Collection, Iterator
from importlib.machinery import SourceFileLoader
from inspect import isclass, iscode, isfunction
from pkgutil import resolve_name
from types import CodeType, ModuleType
from typing import Any

from yolomg.core.errors import InputError, suggestion
from yolomg.core.version import sources_of


def checked_name(setting: str, name: str, built_in: Collection[str]) -> str:
    """Returns a `module:callable` as it is, or a built-in name in lower case, or raises. Nothing is imported."""
    module, _, attribute = name.partition(":")
    if all(word.isidentifier() for word in f"{module}.{attribute}".split(".")):
        return name
    if name.lower() not in built_in:
        raise ValueError(
            f"unknown {setting} '{name}'. {suggestion(name, built_in)} Your own is named as module:callable."
        )
    return name.lower()


def as_names(code: str | Collection[str]) -> list[str]:
    return [code] if isinstance(code, str) else list(code)


def imported(setting: str, name: str) -> Callable[..., Any]:
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(
            f"{setting}={name} cannot be imported ({error}). Run from the module's folder, or add that to PYTHONPATH."
        ) from None
    if not callable(found):
        raise InputError(f"{setting}={name} is neither a class nor a function.")
    return found


def instructions_in(code: CodeType) -> Iterator[tuple[object, ...]]:
    """Yields what this code does, and each function within it, without the line numbers that a comment would move."""
    yield code.co_qualname, code.co_code, code.co_names, *(one for one in code.co_consts if not iscode(one))
    for inner in filter(iscode, code.co_consts):
        yield from instructions_in(inner)


def is_outdated(module: ModuleType, loader: SourceFileLoader) -> bool:
    """Tells whether a function or a method of an imported module is no longer the one that its file holds."""
    methods = (method for one in vars(module).values() if isclass(one) for method in vars(one).values())
    codes = [one.__code__ for one in (*vars(module).values(), *methods) if isfunction(one)]
    running = {one for code in codes if code.co_filename == loader.path for one in instructions_in(code)}
    return not running <= set(instructions_in(compile(loader.get_data(loader.path), "", "exec", dont_inherit=True)))


def require_unedited(own_code: Collection[str]) -> None:
    """Refuses code that was edited after its import, since a run would train one version and keep the other."""
    files = {str(path) for name in own_code for path in sources_of(name)}
    for module in [*sys.modules.values()] if files else ():
        loader = module.__loader__ if type(module) is ModuleType else None
        if type(loader) is SourceFileLoader and loader.path in files and is_outdated(module, loader):
            raise InputError(
                f"{loader.path} was edited after Python imported it. Reload it with importlib.reload, or restart."
            )
