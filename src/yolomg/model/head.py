"""What the rest of yolomg knows about a detection head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from yolomg.samples.sample import Sample


class Head(nn.Module, ABC):
    """A head owns its target assignment, its loss and its decoding. `forward` gives its raw outputs."""

    grid: int = 32
    """The coarsest stride of the features. Moving an image by a multiple of it moves the boxes and changes no more."""
    refitted: tuple[str, ...] = ()
    """Buffers that `fit` sets and the weights do not depend on, so that `init` leaves them alone."""

    @property
    def large_side(self) -> float:
        """The side in pixels of a large target, which a guided tile must hold."""
        return 64

    def fit(self, target_sides: np.ndarray, scale: float) -> None:
        """Called once before training, with the (N, 2) sides of the targets and the factor that augments them."""

    @abstractmethod
    def assign(self, samples: Sequence[Sample]) -> dict[str, Tensor]:
        """What `loss` needs to know about a batch. It runs in the loader, on a copy that is on the CPU."""

    @abstractmethod
    def loss(self, outputs: Sequence[Tensor], targets: dict[str, Tensor]) -> dict[str, Tensor]:
        """Named scalars, whose sum is minimised. The setting `objectness` multiplies the term of that name."""

    @abstractmethod
    def decode(self, outputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """(N, candidates, 4) x1, y1, x2, y2 in pixels and (N, candidates, classes) confidences, before NMS."""
