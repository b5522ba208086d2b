"""The cache's small JSON files. Each carries a checksum of its own content."""

import json
from pathlib import Path
from typing import Any

from google_crc32c import value as crc32c

from yolomg.core.errors import CacheError
from yolomg.core.files import retry_if_stale, write_atomically

Record = dict[str, Any]


class DamagedFile(CacheError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}. To repair the cache, run `yolomg cache verify` on it and build it again."


@retry_if_stale
def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise DamagedFile(path, "missing") from None


def with_checksum(body: bytes) -> bytes:
    return b'{"crc32c": "%08x", "record": %b}\n' % (crc32c(body), body)


def read_record(path: Path) -> Record:
    content = read_bytes(path)
    body = content[with_checksum(b"").index(b"}") : -2]
    if content != with_checksum(body):
        raise DamagedFile(path, "fails its checksum")
    return json.loads(body)


def read_if_sound(path: Path) -> Record | None:
    """For builders, which write a missing or damaged record again."""
    try:
        return read_record(path)
    except CacheError:
        return None


@retry_if_stale
def write_if_changed(path: Path, content: bytes, root: Path) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, [content], root)


def as_bytes(record: Record) -> bytes:
    return with_checksum(json.dumps(record, separators=(",", ":")).encode())


def write_record(path: Path, record: Record, root: Path) -> None:
    write_if_changed(path, as_bytes(record), root)
