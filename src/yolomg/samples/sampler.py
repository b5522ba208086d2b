"""The order in which a run takes its frames."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.samples.augment import Sample
from yolomg.training.config import TrainConfig


class Sampler(ABC):
    """Indexed by position in the run: position // len(self) is the epoch.

    A sample is a pure function of the seed and its position.
    """

    def __init__(self, clips: Sequence[Clip], config: TrainConfig, side: int) -> None:
        self.clips, self.config, self.side = clips, config, side
        frames = [clip.labelled(config.stride) for clip in clips]
        self.frames = np.concatenate(frames)
        self.owners = np.repeat(np.arange(len(clips)), [len(numbers) for numbers in frames])
        self.shuffled = -1, np.empty(0, int)

    def __len__(self) -> int:
        return len(self.frames)

    def frame(self, index: int) -> tuple[Clip, int]:
        return self.clips[self.owners[index]], int(self.frames[index])

    def frame_at(self, position: int) -> tuple[Clip, int]:
        epoch, place = divmod(position, len(self))
        if self.shuffled[0] != epoch:
            self.shuffled = epoch, np.random.default_rng([self.config.seed, 0, epoch]).permutation(len(self))
        return self.frame(self.shuffled[1][place])

    def __getitem__(self, position: int) -> Sample:
        rng = np.random.default_rng([self.config.seed, 1, position])
        sample = self.draw(*self.frame_at(position), rng)
        return sample._replace(motion=np.zeros_like(sample.motion)) if rng.random() < self.config.blank else sample

    @abstractmethod
    def draw(self, clip: Clip, frame: int, rng: np.random.Generator) -> Sample:
        """An augmented sample, `side` pixels square, that depends on nothing but these."""
