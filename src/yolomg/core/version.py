"""Says which code made a run or a score, so that neither is taken for the work of other code."""

import ast
import hashlib
import json
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
CODE_CHANGED = "has changed since these weights were trained"
"""A score that was made with edited code has these words among its doubts."""


@cache
def our_version() -> str:
    """Returns the release's number. A checkout states it in pyproject.toml, and so need not be installed."""
    if (PACKAGE / "builtin").is_dir():
        return version("yolomg")
    return str(tomllib.loads((PACKAGE.parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"])


def digest_of(value: object) -> str:
    """Returns a short digest of a JSON value. Caches and results store it, so its method may never change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_of_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


@cache
def our_source_digest() -> str:
    """Returns a digest of yolomg's source, which is read once because later edits do not change the running code."""
    return digest_of_files(sorted(PACKAGE.rglob("*.py")))


def files_of(module: str, root: Path) -> list[Path]:
    """Returns the files under `root` that importing the module would run."""
    parts = module.split(".")
    places = [root.joinpath(*parts[: count + 1]) for count in range(len(parts))]
    return [path for place in places for path in (place / "__init__.py", Path(f"{place}.py")) if path.is_file()]


def imports_of(path: Path, root: Path) -> Iterator[str]:
    """Yields every name that may be a module that this file imports."""
    package = path.relative_to(root).parts[:-1]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)


def module_path(project: str) -> Path | None:
    """Returns the file or folder of a top-level module, or None if it has none, as in a notebook."""
    if project in sys.modules and not hasattr(sys.modules[project], "__path__"):  # Such as `__main__`.
        place = getattr(sys.modules[project], "__file__", None)
    else:
        spec = find_spec(project)
        place = spec and next(iter(spec.submodule_search_locations or []), spec.origin)
    return Path(place) if place else None


def sources_of(name: str) -> set[Path]:
    """Returns the files of a `module:callable` and of all that it imports from its own project, without running any."""
    project, *within = name.partition(":")[0].split(".")
    if not (place := module_path(project)):
        return set()
    root, module = place.parent, ".".join([place.stem, *within])
    among_libraries = root.name in ("site-packages", "dist-packages")
    found, waiting = set[Path](), [module]
    while waiting:
        for path in set(files_of(waiting.pop(), root)) - found:
            found.add(path)
            with suppress(SyntaxError):  # Importing it will say so.
                names = imports_of(path, root)
                waiting += [name for name in names if not among_libraries or name.partition(".")[0] == project]
    return found


def code_digest(own_code: Iterable[str] = ()) -> str:
    """Returns yolomg's version, with a digest of its source and of the source of these `module:callable` names."""
    return f"{our_version()}+{digest_of([our_source_digest(), own_source_digest(own_code)])}"


def plain_syntax(node: object) -> object:
    """Returns a syntax tree as plain values, without docstrings or the empty fields that new Pythons add."""
    if isinstance(node, list):
        return [plain_syntax(n) for n in node if not (isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, plain_syntax(value)) for name, value in ast.iter_fields(node))
    return type(node).__name__, [(name, value) for name, value in fields if value not in (None, [])]


def digest_of_syntax(sources: Iterable[Path | bytes]) -> str:
    digest = hashlib.sha256()
    for source in sources:
        with suppress(SyntaxError):  # Importing it will say so.
            tree = ast.parse(source.read_bytes() if isinstance(source, Path) else source)
            digest.update(repr(plain_syntax(tree)).encode())
    return digest.hexdigest()[:16]


@cache
def our_syntax_digest() -> str:
    return digest_of_syntax(sorted(PACKAGE.rglob("*.py")))


def behaviour_digest(own_code: Iterable[str] = ()) -> str:
    """Returns a digest of yolomg and of these `module:callable` names that ignores comments, docstrings and layout.

    Parsing the source for it takes about a second.
    """
    return our_syntax_digest() + (own_source_digest(own_code) or "")


def notebook_definitions(name: str) -> bytes:
    """Returns a notebook's latest definition of a `__main__:callable`, and the imports and definitions that it uses."""
    latest = dict[str, ast.stmt]()
    for cell in getattr(sys.modules["__main__"], "_ih", ()):  # IPython keeps the cells that have run there.
        with suppress(SyntaxError):
            for statement in ast.parse(cell).body:
                if isinstance(statement, ast.ClassDef | ast.FunctionDef):
                    latest[statement.name] = statement
                elif isinstance(statement, ast.Import | ast.ImportFrom):
                    latest |= {one.asname or one.name.partition(".")[0]: statement for one in statement.names}
                elif isinstance(statement, ast.Assign) and (target := ast.unparse(statement.targets[0])).isupper():
                    latest[target] = statement

    def with_needs(used: str) -> Iterator[str]:
        if statement := latest.pop(used, None):
            for node in ast.walk(statement):
                yield from with_needs(node.id) if isinstance(node, ast.Name) else ()
            yield ast.unparse(statement) + "\n"

    return "".join(dict.fromkeys(with_needs(name.partition(":")[2]))).encode()


def own_sources(own_code: Iterable[str]) -> dict[str, bytes]:
    """Returns the source of these `module:callable` names, by the paths from which it could be imported again."""
    sources = dict[str, bytes]()
    for name in own_code:
        if place := module_path(name.partition(":")[0].partition(".")[0]):
            sources |= {str(path.relative_to(place.parent)): path.read_bytes() for path in sources_of(name)}
        elif name.startswith("__main__:") and (cells := notebook_definitions(name)):
            sources[f"{name.partition(':')[2]}.py"] = cells
    return dict(sorted(sources.items()))


def own_source_digest(own_code: Iterable[str]) -> str | None:
    return digest_of_syntax(sources.values()) if (sources := own_sources(own_code)) else None


def git_commit(own_code: Iterable[str] = ()) -> str | None:
    """Returns the commit of one's own code, or else of the current folder, with `-dirty` if it has been edited."""
    folder = min((path.parent for name in own_code for path in sources_of(name)), default=Path())
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=10, check=True
        ).stdout.strip()
    return None
