"""A backbone of your own, through training, scoring, prediction and export. No file of yolomg's changes.

    python examples/own_backbone.py cache/demo data/demo/test00.mp4

From this folder, the commands do the same:

    yolomg train --recipe lite --set backbone=own_backbone:Plain
    yolomg eval --code own_backbone:Plain
"""

import sys

from torch import Tensor, nn

import yolomg

NAME = "own_backbone:Plain"


class Plain(nn.Module):
    """This backbone takes the fused streams' channels and stride, and declares those of the levels that it returns."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.channels = [24, 40, 56]
        self.strides = [2 * stride, 4 * stride, 8 * stride]
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU())
            for inputs, outputs in zip([channels, *self.channels], self.channels, strict=False)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := stage(x) for stage in self.stages]


def main(cache: str, video: str, epochs: float = 10) -> None:
    run = yolomg.train(cache, recipe="lite", backbone=NAME, crop=64, epochs=epochs)
    # A checkpoint never imports code by itself, so each use of it names the backbone again.
    print("AP50:", yolomg.evaluate(run, code=NAME).ap50)
    print("Detections:", sum(len(found.xyxy) for found in yolomg.Detector.load(run, code=NAME).predict(video)))
    print("ONNX:", yolomg.export(run, code=NAME))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
