"""A published cache's place, through fsspec. No error from there is passed on with a credential in it."""

import gzip
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from typing import TypeVar

from yolomg.cache.transfer.manifest import MANIFEST_VERSION, Manifest, Object
from yolomg.core.console import progress
from yolomg.core.errors import CacheError, InputError, require_extra
from yolomg.core.urls import require_store_url

THREADS, MOST_BYTES_AT_ONCE = 16, 512 << 20
TRIES = 3
SINGLE_PART_BYTES = 1 << 30
"""An object that is sent in one part has its MD5 as its ETag."""
S3_CLIENT = {
    "max_pool_connections": THREADS,
    "read_timeout": 60,
    # Our digests do that work, and many servers other than Amazon's lack these checksums.
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
    "s3": {"payload_signing_enabled": False},
    "parameter_validation": False,
}
IN_A_URL = re.compile(r"(?<=://)[^/\s]*@|\?[^\s\"']*")
SECRET_VARIABLE = re.compile("KEY|SECRET|TOKEN|PASSWORD", re.IGNORECASE)
Item = TypeVar("Item")


def object_of(content: bytes) -> Object:
    return hashlib.md5(content, usedforsecurity=False).hexdigest(), len(content)


def without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        text = text.replace(value, "...") if SECRET_VARIABLE.search(name) and len(value) > 3 else text
    return IN_A_URL.sub("", text)


def in_parallel(title: str, move: Callable[[Item], object], items: Sequence[Item], sizes: Sequence[int]) -> None:
    """After a failure or a Ctrl-C, it waits only for those that have begun."""
    pool = ThreadPoolExecutor(min(max(MOST_BYTES_AT_ONCE // max([1, *sizes]), 2), THREADS))
    try:
        with progress(title, len(items), "files") as advance:
            for _ in pool.map(move, items):
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)


class Bucket:
    def __init__(self, url: str) -> None:
        import fsspec

        self.url = require_store_url(url).rstrip("/")
        self.is_s3 = self.url.startswith("s3://")
        if self.is_s3:
            require_extra("s3", "s3fs")
        options = {"config_kwargs": deepcopy(S3_CLIENT)} if self.is_s3 else {}
        with self.explaining():
            self.files, self.root = fsspec.url_to_fs(
                self.url, skip_instance_cache=True, use_listings_cache=False, **options
            )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # Each store's client has errors of its own.
            advice = " Check the bucket's name, your credentials and AWS_ENDPOINT_URL." * self.is_s3
            cause = without_secrets(f"{type(error).__name__}: {error}").rstrip(".")
            raise InputError(f"{self.url}: {cause}.{advice} A second try moves only what is missing.") from None

    def listing(self, folder: str) -> dict[str, dict]:
        with self.explaining():
            try:
                entries = self.files.ls(f"{self.root}/{folder}", detail=True)
            except FileNotFoundError:
                return {}
        return {entry["name"].rpartition("/")[2]: entry for entry in entries if entry["type"] == "file"}

    def sound_objects(self) -> set[Object]:
        """As far as the store's own listing shows. Where ETags are digests, they show any change."""
        entries = self.listing("objects")
        tags = {name: entry.get("ETag", "").strip('"') for name, entry in entries.items()}
        are_digests = any(name == tag for name, tag in tags.items())
        return {(name, entry["size"]) for name, entry in entries.items() if tags[name] == name or not are_digests}

    def write(self, path: str, content: bytes, mode: str = "overwrite") -> None:
        with self.explaining():
            if not self.is_s3:
                self.files.makedirs(f"{self.root}/{path}".rpartition("/")[0], exist_ok=True)
            options = {"chunksize": SINGLE_PART_BYTES} if self.is_s3 else {}
            self.files.pipe_file(f"{self.root}/{path}", content, mode=mode, **options)

    def read(self, path: str) -> bytes:
        with self.explaining():
            return self.files.cat_file(f"{self.root}/{path}", **({"max_concurrency": 1} if self.is_s3 else {}))

    def put(self, found: Object, content: bytes) -> None:
        self.write(f"objects/{found[0]}", content)

    def get(self, wanted: Object, what: object) -> bytes:
        for _ in range(TRIES):
            if object_of(content := self.read(f"objects/{wanted[0]}")) == wanted:
                return content
        raise CacheError(
            f"{self.url}/objects/{wanted[0]}, which is {what}, fails its checksum. "
            "Delete that object, and publish again from a sound copy of the cache."
        )

    def latest(self) -> tuple[int, Manifest | None]:
        """With its number, counted from 1."""
        names = (re.fullmatch(r"(\d{8})\.json\.gz", name) for name in self.listing("manifests"))
        if not (number := max((int(name[1]) for name in names if name), default=0)):
            return 0, None
        content = self.read(path := f"manifests/{number:08d}.json.gz")
        try:
            entries = json.loads(gzip.decompress(content))
            if entries["manifest_version"] > MANIFEST_VERSION:
                raise CacheError(f"{self.url}: was published by a newer yolomg. Upgrade yolomg.")
            return number, Manifest.model_validate(entries)
        except CacheError:
            raise
        except Exception:  # zlib, gzip, json and pydantic each have their own.
            raise CacheError(f"{self.url}/{path}: damaged. Delete it, which brings back the one before.") from None

    def commit(self, number: int, manifest: Manifest) -> bool:
        """False if another publisher has taken that number. It looks twice, for stores that would overwrite."""
        name, content = f"{number:08d}.json.gz", gzip.compress(manifest.model_dump_json().encode(), 6, mtime=0)
        try:
            if name not in self.listing("manifests"):
                self.write(f"manifests/{name}", content, "create")
        except InputError:  # Each store refuses a conditional write with another error.
            if name not in self.listing("manifests"):
                raise
        return self.read(f"manifests/{name}") == content
