import json

import numpy as np
import onnxruntime
import pytest
import torch
from factories import panning, run

from yolomg.model.checkpoint import load_checkpoint, network_of
from yolomg.model.head import decode_box


def test_onnx_agrees_with_pytorch_at_any_batch_and_size(own_run):
    run("export", own_run)
    path = own_run / "weights/best.onnx"
    session, network = onnxruntime.InferenceSession(path), network_of(load_checkpoint(path.with_suffix(".pt"))).eval()
    assert json.loads(session.get_modelmeta().custom_metadata_map["motion"])["settings"]["step"] == 2
    assert b"site-packages" not in path.read_bytes()
    for count, width, height in ((1, 160, 96), (3, 32, 224)):
        frames = np.stack(panning(count, width, height))
        maps = frames[..., 0] // 8
        boxes, scores = session.run(["boxes", "scores"], {"frames": frames, "maps": maps})
        with torch.no_grad():
            levels = network(torch.from_numpy(frames), torch.from_numpy(maps))
        assert scores == pytest.approx(
            torch.cat([raw[..., 4:5].flatten(1, 3) for raw in levels], 1).sigmoid(), abs=1e-4
        )
        last = decode_box(levels[-1][:, 2, 1, 3, :4], torch.tensor([1, 2]), network.head.anchors[-1, 3], 16)
        assert boxes[:, -(height // 16) * (width // 16) * 4 + (2 * (width // 16) + 1) * 4 + 3] == pytest.approx(
            last, abs=0.01
        )
