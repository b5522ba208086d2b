"""Lists, reads and writes the files at a URL, through fsspec. No error is passed on with a credential in it."""

import base64
import hashlib
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from threading import Semaphore
from typing import NamedTuple

from yolomg.cache.transfer.batches import THREADS
from yolomg.core.errors import InputError, require_extra
from yolomg.core.files import write_atomically
from yolomg.core.urls import require_store_url

TRIES = 4
S3_CLIENT = {
    "max_pool_connections": THREADS,
    "read_timeout": 60,
    # Content-MD5 and the manifest do that work, and many servers other than Amazon's lack these checksums.
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
    "s3": {"payload_signing_enabled": False},
    "parameter_validation": False,
}
IN_A_URL = re.compile(r"(?<=://)[^/\s]*@|\?[^\s\"']*")
SECRET_VARIABLE = re.compile("KEY|SECRET|TOKEN|PASSWORD", re.IGNORECASE)


class Listed(NamedTuple):
    size: int
    tag: str
    """The store's ETag or date for the file, which changes whenever the file is written. It need not be a digest."""


def md5_of(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        text = text.replace(value, "...") if SECRET_VARIABLE.search(name) and len(value) > 3 else text
    return IN_A_URL.sub("", text)


def tries() -> Iterator[int]:
    """Yields the number of tries that are left after this one, with a growing pause before each retry."""
    for attempt in range(TRIES):
        time.sleep(0.05 * attempt**2)
        yield TRIES - 1 - attempt


class Bucket:
    def __init__(self, url: str) -> None:
        import fsspec
        from fsspec.implementations.local import LocalFileSystem

        self.url = require_store_url(url).rstrip("/")
        self.is_s3 = self.url.startswith(("s3://", "s3a://"))
        if self.is_s3:
            require_extra("s3", "s3fs")
        options = {"config_kwargs": deepcopy(S3_CLIENT)} if self.is_s3 else {}
        self.requests = Semaphore()
        with self.requesting():
            self.files, self.root = fsspec.url_to_fs(self.url, skip_instance_cache=True, **options)
        self.is_local = type(self.files) is LocalFileSystem
        if self.is_local or self.files.async_impl:  # Others, such as SFTP, have one connection that cannot be shared.
            self.requests = Semaphore(THREADS)

    @contextmanager
    def requesting(self) -> Iterator[None]:
        """Waits until the store can take another request, and turns its errors into a message for the user."""
        try:
            with self.requests:
                yield
        except Exception as error:  # Each store's client has errors of its own.
            advice = " Check the bucket's name, your credentials and AWS_ENDPOINT_URL." * self.is_s3
            cause = without_secrets(f"{type(error).__name__}: {error}").rstrip(".")
            raise InputError(f"{self.url}: {cause}.{advice} A second try moves only what is missing.") from None

    def listing(self, folder: str) -> dict[str, Listed]:
        """Returns the files that a folder holds now, by name. A folder that does not exist holds none."""
        entries = []
        with self.requesting(), suppress(FileNotFoundError):
            self.files.invalidate_cache()
            entries = self.files.ls(f"{self.root}/{folder}", detail=True)
        files = {}
        for entry in (entry for entry in entries if entry["type"] == "file"):
            tag = entry.get("ETag") or entry.get("etag") or entry.get("mtime", "")
            files[entry["name"].rpartition("/")[2]] = Listed(entry["size"], str(tag).strip('"'))
        return files

    def read(self, path: str, start: int, stop: int) -> bytes:
        """Returns a range of a file's bytes, in one request."""
        with self.requesting():
            return self.files.cat_file(f"{self.root}/{path}", start=start, end=stop) if stop > start else b""

    def write(self, path: str, content: bytes, md5: str | None = None) -> None:
        """Writes a file so that it appears whole and unspoilt, or not at all. Give `md5` if it is already known."""
        with self.requesting():
            for left in tries():
                try:
                    return self.put(f"{self.root}/{path}", content, md5 or md5_of(content))
                except (
                    OSError
                ) as error:  # Such as a checksum that the server rejects, or a conflict with another write.
                    if not left or isinstance(error, PermissionError):
                        raise

    def put(self, path: str, content: bytes, md5: str) -> None:
        if self.is_s3:  # The server checks the digest. That needs an upload in one part, hence the chunk's size.
            checksum = base64.b64encode(bytes.fromhex(md5)).decode()
            self.files.pipe_file(path, content, chunksize=len(content), ContentMD5=checksum)
            return
        folder, _, name = path.rpartition("/")
        self.files.makedirs(folder, exist_ok=True)
        if self.is_local:
            write_atomically(Path(path), [content])
            return
        self.files.pipe_file(temporary := f"{folder}/.{name}.{secrets.token_hex(6)}.tmp", content)
        if self.files.cat_file(temporary) != content:
            self.files.rm(temporary)
            raise OSError("the store does not keep what it is sent")
        self.files.mv(temporary, path)
