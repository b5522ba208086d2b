"""Says which code made a run or a score, so that neither is taken for the work of other code."""

import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def digest_of_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


@cache
def our_digest() -> str:
    """Read once, since an edit after that does not change the code that is running."""
    return digest_of_files(sorted(PACKAGE.rglob("*.py")))


def sources_of(name: str) -> set[Path]:
    """The module of a `module:callable`, and those that it takes names from in its own project."""
    top = name.partition(":")[0]
    import_module(top)
    root = Path(sys.modules[top.partition(".")[0]].__file__ or sys.modules[top].__file__ or "").parent
    found, waiting = set[Path](), [sys.modules[top]]
    while waiting:
        module = waiting.pop()
        path = Path(getattr(module, "__file__", None) or "")
        is_own = path.is_file() and path.is_relative_to(root) and not path.is_relative_to(PACKAGE)
        if is_own and path not in found and "site-packages" not in path.relative_to(root).parts:
            found.add(path)
            for value in vars(module).values():
                home = value if isinstance(value, type(sys)) else sys.modules.get(getattr(value, "__module__", ""))
                waiting.extend([home] if home else [])
    return found


def code_digest(own_code: Iterable[str] = ()) -> str:
    """Our version, with a digest of our source and of the modules of these names, which it imports."""
    own = sorted({path for name in own_code for path in sources_of(name)})
    digest = hashlib.sha256(f"{our_digest()}{digest_of_files(own)}".encode()).hexdigest()[:16]
    return f"{version('yolomg')}+{digest}"
