"""Defines the track classifier's network, and its ONNX form."""

import base64

import onnx
import torch
from torch import Tensor, nn

from yolomg.model.blocks import ReluConv
from yolomg.model.export import onnx_model
from yolomg.tracking.chips import CHIP_PX, CHIPS, PATH_FEATURES
from yolomg.tracking.classifier import EVIDENCE
from yolomg.tracking.evidence import Evidence

WIDTHS, STRIDES = (24, 40, 40, 64, 64, 96), (1, 2, 1, 2, 1, 2)
NOISE_LEVELS = 2
"""This many grey levels are added to the contrast by which chips are divided, so that an empty sky stays empty."""
SPEEDS, PICTURE_SPEED, GREY = slice(1, 3), 2, 3
"""These index a window's path: both of its speeds, its speed in the picture, and its mark for grey video."""


def head(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 48), nn.ReLU(), nn.Linear(48, 1))


def standardised(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Returns (N, K, H, W) pictures, each less its mean and all divided by their common contrast, and that contrast."""
    centred = pictures - pictures.mean((2, 3), keepdim=True)
    contrast = centred.square().mean((1, 2, 3), keepdim=True).sqrt() + NOISE_LEVELS
    return centred / contrast, contrast.flatten(1)


class TrackNetwork(nn.Module):
    """Classifies a window from its middle chip, the chips' mean, each chip less that mean, and the surroundings."""

    def __init__(self) -> None:
        super().__init__()
        widths = zip((CHIPS + 3, *WIDTHS), WIDTHS, STRIDES, strict=False)
        self.trunk = nn.Sequential(*(ReluConv(inputs, outputs, 3, stride) for inputs, outputs, stride in widths))
        self.flies, self.is_bird = head(WIDTHS[-1] + 1 + PATH_FEATURES), head(WIDTHS[-1] + PATH_FEATURES - 1)

    def forward(self, chips: Tensor, path: Tensor) -> Tensor:
        """Returns (N, 2) logits: that the target flies, and that it is a bird if it does."""
        (close, contrast), (context, _) = standardised(chips[:, :CHIPS].float()), standardised(chips[:, CHIPS:].float())
        mean = close.mean(1, keepdim=True)
        planes = torch.cat([close[:, CHIPS // 2, None], mean, 2 * (close - mean), context], 1)
        looks = self.trunk(planes.contiguous(memory_format=torch.channels_last)).mean((2, 3))
        # How the camera moves, and how far off the target is, must not decide between a drone and a bird.
        own_path = torch.cat([path[:, :PICTURE_SPEED], path[:, PICTURE_SPEED + 1 :]], 1)
        flies = self.flies(torch.cat([looks, contrast.log() - 2, path], 1))
        return torch.cat([flies, self.is_bird(torch.cat([looks, own_path], 1))], 1)


def new_network(seed: int) -> TrackNetwork:
    with torch.random.fork_rng(devices=[]):  # The caller's generator is put back as it was.
        torch.default_generator.manual_seed(seed)
        return TrackNetwork()


def encoded(network: TrackNetwork, chip_seconds: float) -> str:
    """Returns the network as an ONNX model in Base64, which is how `TrackClassifier` takes it."""
    example = {
        "chips": torch.zeros(2, CHIPS + 1, CHIP_PX, CHIP_PX, dtype=torch.uint8),
        "path": torch.zeros(2, PATH_FEATURES),
    }
    free = {0: torch.export.Dim("batch", min=1)}
    model = onnx_model(network, example, free, ["logits"], {"chip_seconds": str(chip_seconds)})
    return base64.b64encode(model).decode()


def with_evidence(classifier: str, evidence: Evidence) -> str:
    """Returns an encoded classifier with that evidence model stored in it, in place of any other."""
    model = onnx.load_from_string(base64.b64decode(classifier))
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {EVIDENCE: evidence.model_dump_json()})
    return base64.b64encode(model.SerializeToString()).decode()
