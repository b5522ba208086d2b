"""Reads the labels of all of a dataset's videos."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import chain

from yolomg.core.errors import InputError
from yolomg.core.labels import Labels
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.descriptor import Descriptor, LabelSource, matches_pattern
from yolomg.datasets.labels.conversion import all_empty, read_annotations, to_labels, with_excused_regions
from yolomg.datasets.labels.files import LabelIndex
from yolomg.datasets.labels.frame_numbers import VideoShape
from yolomg.formats import FORMATS
from yolomg.formats.annotations import Annotations, LabelFile
from yolomg.formats.parsing.columns import column_meanings
from yolomg.formats.parsing.video_names import name_key, names_in_picture, other_video, sibling_named
from yolomg.video.discover import is_pictures


class LabelReader:
    def __init__(self, descriptor: Descriptor, source: LabelSource, index: LabelIndex, names: Collection[str]) -> None:
        self.descriptor, self.source, self.index, self.names = descriptor, source, index, names
        self.label_format = FORMATS[source.format]
        self.by_name_key = {name_key(name): name for name in names}

    @cached_property
    def first_class(self) -> int:
        """The number of the first class. For MOT it is 0 if any video's file has a class 0, as some tools write."""
        if self.source.first_class is not None:
            return self.source.first_class
        for name in self.names if self.label_format.first_class else ():
            found = Annotations(name, columns=column_meanings(self.source.columns))
            with suppress(InputError):  # It is reported when its own video's turn comes.
                for file in self.index.of(self.descriptor.key(name))[:1]:
                    self.label_format.read(file, found)
            if any(box.name == 0 and not box.excused for box in found.boxes):
                return 0
        return self.label_format.first_class

    @cached_property
    def shared_files(self) -> dict[str, list[LabelFile]]:
        """The files of a pattern without {video}, by the videos that their names hold."""
        by_video = defaultdict(list)
        for file in self.index.files[None] if self.label_format.per_frame else ():
            for name in names_in_picture(file.name[: -len(self.label_format.suffix)]):
                by_video[name].append(file)
        if len(self.names) > 1 and not any(name_key(name) in by_video for name in self.names):
            raise InputError(
                f"{self.index.files[None][0]}: cannot label several videos. "
                "Put {video} into labels.path in the descriptor."
            )
        return by_video

    def read(self, video: VideoShape) -> Labels | None:
        """Returns a video's checked labels, or None if it has no label file or the shared files do not mention it."""
        key = self.descriptor.key(video.name)
        files, shared = (
            self.index.of(key),
            (len(self.names) > 1 or video.name not in self.names) and key not in self.index.files,
        )
        # Other videos may be absent, but labelled.
        if key not in self.index.files and not self.label_format.names_videos:
            files = self.shared_files.get(name_key(video.name), [] if shared else files)
        found = read_annotations(files, self.source, video, shared) if files else None
        is_by_default = key not in self.index.files and not is_pictures(video.path)  # A folder may have any name.
        if found and is_by_default and (other := other_video(found.sources, (video.name, video.path.name))):
            raise InputError(
                f"{files[0]}: labels {other}, not {video.path.name}. Point labels.path at this video's export. "
                "If the video was only renamed, name the export after it and put {video} into labels.path."
            )
        if found and key in self.index.files and (other := sibling_named(found.sources, video.name, self.by_name_key)):
            raise InputError(
                f"{files[0]}: says that it labels {other}, another video of this dataset, and not {video.name}. "
                f"Save the export of {video.name} in its place. If it was renamed, correct the name in the file."
            )
        return to_labels(found, self.descriptor, video, files[0], self.first_class) if found else None


def read_dataset_labels(
    dataset: Dataset, videos: Collection[VideoShape], names: Collection[str]
) -> Iterator[tuple[str, Labels | InputError | None]]:
    """Yields the name of each video that has a label file, with its labels, their error, or None if it is omitted.

    `names` are all the videos that were found, those that cannot be read included, but not a file's further tracks.
    """
    descriptor, source = dataset.descriptor, dataset.descriptor.labels
    listed = [*names, *(video.name for video in videos), *chain.from_iterable(descriptor.splits.values())]
    for pattern in descriptor.excuse_regions:
        if not any(matches_pattern(name, pattern) for name in listed):
            raise InputError(f"{dataset.origin}: excuse_regions has '{pattern}', but no video has such a name.")
    with ExitStack() as stack:
        reader = source and LabelReader(descriptor, source, stack.enter_context(dataset.label_index()), names)
        for video in videos:
            if own := dataset.own_labels(video.name, video.frames):
                yield video.name, own
            elif descriptor.no_targets or (reader and reader.index.of(descriptor.key(video.name))):
                try:
                    labels = reader.read(video) if reader else all_empty(video.frames)
                    yield video.name, labels and with_excused_regions(labels, descriptor, video)
                except InputError as error:
                    yield video.name, error
