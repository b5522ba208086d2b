import random
from pathlib import Path

import pytest

from yolomg import InputError
from yolomg.video.live.backlog import Backlog
from yolomg.video.live.feeds import source_of


@pytest.mark.parametrize(
    ("given", "shown", "name"),
    [
        ("rtsp://me:s3cret@cam.example:554/main", "rtsp://cam.example:554", "cam.example-554"),
        ("RTSP://me:s3@cret@[::1]/user=me&password=s3cret", "rtsp://[::1]", "1"),
        ("rtsp://me:123/s3cret@cam.example/main", "rtsp://...", "stream"),
        ("https://cam.example?token=s3@cret", "https://...", "stream"),
        ("rtsp://me:s3cret", "rtsp://...", "stream"),
        (Path("rtmp://cam.example/live/s3cret"), "rtmp://cam.example", "cam.example"),
        ("udp://@:5600", "udp://:5600", "5600"),
        ("-", "standard input", "stdin"),
    ],
)
def test_only_a_urls_host_is_shown(given, shown, name):
    feed = source_of(given)
    assert (str(feed), feed.name) == (shown, name) and "cret" not in repr(feed)


def test_a_cameras_number_gives_the_platforms_device(monkeypatch):
    for platform, expected in (("linux", ("v4l2", "/dev/video2")), ("darwin", ("avfoundation", "2:none"))):
        with monkeypatch.context() as patch:
            patch.setattr("sys.platform", platform)
            assert (source_of("camera:2").driver, source_of("camera:2").address) == expected, platform


def test_a_colon_does_not_make_a_path_a_url():
    assert all(source_of(name) == Path(name) for name in ("flight.mp4", "12:30/a.mp4", "take:/a.mp4", "./-"))


def test_a_mistaken_source_is_explained_without_its_password():
    for given, cause in (
        ("camera:front", "camera:0"),
        ("ftp://me:s3cret@cam.example/", "rtsp"),
        ("srt://cam.example:9000?passphrase=s3cret", "pipe it in"),
    ):
        with pytest.raises(InputError, match=cause) as raised:
            source_of(given)
        assert "s3cret" not in str(raised.value), given


@pytest.mark.parametrize("seed", range(20))
def test_every_turn_has_its_true_neighbours_and_is_never_far_behind(seed):
    rng, step = random.Random(seed), 1 + seed % 3
    backlog, whole, turns, pace = Backlog((-step, 0, step), 4, lambda: False), {}, [], rng.choice([0.1, 0.5, 0.9])
    for number in range(200):
        if rng.random() < 0.03:
            backlog.disconnect()
        if rng.random() > 0.03:
            whole[number] = backlog.connection
        backlog.put(str(number) if number in whole else None, lambda: False)
        assert len(backlog.held) <= 2 * step + 4, f"{number=}"
        if rng.random() < pace and any(n in whole for n in range(backlog.next, backlog.settled)):
            turns.append(backlog.take())
            assert number - turns[-1].number < 2 * step + 4, f"{number=}"
    backlog.disconnect(for_good=True)
    turns += iter(backlog.take, None)
    numbers = [turn.number for turn in turns]
    assert numbers == sorted(set(numbers)) and numbers[-1] == max(whole)
    for number, connection, frames in turns:
        assert frames == {n: str(n) for n in (number - step, number, number + step) if whole.get(n) == connection}, (
            f"{number=}"
        )
