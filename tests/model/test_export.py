import shutil
from pathlib import Path

import onnx
import pytest
from factories import ROOT, agrees_with_pytorch, run

from yolomg.core.locations import PRETRAINED_ONNX


@pytest.mark.slow
def test_onnx_agrees_with_pytorch_at_any_batch_and_size():
    run("export", shutil.copy(ROOT / "tests/fixtures/v1.pt", "paper.pt"))
    agrees_with_pytorch(Path("paper.onnx"))
    for file in ("paper.onnx", PRETRAINED_ONNX):  # TensorRT can do nothing else with the bytes of a uint8 input.
        readers = {node.op_type for node in onnx.load(file).graph.node if {"frames", "maps"} & {*node.input}}
        assert readers - {"Shape"} == {"Cast"}, file
