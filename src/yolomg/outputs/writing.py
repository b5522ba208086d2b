"""What a format's writer is given. It writes through the journal, so that `--overwrite` knows its files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TextIO

from yolomg.core.detections import Detections
from yolomg.outputs import formats
from yolomg.outputs.folder import Recorder
from yolomg.outputs.journal import GrowingFolder, Journal
from yolomg.outputs.provenance import Provenance
from yolomg.outputs.view import View
from yolomg.video.timeline import DEFAULT_FPS

Write = Callable[[str, View, Detections], None]
"""Called for each frame with the video's name, a view of the frame, and its detections in the source's pixels."""


@dataclass(frozen=True)
class Output:
    """One format's file, or its folder of frames' files. `video` and `fps` are set if it is for one video."""

    format: formats.Format
    recorder: Recorder
    classes: Sequence[str]
    provenance: Callable[[], Provenance]
    """Ask at the end, when it is known whether the results are whole."""
    least_confidence: float
    """Of the detections that are reported."""
    video: str
    fps: float

    @property
    def path(self) -> Path:
        return self.recorder.folder.path_of(self.format, self.video)

    @property
    def journal(self) -> Journal:
        return self.recorder.journal

    def open(self) -> TextIO:
        """A file that grows. What has been flushed outlasts a kill."""
        return self.journal.open(self.path)

    def open_folder(self) -> GrowingFolder:
        """For a format with a file for each frame."""
        return GrowingFolder(self.path, self.format.suffix, self.journal)

    def write_class_list(self) -> None:
        assert self.format.class_list
        path = self.recorder.folder.path / self.format.class_list
        if self.journal.name_of(path) not in self.journal.digests:  # Or else an earlier video has written it.
            self.journal.write(path, (f"{name}\n" for name in self.classes))


@dataclass(frozen=True)
class Writers:
    """Of the formats that the recorder's summary names."""

    recorder: Recorder
    classes: Sequence[str]
    provenance: Callable[[], Provenance]
    least_confidence: float

    @contextmanager
    def open(self, video: str = "", fps: float = DEFAULT_FPS) -> Iterator[list[Write]]:
        """Those that write this video's own files, or without one, those whose file all videos share."""
        with ExitStack() as stack:
            opened = []
            for form in formats.formats_for(self.recorder.summary.save):
                if form.is_per_video == bool(video):
                    output = Output(
                        form, self.recorder, self.classes, self.provenance, self.least_confidence, video, fps
                    )
                    output.path.parent.mkdir(parents=True, exist_ok=True)
                    writer = resolve_name(f"{formats.__name__}.{form.writer}")
                    opened.append(stack.enter_context(writer(output)))
            yield opened
