"""What `predict` has written since it last saved its summary, so that after a kill its own files are still known.

Each change to an output is noted before it is made and again after. So whenever the process dies, an output that
nobody has edited has one of the digests in its last note.
"""

import hashlib
import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from yolomg.core.version import digest_of_files

DRAFT = ".unfinished"
"""The stem of a file that is being written, and takes its real name once it is whole."""
FRAME_DIGITS = 6


def digest_of_content(content: "hashlib._Hash") -> str:
    """What `digest_of_files` gives for one file, from the SHA-256 of its bytes."""
    return hashlib.sha256(content.digest()).hexdigest()[:16]


class Journal:
    """A line of JSON for each note. `digests` are the outputs as they were written, whatever became of them since."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.digests: dict[str, str] = {}

    def name_of(self, output: Path) -> str:
        return output.relative_to(self.path.parent).as_posix()

    def draft(self, suffix: str) -> Path:
        return self.path.with_name(DRAFT + suffix)

    def note(self, **entry: Any) -> None:
        with self.path.open("ab") as file:
            file.write(b"\n" + json.dumps(entry).encode())  # A full disk may have cut the last line short.

    @contextmanager
    def changing(self, output: Path, digest: str) -> Iterator[None]:
        """The body gives `output` this digest, or raises and leaves it as it was."""
        name = self.name_of(output)
        self.note(output=name, digests=[digest, self.digests.get(name)])
        yield
        self.digests[name] = digest
        with suppress(OSError):  # The change has been made, and the first note covers it.
            self.note(output=name, digests=[digest])

    def publish(self, path: Path) -> None:
        """Gives the draft with its suffix that name."""
        with self.changing(path, digest_of_files([draft := self.draft(path.suffix)])):
            draft.replace(path)

    def write(self, path: Path, lines: Iterable[str]) -> None:
        """A file that is whole or absent."""
        with self.draft(path.suffix).open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(lines)
        self.publish(path)

    def open(self, path: Path) -> TextIO:
        """A file that grows with each flush."""
        with self.changing(path, digest_of_content(hashlib.sha256())):
            file = GrowingFile(path, self)
        return io.TextIOWrapper(io.BufferedWriter(file, 1 << 20), "utf-8", "replace", newline="")


class GrowingFile(io.FileIO):
    def __init__(self, path: Path, journal: Journal) -> None:
        super().__init__(path, "w")
        self.path, self.journal, self.content = path, journal, hashlib.sha256()

    def seek_end(self) -> int:
        """Of the file as it is now. Someone may have edited it meanwhile, and many editors save a new one."""
        with suppress(FileNotFoundError):  # If it has been moved away, it goes on growing there.
            if not os.path.samestat(self.path.stat(), os.fstat(self.fileno())):
                with self.path.open("ab") as edited:
                    os.dup2(edited.fileno(), self.fileno(), inheritable=False)
        return self.seek(0, os.SEEK_END)

    def write(self, data: Any) -> int:
        """All of `data`, or none."""
        content, start, done = self.content.copy(), self.seek_end(), 0
        content.update(data)
        with self.journal.changing(self.path, digest_of_content(content)):
            try:
                while done < len(data):
                    done += super().write(data[done:])
            except OSError:
                self.truncate(self.seek(start))
                raise
        self.content = content
        return done


class GrowingFolder:
    """An output with a numbered file for each frame or track. They are added in their order."""

    def __init__(self, path: Path, suffix: str, journal: Journal) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path, self.suffix, self.journal, self.files = path, suffix, journal, hashlib.sha256()

    def add(self, number: int, content: bytes) -> None:
        (draft := self.journal.draft(self.suffix)).write_bytes(content)
        self.take(number, draft)

    def take(self, number: int, draft: Path) -> None:
        files = self.files.copy()
        with draft.open("rb") as file:
            files.update(hashlib.file_digest(file, "sha256").digest())
        with self.journal.changing(self.path, files.hexdigest()[:16]):
            draft.replace(self.path / f"{number:0{FRAME_DIGITS}d}{self.suffix}")
        self.files = files
