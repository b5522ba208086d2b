"""Reads the labels of all of a dataset's videos."""

from collections.abc import Collection, Iterable, Iterator

from yolomg.core.errors import InputError
from yolomg.core.labels import Labels
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.formats import FORMATS
from yolomg.datasets.label_files import LabelIndex
from yolomg.datasets.labelling import VideoShape, all_empty, read_labels


def read_dataset_labels(
    dataset: Dataset, videos: Iterable[VideoShape], names: Collection[str]
) -> Iterator[tuple[str, Labels | InputError | None]]:
    """For each video that has a label file: its labels, what is wrong with them, or None if the file omits it.

    `names` are all the videos that were found, those that cannot be read included.
    """
    descriptor, source = dataset.descriptor, dataset.descriptor.labels
    if descriptor.no_targets:
        yield from ((video.name, all_empty(video.frames)) for video in videos)
    if source is None:
        return
    with LabelIndex(dataset.data, source.path, FORMATS[source.format], descriptor.key) as index:
        for video in videos:
            key = descriptor.key(video.name)
            if files := index.of(key):
                try:
                    yield video.name, read_labels(files, descriptor, video, len(names) > 1 and key not in index.files)
                except InputError as error:
                    yield video.name, error
