"""Writes that are whole or absent, that are safe beside other writers, and that lose nothing which was in the way."""

import errno
import fcntl
import filecmp
import itertools
import os
import platform
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from rich.filesize import decimal

from yolomg.core.console import say
from yolomg.core.errors import InputError, listing

TEMPORARY = ".*." + "[0-9a-f]" * 12 + ".tmp"
GONE = (errno.ENOENT, errno.ESTALE)
"""The errors that mean a file is gone. NFS calls one stale if another client replaced or deleted it."""
NOT_OURS_TO_SET = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP)
"""The errors that refuse a group or a mode. EINVAL comes from an unmapped group, as in a rootless container."""
STALE_TRIES = 3
REPLACED = "replaced"
"""The folder, beside what a command writes, that keeps whatever was in the way."""
DRAFTS_OWNER = ".owner"
"""The writer of a folder of drafts locks this file in it, and then writes its machine's name there."""
ABANDONED_SECONDS = 24 * 60 * 60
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
    """Retries a function that opens files by name, so that on NFS it finds the file that replaced a stale one."""

    @wraps(read)
    def retrying(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for _ in range(STALE_TRIES - 1):
            with ignoring(errno.ESTALE):
                return read(*args, **kwargs)
        return read(*args, **kwargs)

    return retrying


def share_like(path: Path, model: Path) -> None:
    """Gives `path` the group and permissions of the folder `model`, whatever this user's umask."""
    wanted = model.stat()
    with ignoring(*NOT_OURS_TO_SET):
        os.chown(path, -1, wanted.st_gid)
    with ignoring(*NOT_OURS_TO_SET):
        path.chmod(stat.S_IMODE(wanted.st_mode) & (0o2777 if path.is_dir() else 0o666))


def make_folder(path: Path, root: Path) -> None:
    """Creates the folder `path` and its parents below `root`, with the group and permissions of `root`."""
    if path == root or path.is_dir():
        return
    make_folder(path.parent, root)
    with suppress(FileExistsError):
        path.mkdir()
        share_like(path, root)


def temporary_for(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(6)}.tmp")


def write_atomically(path: Path, parts: Iterable[bytes | memoryview], root: Path | None = None) -> None:
    """Writes a file so that it appears whole or not at all. With `root`, it gets that folder's permissions."""
    if root:
        make_folder(path.parent, root)
    temporary = temporary_for(path)
    try:
        with temporary.open("xb", buffering=1 << 20) as file:
            if root:
                share_like(temporary, root)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        # Another builder may have finished the same file first and swept this copy away: see `sweep_temporaries`.
        if error.errno not in GONE or not os.path.exists(path):
            raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with ignoring(*GONE):
            temporary.unlink()


def move_file(source: Path, target: Path) -> None:
    """Moves a file so that it arrives whole, even if the target is on another disk."""
    with ignoring(errno.EXDEV):
        source.replace(target)
        return
    with source.open("rb") as file:
        write_atomically(target, iter(partial(file.read, 1 << 20), b""))
    source.unlink()


def sweep_temporaries(folder: Path) -> None:
    """Deletes the temporary copies of files that were finished after the copy was last written to."""
    for temporary in folder.glob(TEMPORARY):
        finished = temporary.with_name(temporary.name[1:].rsplit(".", 2)[0])
        with ignoring(*GONE, errno.EPERM, errno.EACCES):
            # Equal times say nothing where only whole seconds are kept: the copy may be a live update.
            if finished.stat().st_ctime_ns > temporary.stat().st_mtime_ns:
                temporary.unlink()


def same_content(first: Path, second: Path) -> bool:
    """Tells whether two files have the same bytes, two links the same target, or two folders the same tree."""
    if first.is_symlink() or second.is_symlink():
        return first.is_symlink() and second.is_symlink() and first.readlink() == second.readlink()
    if first.is_dir() and second.is_dir():
        return all(same_content(first / name, second / name) for name in {*os.listdir(first), *os.listdir(second)})
    filecmp.clear_cache()  # It trusts sizes and times, which a quick rewrite may leave as they were.
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def new_numbered_folder(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    last = max((int(path.name) for path in parent.glob("*") if path.name.isdecimal()), default=0)
    for number in itertools.count(last + 1):
        with suppress(FileExistsError):
            (parent / str(number)).mkdir()
            break
    return parent / str(number)


@contextmanager
def making_way(
    folder: Path, names: Iterable[str], is_same: Callable[[Path, Path], bool] = same_content
) -> Iterator[Path | None]:
    """Moves those of these files and folders that exist into a new `replaced/N` in `folder`, and yields that.

    At the end it says where they are. No copy is kept if they have been written again just as they were, or if an
    earlier `replaced/N` holds the same.
    """
    if not (names := [name for name in dict.fromkeys(names) if os.path.lexists(folder / name)]):
        yield None
        return
    earlier, aside = sorted((folder / REPLACED).glob("[0-9]*")), new_numbered_folder(folder / REPLACED)
    try:
        for name in names:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / name, aside / name)
        yield aside
    finally:
        twins = (place for place in (folder, *earlier) if all(is_same(aside / name, place / name) for name in names))
        if (place := next(twins, aside)) != aside:
            shutil.rmtree(aside)
            with suppress(OSError):  # Unless it is empty.
                aside.parent.rmdir()
        if place != folder:
            say(f"Moved the earlier {listing([name for name in names if name[0] != '.'] or names, 3)} to {place}.")


def move_aside(folder: Path, names: Iterable[str]) -> None:
    """Clears these names in `folder`, as `making_way` does, for a caller that writes later."""
    with making_way(folder, names):
        pass


def is_abandoned(drafts: Path) -> bool:
    """Tells whether the writer of these drafts has died: by its lock on this machine, and otherwise by their age."""
    with suppress(OSError), (drafts / DRAFTS_OWNER).open("r+") as owner:
        if owner.read() == platform.node():
            fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    with suppress(OSError):
        return time.time() - drafts.stat().st_mtime > ABANDONED_SECONDS
    return False


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yields a hidden folder in `folder`, and deletes it afterwards. Those that killed writers left go first."""
    for left in filter(is_abandoned, list(folder.glob(TEMPORARY.replace("*", "drafts")))):
        shutil.rmtree(left, ignore_errors=True)
    (drafts := temporary_for(folder / "drafts")).mkdir(parents=True)
    try:
        with locked(drafts / DRAFTS_OWNER):
            (drafts / DRAFTS_OWNER).write_text(platform.node())
            yield drafts
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


@contextmanager
def replacing(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yields a new folder in which to write these files or folders, which then take their places in `folder`.

    What had those names is moved aside together. A failure leaves `folder` as it was.
    The last name is the first to go and the last to come, so it can stand for the whole set.
    """
    with drafting(folder) as drafts:
        yield drafts
        with making_way(folder, reversed(names)):
            for name in names:
                if (drafts / name).exists():
                    (drafts / name).rename(folder / name)


def write_output(path: Path, content: bytes) -> None:
    """Writes a file that the user has named. Whatever other file had that name is moved aside."""
    if path.exists() and not path.is_file():  # A device or a pipe is written to, and a folder gives an error.
        path.write_bytes(content)
        return
    path = path.resolve() if path.is_symlink() else path
    with replacing(path.parent, [path.name]) as drafts:
        write_atomically(drafts / path.name, [content])


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock on a file, if the file system has locks. Use it to take turns, and never for safety alone."""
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
