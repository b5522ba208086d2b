"""Writes that are whole or absent, safe beside other writers and without locks."""

import errno
import fcntl
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from rich.filesize import decimal

from yolomg.core.errors import InputError

TEMPORARY = ".*." + "[0-9a-f]" * 12 + ".tmp"
GONE = (errno.ENOENT, errno.ESTALE)
"""NFS reports a file that another client has replaced or deleted as stale."""
NOT_OURS_TO_SET = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP)
"""EINVAL is for a group that a user namespace does not map, as in a rootless container."""
STALE_TRIES = 3
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@contextmanager
def ignoring(*codes: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in codes:
            raise


def retry_if_stale(read: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that opens files by name. On NFS, doing so again finds the file that took a stale one's place."""

    @wraps(read)
    def retrying(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for _ in range(STALE_TRIES - 1):
            with ignoring(errno.ESTALE):
                return read(*args, **kwargs)
        return read(*args, **kwargs)

    return retrying


def share_like(path: Path, model: Path) -> None:
    """Give `path` the group and permissions of the folder `model`, whatever this user's umask."""
    wanted = model.stat()
    with ignoring(*NOT_OURS_TO_SET):
        os.chown(path, -1, wanted.st_gid)
    with ignoring(*NOT_OURS_TO_SET):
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
    path: Path, parts: Iterable[bytes | memoryview], root: Path | None = None, sync: bool = True
) -> None:
    """Writes under a unique name, syncs and renames. With `root`, the file is shared as that folder is.

    Without `sync` it is still safe from a kill, but a power cut may damage it.
    """
    if root:
        make_folder(path.parent, root)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb", buffering=1 << 20) as file:
            if root:
                share_like(temporary, root)
            file.writelines(parts)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        # Another builder may have finished the same file first and swept this copy away: see `sweep_temporaries`.
        if error.errno not in GONE or not os.path.exists(path):
            raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with ignoring(*GONE):
            temporary.unlink()


def sweep_temporaries(folder: Path) -> None:
    """Delete unfinished copies of files that were finished after the copy was last written to."""
    for temporary in folder.glob(TEMPORARY):
        finished = temporary.with_name(temporary.name[1:].rsplit(".", 2)[0])
        with ignoring(*GONE, errno.EPERM, errno.EACCES):
            # Equal times say nothing where only whole seconds are kept: the copy may be a live update.
            if finished.stat().st_ctime_ns > temporary.stat().st_mtime_ns:
                temporary.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Only to spare work or to take turns. The lock goes with its process, and not every file system has one."""
    with path.open("a") as file:
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def require_space(folder: Path, needed: int, advice: str) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if needed > free:
        raise InputError(
            f"{folder}: not enough space: about {decimal(needed)} is needed and {decimal(free)} is free. {advice}"
        )
