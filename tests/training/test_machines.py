"""What depends on the machine, with GPUs and Docker's shared memory stood in for."""

import itertools
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from factories import ROOT, train
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import yolomg
from yolomg.core import distributed
from yolomg.core.errors import Stopped
from yolomg.model.blocks import enlarged
from yolomg.model.device import full_precision, pick_device
from yolomg.model.network import build_network
from yolomg.training import batches, defaults, launch, schedule
from yolomg.training.config import TrainConfig, load_train_config
from yolomg.training.data import open_training_data
from yolomg.training.defaults import batch_on
from yolomg.training.loop import Loop
from yolomg.training.prepare import fresh_network, make_sampler
from yolomg.training.sweeps import plan
from yolomg.training.sweeps.definition import read_sweep
from yolomg.training.trainer import Trainer

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("The NVIDIA driver on your system is too old (found version 12040)."),
        RuntimeError("CUDA error: no kernel image is available for execution on the device"),
        AssertionError("Torch not compiled with CUDA enabled"),
    ],
)
def test_a_job_that_cannot_use_its_gpus_stops_with_torchs_error(zarr_cache, monkeypatch, error):
    def ones(*shape, device):
        if device.type == "cuda":
            raise error
        return torch.zeros(*shape)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch, "__version__", "2.99.0+cu140")
    output = train(zarr_cache, ok=False)
    (advice,) = (line for line in (ROOT / "docs/training.md").read_text().splitlines() if "/whl/cu126" in line)
    assert all(part in output for part in (str(error), advice, "--set device=cpu"))
    assert not Path("runs").exists() and pick_device("cpu") == CPU


