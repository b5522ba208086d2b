import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from factories import run, same_weights

WATCHED = """
import os, sys
from pathlib import Path
import torch
from yolomg.cli import main
from yolomg.inference import torch_runtime
from yolomg.training import mining
from yolomg.training.trainer import Trainer
from yolomg.samples.sampler import Sampler

rank, step, draw = os.environ["RANK"], Trainer.step, Sampler.__getitem__

def stepping(self, *arguments):
    losses = step(self, *arguments)
    torch.save(dict(self.network.named_parameters()), f"parameters{rank}.pt")
    if rank == "1" and self.steps == stop_at:
        os.kill(os.getpid(), 15)
    return losses

def drawing(self, position):
    with open(f"seen{rank}", "a") as file:
        print(self.frame(self.index_at(position))[1], file=file)
    return draw(self, position)

Trainer.step, Sampler.__getitem__ = stepping, drawing
mining.LEAST_CONFIDENCE, floor, torch_runtime.MIN_CONFIDENCE, stop_at = 0, torch_runtime.MIN_CONFIDENCE, 0, 3
try:
    main(sys.argv[1].split())
except SystemExit:
    stop_at = Path(f"seen{rank}").unlink()
assert not torch.distributed.is_initialized()
torch.distributed.init_process_group("gloo")  # A caller's own group serves every other command.
for command in sys.argv[2:]:
    torch_runtime.MIN_CONFIDENCE = floor if command.startswith("eval") else 0
    main(command.split(), standalone_mode=False)
"""

STOPPED_IN_THE_REFIT = """
import os, sys
from contextlib import suppress
import torch, yolomg
from yolomg.training.blending import BoxRefit

rank, step, stop_at = os.environ["RANK"], BoxRefit.step, 1

def stepping(self, *arguments):
    losses = step(self, *arguments)
    torch.save(self.trainer.average.network.state_dict(), f"refitted{rank}.pt")
    if rank == "1" and self.steps == stop_at:
        os.kill(os.getpid(), 15)
    return losses

BoxRefit.step = stepping
torch.distributed.init_process_group("gloo")
settings = dict(init="pretrained", plant=0, frozen_norms=False, epochs=3, batch=8, crop=32, device="cpu", workers=0)
with suppress(yolomg.InputError):
    yolomg.train(sys.argv[1], out="broken", **settings)
print(f"Finished: {yolomg.Run('broken').finished}")  # In one write, or the ranks' words may interleave.
stop_at = None
yolomg.train(out="broken", resume=True)
yolomg.train(sys.argv[1], out="whole", **settings)
"""


def torchrun(*commands, script=WATCHED):
    Path("watched.py").write_text(script)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--nnodes=1"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run([*launch, *loopback, "watched.py", *commands], capture_output=True, text=True, timeout=200)
    return done.stdout + done.stderr


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


@pytest.mark.usefixtures("awkward")
@pytest.mark.slow
def test_two_processes_share_the_samples_score_as_one_does_and_resume_exactly(zarr_cache, own_run):
    training = f"train --cache {zarr_cache} --recipe lite --set epochs=1 --set batch=10 --set crop=32 --set device=cpu"
    training += " --set workers=0"  # Workers would draw ahead.
    awkward = f"{training} --set network=awkward:Awkward --set hard_negatives=0.5"
    scoring = f"eval {own_run} --split train --stride 10 --device cpu"
    output = torchrun(
        f"{awkward} --out broken",
        training,
        f"{awkward} --out whole",
        f"{scoring} --json two.json",
        f"{awkward} --resume --out broken",
    )
    assert "Stopped and saved" in output, output
    assert output.count("Trained in") == 3 and [path.name for path in Path("runs").iterdir()] == ["toy-1"], output
    first, second = (Path(f"seen{rank}").read_text().split() for rank in "01")
    assert sorted(map(int, first[5:40] + second[:35])) == list(range(70))  # The leader also draws a batch to plot.
    first, second = (torch.load(f"parameters{rank}.pt") for rank in "01")
    assert all(first[name].equal(second[name]) for name in first)
    assert same_weights("whole", "broken")

    assert "hard negatives: 5 more" in output

    run(*scoring.split(), "--json", "one.json")
    one, two = (json.loads(Path(name).read_text()) for name in ("one.json", "two.json"))
    assert one == two and one["frames"] == 7 and one["ap50"] > 0.5


@pytest.mark.slow
def test_two_processes_refit_one_head_and_resume_that_exactly(zarr_cache):
    output = torchrun(zarr_cache, script=STOPPED_IN_THE_REFIT)
    assert output.count("Finished: False") == output.count("Trained in") == 2, output
    torch.testing.assert_close(torch.load("refitted0.pt"), torch.load("refitted1.pt"), rtol=0, atol=0)
    assert same_weights("whole", "broken")
