"""What the rest of yolomg knows about a detection head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from yolomg.core.errors import InputError
from yolomg.samples.sample import Sample


def padded(rows: dict[str, np.ndarray], room: int) -> dict[str, Tensor]:
    """Filled up with zeros, so that every batch has the same shapes. One that is too crowded gets double the room."""
    count = len(next(iter(rows.values())))
    while room < count:
        room *= 2
    return {
        key: torch.from_numpy(np.concatenate([array, np.zeros((room - count, *array.shape[1:]), array.dtype)]))
        for key, array in rows.items()
    }


def with_classes(own: Tensor, earlier: Tensor, first: int, class_ids: Sequence[int | None]) -> Tensor:
    """The earlier rows before `first`, then a row for each class: its earlier one, or its own if it is new."""
    rows = [own[first + now] if was is None else earlier[first + was] for now, was in enumerate(class_ids)]
    return torch.cat([earlier[:first], torch.stack(rows)])


class Head(nn.Module, ABC):
    """A head owns its target assignment, its loss and its decoding. `forward` gives its raw outputs."""

    grid: int = 32
    """The coarsest stride of the features. Moving an image by a multiple of it moves the boxes and changes no more."""
    flying: bool = False
    """Whether its confidences have a last column, after the classes, for whatever flies."""
    refitted: tuple[str, ...] = ()
    """Buffers that `fit` sets and the weights do not depend on, so that `init` leaves them alone."""

    @property
    def large_side(self) -> float:
        """The side in pixels of a large target, which a guided tile must hold."""
        return 64

    def fit(self, target_sides: np.ndarray, scale: float) -> None:
        """Called once before training, with the (N, 2) sides of the targets and the factor that augments them."""

    def inherited(self, earlier: dict[str, Tensor], class_ids: Sequence[int | None]) -> dict[str, Tensor] | None:
        """This head's state dict from an earlier head's, or None to start afresh.

        `class_ids` gives each class's number in the earlier head, or None for a new class.
        """
        return earlier if list(class_ids) == list(range(len(class_ids))) else None

    def anchored(self, targets: dict[str, Tensor], earlier: Sequence[Tensor], share: float) -> dict[str, Tensor]:
        """The targets, with that share of each class's score taken from the outputs of an earlier network."""
        raise InputError("`anchor` needs the head of the `lite` network.")

    def keep_unblended(self, start: "Head") -> None:
        """Called before the weights are blended with those of `start`. Copies into that what must not change."""

    @abstractmethod
    def assign(self, samples: Sequence[Sample]) -> dict[str, Tensor]:
        """What `loss` needs to know about a batch. It runs in the loader, on a copy that is on the CPU."""

    @abstractmethod
    def loss(self, outputs: Sequence[Tensor], targets: dict[str, Tensor]) -> dict[str, Tensor]:
        """Named scalars, whose sum is minimised. The setting `objectness` multiplies the term of that name."""

    @abstractmethod
    def decode(self, outputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """(N, candidates, 4) x1, y1, x2, y2 in pixels and (N, candidates, classes) confidences, before NMS."""
