import pytest

from yolomg.core import devices


@pytest.mark.parametrize(
    ("variables", "files", "given"),
    [
        ({}, [], False),
        ({}, ["nvidiactl", "nvidia-uvm"], False),
        ({}, ["nvidiactl", "nvidia3"], True),
        ({"CUDA_VISIBLE_DEVICES": "0,1"}, [], True),
        ({"CUDA_VISIBLE_DEVICES": "GPU-8932f937"}, [], True),
        ({"CUDA_VISIBLE_DEVICES": "", "SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0"}, ["nvidia0"], False),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, ["nvidia0"], False),
        ({"CUDA_VISIBLE_DEVICES": "NoDevFiles"}, ["nvidia0"], False),
        ({"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0"}, [], True),
        ({"SLURM_JOB_ID": "7"}, ["nvidia0"], False),
    ],
)
def test_gpus_count_as_given_by_the_jobs_variables_and_otherwise_by_the_device_files(
    monkeypatch, tmp_path, variables, files, given
):
    monkeypatch.setattr("os.environ", variables)
    monkeypatch.setattr(devices, "GPU_FILES", devices.GPU_FILES.replace("/dev", str(tmp_path)))
    for name in files:
        (tmp_path / name).touch()
    assert devices.gpus_given() is given


@pytest.mark.parametrize(
    ("name", "visible", "chosen"),
    [
        ("Auto", "0,1", "cuda:1"),
        ("auto", "", "mps"),
        ("CUDA", "", "cuda:1"),
        ("cuda:0", "0,1", "cuda:0"),
        ("cpu", "0", "cpu"),
    ],
)
def test_which_device_a_setting_stands_for_in_the_second_process_of_a_job(monkeypatch, name, visible, chosen):
    monkeypatch.setattr("os.environ", {"CUDA_VISIBLE_DEVICES": visible, "LOCAL_RANK": "1"})
    assert devices.chosen_device(name, without_gpus="mps") == chosen
