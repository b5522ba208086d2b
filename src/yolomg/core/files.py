"""Writes that are whole or absent, safe beside other writers and without locks."""

import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal

from yolomg.core.errors import InputError

TEMPORARY = ".*." + "[0-9a-f]" * 12 + ".tmp"


def share_like(path: Path, model: Path) -> None:
    """Give `path` the group and permissions of the folder `model`, whatever this user's umask."""
    wanted = model.stat()
    with suppress(PermissionError):
        os.chown(path, -1, wanted.st_gid)
    with suppress(PermissionError):
        path.chmod(stat.S_IMODE(wanted.st_mode) & (0o2777 if path.is_dir() else 0o666))


def make_folder(path: Path, root: Path) -> None:
    """Create `path`, and the folders between it and `root`, shared as `root` is."""
    if path == root or path.is_dir():
        return
    make_folder(path.parent, root)
    with suppress(FileExistsError):
        path.mkdir()
        share_like(path, root)


def write_atomically(
    path: Path,
    parts: Iterable[bytes | memoryview],
    root: Path | None = None,
    check: Callable[[Path], None] | None = None,
) -> None:
    """Write under a unique name, fsync, `check` and rename. With `root`, the file is shared as that folder is."""
    if root:
        make_folder(path.parent, root)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb", buffering=1 << 20) as file:
            if root:
                share_like(temporary, root)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        if check:
            check(temporary)
        temporary.replace(path)
    except FileNotFoundError:
        # Another builder finished the same file first and swept this copy away: see `sweep_temporaries`.
        if not path.exists():
            raise
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def sweep_temporaries(folder: Path) -> None:
    """Delete unfinished copies of files that were finished after the copy was last written to."""
    for temporary in folder.glob(TEMPORARY):
        finished = temporary.with_name(temporary.name[1:].rsplit(".", 2)[0])
        with suppress(FileNotFoundError, PermissionError):
            if finished.stat().st_ctime_ns >= temporary.stat().st_mtime_ns:
                temporary.unlink()


def require_space(folder: Path, needed: int, advice: str) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if needed > free:
        raise InputError(
            f"{folder}: not enough space: about {decimal(needed)} is needed and {decimal(free)} is free. {advice}"
        )
