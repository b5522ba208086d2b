import shutil
from pathlib import Path

from factories import ROOT, agrees_with_pytorch, run


def test_onnx_agrees_with_pytorch_at_any_batch_and_size():
    run("export", shutil.copy(ROOT / "tests/fixtures/v1.pt", "paper.pt"))
    agrees_with_pytorch(Path("paper.onnx"))
