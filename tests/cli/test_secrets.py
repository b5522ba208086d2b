"""A URL's password is never printed or saved, wherever the URL is put and however it is mistyped."""

import os
from pathlib import Path

import click
import pytest
from factories import add_video, run, write_descriptor

import yolomg
from yolomg.cli import main

URL = "rtsp://me:s3cret@cam.invalid/main"
MISTYPED = [
    *(
        f"{start}me:s3cret@cam.invalid/main.mp4"
        for start in ("rtsp//", "rtsp:", "rtsp;//", "rtsp:\\\\", "://", "//", "")
    ),
    "rstp://me:s3cret@cam.invalid",
    "me:s3cret@cam.invalid",
    "me:a/s3cret@cam.invalid",
    "camera:me:s3cret@cam.invalid",
    "me;s3cret@192.0.2.1/main",
    "rstp//192.0.2.1/s3cret",
    "rtmp//cam.invalid/live/s3cret",
    "cam.invalid/live?token=s3cret",
    "cam.invalid:554/user=me_password=s3cret",
    f"'{URL}'",
    *(
        f"{host}/s3cret/main.mp4"
        for host in ("cam.invalid:554", "cam:554", "cam.invalid", "//cam.invalid", "localhost")
    ),
    *(f"{host}/s3cret" for host in ("192.0.2.1", "192.0.2.1:554", "[2001:db8::1]:554", "me@cam")),
    "s3cret@cam/main",
    "cam.invalid?s3cret",
    "cam.invalid\\s3cret",
]


def commands(command=main, words=()):
    yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*words, name))


def assert_refused(*arguments):
    before = os.listdir()
    assert "s3cret" not in run(*arguments, ok=False), arguments
    assert os.listdir() == before, arguments


@pytest.mark.parametrize("url", MISTYPED)
def test_a_mistyped_url_is_not_taken_for_a_file(url, dataset):
    for arguments in (["motionmaps"], ["check"], ["predict"], ["predict", dataset.parent / "c.mp4"]):
        assert_refused(*arguments, url)
    for arguments in (["review"], ["eval"], ["cache", "info"]):
        assert_refused(*arguments, url)


def test_what_follows_a_name_that_is_no_folder_is_not_repeated(dataset):
    assert_refused("predict", "camera/s3cret/main")
    assert_refused("predict", dataset.parent / "c.mp4", "--out", "cam.invalid:554/s3cret")


def test_no_argument_or_option_of_any_command_repeats_a_url():
    for words, command in commands():
        assert_refused(*words, f"--unknown{URL}")
        if words != ("predict",):
            assert_refused(*words, URL)
            assert_refused(*words, "first", "second", URL)
        needed = ["x" for argument in command.params if isinstance(argument, click.Argument)]
        for option in (option.opts[-1] for option in command.params if isinstance(option, click.Option)):
            if option not in ("--help", "--version"):
                assert_refused(*words, *needed, f"{option}={URL}")
                assert_refused(*words, *needed, option, f"init={URL}")


def test_results_are_not_saved_in_a_folder_named_after_a_url(dataset):
    assert_refused("predict", dataset.parent / "c.mp4", "--out", URL)


def test_a_url_in_a_descriptor_is_not_repeated():
    assert_refused("motionmaps", write_descriptor(Path(), videos=URL))


def test_the_python_calls_repeat_no_url():
    detector = yolomg.Detector.load()
    for call in (
        yolomg.build,
        yolomg.open_cache,
        yolomg.Detector.load,
        lambda url: list(detector.predict(url.replace(":", "", 1))),
    ):
        with pytest.raises(yolomg.InputError) as raised:
            call(URL)
        assert "s3cret" not in str(raised.value), call


def test_a_path_that_looks_like_a_url_is_still_a_path():
    add_video(Path(), "12:30@field", 3)
    assert "start it with ./" in run("predict", "12:30@field.mp4", "--out", "12:30@desk", ok=False)
    run("predict", "12:30@field.mp4", "--out=./12:30@desk")
    assert Path("12:30@desk/detections.csv").exists()
    run("predict", "12:30@field.mp4", "--out", "192.0.2.1/run-12:30/v1.2")
    add_video(Path("data/12:30@roof"), "a", 3)
    assert list(yolomg.build(write_descriptor(Path("data"), videos="12:30@roof/*.mp4", labels=None), jobs=1)) == ["a"]
