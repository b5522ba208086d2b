"""Decides the order in which a run takes its frames."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.motion.levels import restored
from yolomg.motion.neighbours import stacked
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.config import SampleConfig
from yolomg.samples.sample import Sample
from yolomg.samples.visibility import hidden_targets


class TrainingSource(NamedTuple):
    """A source holds the training videos of one cache, and says how they are sampled."""

    clips: Sequence[Clip]
    recipe: MotionRecipe
    """The videos' maps were made with this recipe."""
    share: float | None = None
    """The source gives this share of the samples, relative to the others. None stands for its number of frames."""
    loose: bool = False
    """If true, its boxes teach that a target is there, and not how large it is."""
    classes: Sequence[str] = ("drone",)


class Sampler(ABC):
    """Gives the sample at each position in the run, where `position

    len(self)` is the epoch.

    A sample is a pure function of the seed, its position and `hard_negatives`.
    """

    def __init__(
        self, sources: Sequence[TrainingSource], config: SampleConfig, side: int, offsets: Sequence[int] = ()
    ) -> None:
        """`offsets` are those of the neighbours that the network sees."""
        self.sources, self.config, self.side, self.offsets = sources, config, side, offsets
        self.rest = sources[0].recipe.rest
        self.clips = [clip for source in sources for clip in source.clips]
        for clip in self.clips:
            clip.require_neighbours(offsets)
        frames = [clip.labelled(config.stride) for clip in self.clips]
        self.frames = np.concatenate(frames)
        self.owners = np.repeat(np.arange(len(self.clips)), [len(numbers) for numbers in frames])
        self.origins = np.repeat(np.arange(len(sources)), [len(source.clips) for source in sources])[self.owners]
        self.hard_negatives = np.empty((0, 3), int)
        """Each row holds the index of a frame, and x, y of a false alarm in it."""
        self.shuffled, self.blanks = (-1, np.empty(0, int)), np.empty(0, bool)
        """These cache the latest epoch's number and order, and which of its samples get a blank map."""

    def __len__(self) -> int:
        return len(self.frames)

    def frame(self, index: int) -> tuple[Clip, int]:
        return self.clips[self.owners[index]], int(self.frames[index])

    def source(self, index: int) -> TrainingSource:
        return self.sources[self.origins[index]]

    def order(self, epoch: int) -> np.ndarray:
        """Returns an epoch's frame indices. Each source fills its share, and repeats frames only after giving all."""
        rng = np.random.default_rng([self.config.seed, 0, epoch])
        owned = [rng.permutation(np.flatnonzero(self.origins == number)) for number in range(len(self.sources))]
        if len(owned) == 1:
            return owned[0]
        sizes = [len(frames) for frames in owned]
        shares = [(source.share or size) if size else 0 for source, size in zip(self.sources, sizes, strict=True)]
        counts = np.diff((np.cumsum(shares) / sum(shares) * len(self)).round(), prepend=0).astype(int)
        return rng.permutation(np.concatenate([np.resize(some, n) for some, n in zip(owned, counts, strict=True)]))

    def index_at(self, position: int) -> int:
        epoch, place = divmod(position, len(self))
        if self.shuffled[0] != epoch:
            self.shuffled = epoch, self.order(epoch)
            self.blanks = np.random.default_rng([self.config.seed, 4, epoch]).random(len(self)) < self.config.blank
        return int(self.shuffled[1][place])

    def __getitem__(self, position: int) -> Sample:
        index, rng = self.index_at(position), np.random.default_rng([self.config.seed, 1, position])
        sample = self.draw(index, bool(self.blanks[position % len(self)]), rng)
        frame = stacked(sample.frame, sample.neighbours, self.offsets)
        return sample._replace(frame=frame, motion=restored(sample.motion, self.rest), neighbours={})

    def may_blank(self, sample: Sample) -> bool:
        """Allows a blank map unless a target shows only by its motion. With `blank=1`, it always allows one."""
        return self.config.blank == 1 or not hidden_targets(sample).any()

    def prepare(self) -> None:  # noqa: B027
        """Does at once the work that each of a loader's workers would otherwise repeat."""

    @abstractmethod
    def draw(self, index: int, blank: bool, rng: np.random.Generator) -> Sample:
        """Returns an augmented sample of that frame, `side` pixels square. All randomness must come from `rng`.

        Its map is the departure from rest. With `blank`, that is wiped if `may_blank` allows it.
        """
