"""Cuts the default samples, which are full-resolution crops around targets, around other motion, and on clutter."""

from collections.abc import Sequence

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.boxes import centres, sides
from yolomg.core.resampling import stretch_of
from yolomg.samples.augment import cut, random_linear, recolour
from yolomg.samples.config import SampleConfig
from yolomg.samples.draws import weighted_index
from yolomg.samples.planting.planter import NO_NEIGHBOURS, Planter
from yolomg.samples.sample import Sample
from yolomg.samples.sampler import Sampler, TrainingSource
from yolomg.samples.structures import add_structures
from yolomg.samples.visibility import blanked, without_hidden_targets

MIN_PEAK_LEVEL = 4
PEAK_SHARE = 0.5
"""Among the crops without a labelled object, this share is cut around a peak of motion and the rest on clutter."""


def other_motion(clip: Clip, frame: int, rng: np.random.Generator) -> np.ndarray | None:
    """Returns x, y of a random peak of motion that is no target, such as a car, a branch or parallax."""
    peaks, targets = clip.alignment(frame).peaks.astype(float), clip.labels.of(frame)[0]
    weights = peaks[:, 2] * (peaks[:, 2] >= MIN_PEAK_LEVEL)
    if len(targets):
        weights[(np.abs(peaks[:, None, :2] - centres(targets)) < sides(targets)).all(2).any(1)] = 0
    return peaks[weighted_index(rng, weights), :2] if weights.any() else None


def clutter(clip: Clip, frame: int, rng: np.random.Generator) -> np.ndarray:
    """Returns a random x, y, which is likelier in tiles that took more bytes, since empty sky teaches little."""
    detail = clip.frames.tile_bytes(frame) ** 1.5
    row, column = divmod(weighted_index(rng, detail), detail.shape[1])
    return np.array([column + rng.random(), row + rng.random()]) * clip.frames.tiling.tile


class CropSampler(Sampler):
    """Cuts a crop at the frames' own resolution, and then paints, plants and recolours it."""

    def __init__(
        self, sources: Sequence[TrainingSource], config: SampleConfig, side: int, offsets: Sequence[int] = ()
    ) -> None:
        super().__init__(sources, config, side, offsets)
        classes = sources[0].classes
        if config.plant and not config.by_looks:
            sources[0].recipe.require_code()
        self.planter = Planter(classes, config.cutouts, config.seed, config.flying) if config.plant else None

    def prepare(self) -> None:
        if self.planter:
            self.planter.bank.fill()

    def aim(
        self, clip: Clip, frame: int, linear: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Chooses a crop's centre, and returns it with the matrix to cut it with, which may replace `linear`."""
        config = self.config
        half_crop = self.side / 2 / np.abs(linear).sum(1) / stretch_of(clip.aspect)  # In the frame's pixels.
        # Ignored objects, such as birds, are the hardest negatives there are, so they are sought as targets are.
        for boxes in (clip.labels.of(frame)[0], clip.labels.ignored(frame)):
            if len(boxes) and rng.random() < config.on_target:
                box = boxes[rng.integers(len(boxes))]
                return centres(box) + rng.uniform(-1, 1, 2) * np.maximum(half_crop - sides(box) / 2, 2), linear
        if rng.random() < PEAK_SHARE and (point := other_motion(clip, frame, rng)) is not None:
            return point + rng.uniform(-0.7, 0.7, 2) * half_crop, linear
        centre = clutter(clip, frame, rng)
        if rng.random() < 0.5:  # Clutter has no right way up or true size, and a few scenes must stand for all.
            linear = random_linear(rng, config.scale**2, 18 * config.rotate)
        return centre, linear

    def draw(self, index: int, blank: bool, rng: np.random.Generator) -> Sample:
        config = self.config
        linear = random_linear(rng, config.scale, config.rotate)
        if len(self.hard_negatives) and rng.random() < config.hard_negatives:
            index, *point = self.hard_negatives[rng.integers(len(self.hard_negatives))]
            centre = point + rng.uniform(-0.3, 0.3, 2) * self.side / np.abs(linear).sum(1)
        else:
            centre, linear = self.aim(*self.frame(index), linear, rng)
        (clip, frame), source = self.frame(index), self.source(index)
        linear = linear * stretch_of(clip.aspect)
        sample = cut(clip, frame, centre, linear, self.side, source.loose, config.flying, self.offsets)
        if rng.random() < config.structures:
            sample = add_structures(sample, rng)
        if config.by_looks:
            sample = without_hidden_targets(sample)
        if blank := config.by_looks or (blank and self.may_blank(sample)):
            sample = blanked(sample)
        if self.planter and rng.random() < config.plant:
            status = NO_NEIGHBOURS if blank else clip.alignment(frame).status
            sample = self.planter.plant(sample, source.recipe, status, rng)
        return recolour(sample, rng, config.colour)
