"""Reads and writes the cache's small JSON files. Each carries a checksum of its own content."""

import json
from pathlib import Path
from typing import Any, Self

from google_crc32c import value as crc32c
from pydantic import BaseModel, SerializerFunctionWrapHandler, ValidationError, model_serializer
from pydantic_core import from_json

from yolomg.core.errors import CacheError
from yolomg.core.files import retry_if_stale, write_atomically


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


@retry_if_stale
def write_if_changed(path: Path, content: bytes, root: Path) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, [content], root)


def with_checksum(body: bytes) -> bytes:
    return b'{"crc32c": "%08x", "record": %b}\n' % (crc32c(body), body)


class Record(BaseModel, extra="allow", frozen=True, defer_build=True):
    """The content of one file. Unknown keys are kept, and a key whose default is None is stored only with a value."""

    @model_serializer(mode="wrap")
    def _without_absent_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        optional = {name for name, field in type(self).model_fields.items() if field.default is None}
        return {key: value for key, value in dump(self).items() if value is not None or key not in optional}

    def replace(self, **changes: Any) -> Self:
        return self.model_validate(dict(self) | changes)

    def to_bytes(self) -> bytes:
        return with_checksum(json.dumps(self.model_dump(), separators=(",", ":")).encode())

    @classmethod
    def from_bytes(cls, content: bytes, path: Path) -> Self:
        body = content[with_checksum(b"").index(b"}") : -2]
        if content != with_checksum(body):
            raise DamagedFile(path, "fails its checksum")
        # pydantic's parser is quicker, but refuses the escapes that stand for a file name which is not UTF-8.
        fields = json.loads(body) if b"\\ud" in body else from_json(body)
        try:
            return cls.model_validate(fields)
        except ValidationError:
            raise DamagedFile(path, "does not hold what a file of this name should") from None

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.from_bytes(read_bytes(path), path)

    @classmethod
    def read_if_sound(cls, path: Path) -> Self | None:
        """Reads a record, or returns None if its file is missing or damaged, so that a build writes it again."""
        try:
            return cls.read(path)
        except CacheError:
            return None