@pytest.fixture
def card(monkeypatch):
    properties = SimpleNamespace(total_memory=16e9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
    return properties


def test_the_default_batch_is_64_only_for_crops_on_a_card_with_room(card):
    def batch(recipe, device=CUDA, **settings):
        return batch_on(load_train_config(recipe, settings), device)

    assert batch("crops") == batch("crops", network="lite", crop=128) == 64
    assert batch("crops", CPU) == batch("crops", batch=16) == batch("crops", size=640) == batch("crops", crop=512) == 16
    assert (batch("paper-640"), batch("lite")) == (8, 32)
    card.total_memory = 8e9
    assert batch("crops") == 16


@pytest.mark.usefixtures("card")
def test_a_run_keeps_its_batch_when_it_resumes_on_another_device(zarr_cache, after_step, monkeypatch):
    settings = {"recipe": "crops", "network": "lite", "crop": 32, "epochs": 1, "stride": 2, "out": "run"}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(defaults, "batch_on", lambda config, *_: batch_on(config, CUDA))
        patch.setattr(Trainer, "step", lambda *_: exit())
        yolomg.train(zarr_cache, **settings)
    with pytest.raises(yolomg.InputError, match="began with batch=64"):
        yolomg.train(resume=True, batch=16, **settings)
    assert [row["epoch"] for row in yolomg.train(resume=True, **settings).history] == pytest.approx([64 / 35], 1e-3)


@pytest.mark.usefixtures("card")
def test_a_sweep_tells_runs_apart_by_their_default_batch_and_spares_lite_a_setting_it_lacks(zarr_cache, monkeypatch):
    Path("mine.yaml").write_text(
        "{train: {crop: 64, small_head: false}, seeds: [0], variants: [{name: a}, {name: b, train: {network: lite}}]}"
    )

    def jobs(device):
        monkeypatch.setattr(plan, "pick_device", lambda _: device)
        return plan.plan_jobs(*read_sweep("mine.yaml", {}), [yolomg.open_cache(zarr_cache)], {}, Path("out"))

    assert jobs(CPU)[0].run.path == jobs(CPU)[0].run.path != jobs(CUDA)[0].run.path
    assert [job.training.config.small_head for job in jobs(CPU)] == [False, True]


def test_set_up_costs_a_time_budget_none_of_its_warm_up_nor_a_resumed_run_any_progress(
    zarr_cache, after_step, monkeypatch
):
    """On this clock, a process's first step takes 20 seconds and each other takes 4."""

    def stepping(self, some, progress):
        clock.now += 4 if hasattr(self, "is_compiled") else 20
        self.is_compiled = True
        seen.append(progress)
        return step(self, some, progress)

    clock, seen, step = SimpleNamespace(now=0), [], Trainer.step
    for module in (schedule, launch):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(Trainer, "step", stepping)
    after_step(4, lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(yolomg.InputError, match="Stopped and saved"):
        yolomg.train(zarr_cache, recipe="lite", minutes=1, batch=4, crop=32, stride=6, out="broken")
    assert yolomg.train(out="broken", resume=True).finished
    assert seen == pytest.approx([0, 0, 0.1, 0.2, 0.3, 0.3, 0.65]) and clock.now == 60


def test_predicting_on_cuda_switches_tf32_off_only_meanwhile_also_after_an_error():
    cudnn = torch.backends.cudnn
    with pytest.raises(torch.OutOfMemoryError), full_precision(CUDA):
        assert cudnn.conv.fp32_precision == "ieee"
        raise torch.OutOfMemoryError
    assert cudnn.conv.fp32_precision == "tf32" and cudnn.allow_tf32


def test_upsampling_stays_in_16_bits_under_cudas_autocast(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    meta = torch.empty(1, 8, 4, 4, dtype=torch.bfloat16, device="meta")
    with FakeTensorMode() as fake, torch.autocast("cuda", torch.bfloat16):
        x = fake.fake_tensor_converter.from_meta_and_device(fake, meta, CUDA)
        assert torch.nn.functional.interpolate(x, scale_factor=2).dtype == torch.float32
        assert enlarged(x, 2).dtype == torch.bfloat16


@pytest.mark.parametrize("name", ["paper", "lite"])
def test_on_apples_gpus_no_batch_norm_or_pooling_gets_channels_last(name, monkeypatch):
    class Layouts(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if "batch_norm" in operator.__name__ or "pool" in operator.__name__:
                contiguous.append(args[0].is_contiguous())
            return operator(*args, **kwargs or {})

    network, contiguous = build_network(yolomg.Architecture(network=name)).place(CPU).eval(), []
    frames = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    before = network(frames, frames[..., 0])
    monkeypatch.setattr(network, "to", lambda _: network)
    with Layouts():
        after = network.place(torch.device("mps"))(frames, frames[..., 0])
    assert len(contiguous) > 15 and all(contiguous)
    torch.testing.assert_close(before, after)


def with_free_shared_memory(monkeypatch, free):
    monkeypatch.setattr(batches, "SHARED_MEMORY", ".")
    monkeypatch.setattr(batches.shutil, "disk_usage", lambda _: SimpleNamespace(free=free))


@pytest.mark.parametrize(("free", "processes", "ahead"), [(64e6, 1, 0), (1e9, 1, 1), (2e9, 1, 2), (2e9, 4, 0)])
def test_prefetching_fits_the_shared_memory(monkeypatch, free, processes, ahead):
    with_free_shared_memory(monkeypatch, free)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    assert batches.batches_ahead(24_000_000, workers=15, accumulate=1) == ahead


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("free", [0, 1e9])
def test_without_shared_memory_the_same_batches_come_through_a_pipe(zarr_cache, monkeypatch, free):
    with_free_shared_memory(monkeypatch, free)
    config = TrainConfig(network="lite", crop=64, batch=8)
    data = open_training_data([zarr_cache], config)
    source = batches.Batches(make_sampler(config, data), fresh_network(config, data).head)
    with closing(batches.load(source, 3, 1, CPU)) as stream:
        loaded = list(itertools.islice(stream, 3))
    torch.testing.assert_close(loaded, [source.batch(number) for number in (3, 4, 5)], rtol=0, atol=0)
    assert loaded[-1].frames.is_shared() == bool(free)


def test_targets_of_any_type_and_shape_come_back_from_packing():
    targets = {
        "odd": torch.tensor([True, False, True]),
        "scalar": torch.tensor(2.5, dtype=torch.float64),
        "empty": torch.zeros(0, 4),
        "strided": torch.arange(12).view(3, 4).T[::2],
        "no_ids": torch.from_numpy(np.zeros(0, np.int64)),
        "one_of_a_column": torch.ones(1, 4)[:, 1],
        "half": torch.rand(5).bfloat16(),
    }
    frames = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8)
    batch = batches.Batch(frames, frames[..., 0], targets)
    torch.testing.assert_close(batches.Packed.of(batch).unpacked(), batch, rtol=0, atol=0)


def test_messages_of_any_length_need_no_process_group_and_a_failure_reaches_the_others(monkeypatch):
    def talk(rank):
        world = distributed.World(rank, 3, store)
        said = world.all_gather(np.arange(40 * rank).reshape(-1, 2)), world.all_max(rank, -rank)
        if rank == 1:
            world.announce_failure()
        else:
            with pytest.raises(yolomg.InputError, match="Process 1 of this job has failed"):
                world.all_max(0)
        return said

    monkeypatch.setattr(distributed, "PART_BYTES", 64)
    store = torch.distributed.HashStore()
    with ThreadPoolExecutor(3) as pool:
        for rows, most in pool.map(talk, range(3)):
            assert rows.ravel().tolist() == [*range(40), *range(80)] and most == [2, 0], "a process got another answer"
    assert store.num_keys() <= 4 and not torch.distributed.is_initialized()


@pytest.mark.parametrize(("error", "waits"), [(None, True), (Stopped, True), (torch.OutOfMemoryError, False)])
def test_a_process_that_fails_alone_does_not_wait_for_the_others_in_nccls_shutdown(monkeypatch, error, waits):
    calls = []
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda backend, **_: calls.append(backend))
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: calls.append("shutdown"))
    with suppress(Stopped, torch.OutOfMemoryError), distributed.World(1, 2).process_group("cuda"):
        if error:
            raise error("The run has ended.")
    assert calls == (["nccl", "shutdown"] if waits else ["nccl"])


def test_processes_whose_clocks_differ_expect_the_same_steps_and_so_validate_alike():
    def expected_steps(rank):
        trainer = SimpleNamespace(config=config, world=distributed.World(rank, 2, store), device=CPU, steps=1)
        clock = schedule.Schedule(config, 0, time.monotonic() - 5 * rank)
        loop = Loop(trainer, SimpleNamespace(sampler=sampler), clock, [])
        loop.after_step(Event())
        return loop.schedule.expected_steps(0.1)

    config, store, sampler = TrainConfig(minutes=1), torch.distributed.HashStore(), MagicMock(side=32)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(expected_steps, range(2))
    assert first == second
