"""`yolomg export`: the network as ONNX, with what a caller needs to feed it in its metadata."""

import json
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from yolomg.core.detections import NMS_IOU
from yolomg.core.errors import require_extra
from yolomg.core.files import write_atomically
from yolomg.inference.frames import for_inference
from yolomg.model.checkpoint import Checkpoint, network_of
from yolomg.model.head import decode_box
from yolomg.model.network import SIDE_MULTIPLE, Network


class WithBoxes(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = for_inference(network)

    def forward(self, frames: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
        """(N, candidates, 4) boxes and (N, candidates, classes) confidences."""
        head, boxes, scores = self.network.head, [], []
        for raw, anchors, stride in zip(self.network(frames, maps), head.anchors, head.strides, strict=True):
            row, column = torch.meshgrid(torch.arange(raw.shape[1]), torch.arange(raw.shape[2]), indexing="ij")
            cells = torch.stack([column, row], 2).unsqueeze(2).float()
            boxes.append(decode_box(raw[..., :4], cells, anchors, stride).flatten(1, 3))
            scores.append(head.scores(raw).flatten(1, 3))
        return torch.cat(boxes, 1), torch.cat(scores, 1)


def export_onnx(checkpoint: Checkpoint, path: Path) -> None:
    require_extra("onnx", "onnx", "onnxscript")
    import onnx

    batch, rows, columns = (torch.export.Dim(name, min=1) for name in ("batch", "rows", "columns"))
    free = {0: batch, 1: SIDE_MULTIPLE * rows, 2: SIDE_MULTIPLE * columns}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            WithBoxes(network_of(checkpoint)).eval(),
            (torch.zeros(2, 96, 128, 3, dtype=torch.uint8), torch.zeros(2, 96, 128, dtype=torch.uint8)),
            input_names=["frames", "maps"],
            output_names=["boxes", "scores"],
            dynamic_shapes=(free, free),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine.
    metadata = {key: checkpoint[key] for key in ("motion", "classes", "confidence")}
    metadata |= {"size": checkpoint["config"]["size"], "side_multiple": SIDE_MULTIPLE, "nms_iou": NMS_IOU}
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, [model.SerializeToString()])
