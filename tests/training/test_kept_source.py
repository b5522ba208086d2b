import sys

from factories import build

import yolomg
from yolomg.motion.own_cues import RUNNING, own_cue

CUE = "import cv2\n\ndef cue(frame, neighbours):\n    return cv2.absdiff(frame, neighbours[0])\n"


def test_a_resume_keeps_the_earlier_source_of_a_cue_beside_the_new(dataset, stopped, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (file := tmp_path / "kept.py").write_text(CUE)
    build(dataset, "cache", "--set", "cue=kept:cue", "--stride", 4)
    run = stopped("cache", 1, epochs=0.5, code="kept:cue")
    file.write_text(edited := CUE.replace("[0]", "[1]"))
    yolomg.train(out=run, resume=True, code="kept:cue")
    sys.modules.pop("kept"), own_cue.cache_clear(), RUNNING.clear()
    assert {path.read_text() for path in run.path.glob("code/*/kept.py")} == {CUE, edited}
