import json

import numpy as np
import onnxruntime
import pytest
import torch
from factories import panning, run

from yolomg.model.checkpoint import load_checkpoint


def test_onnx_agrees_with_pytorch_at_any_batch_and_size(own_run):
    run("export", own_run)
    path = own_run / "weights/best.onnx"
    session, network = onnxruntime.InferenceSession(path), load_checkpoint(path.with_suffix(".pt")).network().eval()
    assert json.loads(session.get_modelmeta().custom_metadata_map["motion"])["settings"]["step"] == 2
    assert b"site-packages" not in path.read_bytes()
    for count, width, height in ((1, 160, 96), (3, 32, 224)):
        frames = np.stack(panning(count, width, height))
        maps = frames[..., 0] // 8
        boxes, scores = session.run(["boxes", "scores"], {"frames": frames, "maps": maps})
        with torch.no_grad():
            expected = network.head.decode(network(torch.from_numpy(frames), torch.from_numpy(maps)))
        assert boxes == pytest.approx(expected[0], abs=0.01) and scores == pytest.approx(expected[1], abs=1e-4)
