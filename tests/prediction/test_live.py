import csv
import io
import json
import os
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from factories import EVERY_BOX, panning, run, texture
from playback import X264, encode, ffmpeg

import yolomg
from yolomg.formats.coco import read_coco
from yolomg.inference.video_detector import VideoDetector
from yolomg.motion.pairs import Scaling, Stopwatch
from yolomg.prediction import one_video as predict_run
from yolomg.prediction.sources import pairs_of
from yolomg.video.live.feeds import Feed, source_of
from yolomg.video.live.receiver import Receiver
from yolomg.video.source import probe

OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture(scope="module")
def detector():
    return yolomg.Detector.load("pretrained")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("yolomg.video.live.connection.MOST_LAG_SECONDS", 60)  # However slow this machine is.
    monkeypatch.setattr("yolomg.video.live.receiver.RECONNECT_SECONDS", 0.2)
    monkeypatch.setattr("yolomg.video.live.receiver.PAUSE_SECONDS", 0.02)


def encoded(frames, container="mpegts", codec="libx264", pixels="yuv420p", **options):
    with av.open(file := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, 30, {"preset": "ultrafast"} | options, pix_fmt=pixels)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24" if frame.ndim == 3 else pixels)))
        output.mux(stream.encode())
    return file.getvalue()


def decoded(content):
    with av.open(io.BytesIO(content)) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode()]


def rows(results):
    return [(found.frame, found.xyxy.tolist(), found.track_id.tolist()) for found in results]


def piped(content, name="feed"):
    def write():
        with suppress(BrokenPipeError):
            Path(name).write_bytes(content)

    os.mkfifo(name)
    threading.Thread(target=write, daemon=True).start()
    return name


@contextmanager
def serving(*answers, http=False, then_silent=False):
    """One answer for each connection, after which it refuses any more. Gives the host and port."""
    listener, ended = socket.create_server(("127.0.0.1", 0)), threading.Event()

    def serve():
        with listener, suppress(OSError):
            for answer in answers:
                with listener.accept()[0] as peer:
                    if http:
                        peer.recv(4096)
                    peer.sendall(answer)
                    ended.wait(None if then_silent else 0)

    host = f"127.0.0.1:{listener.getsockname()[1]}"
    threading.Thread(target=serve, daemon=True).start()
    try:
        yield host
    finally:
        ended.set()


@pytest.mark.parametrize(
    "encoding", [("mpegts",), ("yuv4mpegpipe", "rawvideo"), ("matroska", "ffv1", "gray16le")], ids=lambda e: e[0]
)
def test_a_pipe_gives_every_frame_as_the_arrays_would(detector, encoding):
    frames = panning(16)
    if is_thermal := "gray16le" in encoding:
        frames = [7000 + 2 * frame[..., 1].astype(np.uint16) for frame in frames]
    content = encoded(frames, *encoding)
    results = detector.predict(piped(content), confidence=0, fps=30)
    assert rows(results) == rows(detector.predict(frames if is_thermal else decoded(content), link=True, confidence=0))
    assert results.skipped == 0


def test_a_pipe_may_hold_metadata_that_is_not_utf_8(detector):
    content = encoded(panning(4), "matroska")
    assert b"Lavf" in content
    assert len(list(detector.predict(piped(content.replace(b"Lavf", b"L\xe9vf"))))) == 4


def with_sound(name, options, rate=30, seconds=1):
    ffmpeg(*f"-f lavfi -i testsrc2=160x96:{rate} -f lavfi -i sine -t {seconds} {options} -c:a aac {name}".split())
    return Path(name).read_bytes()


@pytest.mark.parametrize(("suffix", "header_bytes"), [("ts", 0), ("flv", 13)])
def test_sound_that_starts_late_costs_no_frame(detector, suffix, header_bytes):
    silent = encode(f"silent.{suffix}", X264, 60).read_bytes()
    content = silent + with_sound(f"sound.{suffix}", f"{X264} -output_ts_offset 2")[header_bytes:]
    assert [found.frame for found in detector.predict(piped(content))] == list(range(90))


def test_a_short_probe_does_not_take_the_clock_for_the_frame_rate():
    content = with_sound("slow.ts", f"{X264} -tune zerolatency -bf 0", rate=2, seconds=4)
    run("predict", piped(content), "--out", "o", "--save", "video")
    saved = probe(Path("o/videos/feed.mp4"))
    assert saved.frames == 8 and saved.fps in (2, 30)


def test_a_pipe_in_a_matrix_that_cannot_be_converted_says_so():
    content = encode("a.ts", f"{X264} -colorspace ictcp", 3).read_bytes()
    assert "feed: its colours are in matrix 14" in run("predict", piped(content), ok=False)


def test_a_pipe_that_cannot_be_played_says_why_and_creates_nothing():
    frames = panning(8)
    assert "not a video" in run("predict", piped(b"some notes\n" * 500, "a"), ok=False)
    plain_mp4 = encoded(frames * 8, "mp4", "mjpeg", "yuvj420p")
    assert "index is at its end" in run("predict", piped(plain_mp4, "b"), ok=False)
    assert not Path("runs").exists()


def test_a_pipe_that_is_cut_off_leaves_partial_results():
    frames = panning(8)
    assert "cut off" in run("predict", piped(encoded(frames, "matroska")[:-300], "c"), ok=False)
    assert sorted(os.listdir("runs/predict-1")) == ["PARTIAL.txt", "detections.csv", "summary.json", "tracks.csv"]


def test_standard_input_must_be_the_only_video():
    assert "the only video" in run("predict", "-", "flight.mp4", ok=False)


def test_skipped_frames_still_serve_as_neighbours(detector):
    content = encoded(panning(40), "h264")
    with serving(content) as host:
        receiver = Receiver(source_of(f"tcp://{host}"), detector.recipe.step)
        pairs = []
        for pair in pairs_of(receiver, detector.recipe, Scaling(), Stopwatch()):
            pairs.append(pair)
            while receiver.backlog.received < 40:  # As slow as a detector can be.
                time.sleep(0.01)
    frames = decoded(content)
    maps = list(yolomg.MotionStream(detector.recipe).maps(frames))
    assert len(pairs) < 16 and pairs[-1].number == 39
    assert all((p.motion == maps[p.number].map).all() and (p.source == frames[p.number]).all() for p in pairs)


def test_frames_that_there_is_no_time_to_decode_keep_their_numbers(detector, monkeypatch):
    content, lateness = encoded(panning(24), g="6", bf="2", sc_threshold="0"), iter([False, True, False])
    monkeypatch.setattr("yolomg.video.live.connection.Connection.is_behind", lambda *_: next(lateness))
    monkeypatch.setattr("yolomg.video.live.receiver.SLACK", 24)
    with serving(content) as host:
        receiver = Receiver(source_of(f"tcp://{host}"), detector.recipe.step)
        pictures = {turn.number: turn.frames[turn.number].picture.rgb() for turn in receiver.turns()}
    assert list(pictures) == [*range(12), *range(18, 24)]
    assert np.array_equal(list(pictures.values()), np.array(decoded(content))[list(pictures)])


def test_a_camera_is_read_into_frames_of_our_own_and_one_that_hangs_is_given_up(detector, monkeypatch):
    """A pipe of raw frames stands in for the driver."""
    monkeypatch.setattr("yolomg.video.live.receiver.HUNG_SECONDS", 1)
    content, pictures = encoded(panning(10), "yuv4mpegpipe", "rawvideo"), []
    os.mkfifo("device")
    with open("device", "r+b", buffering=0) as device:
        threading.Thread(target=device.write, args=[content], daemon=True).start()
        receiver = Receiver(Feed("camera", "device", "camera:0", "camera-0", "yuv4mpegpipe"), detector.recipe.step)
        with pytest.raises(yolomg.InputError, match="camera:0: gave no frame for 1 s"):
            pictures.extend(turn.frames[turn.number].picture.rgb() for turn in receiver.turns())
    assert np.array_equal(pictures, decoded(content)[:8])


@pytest.mark.parametrize(("code", "name"), [(b"MJPG", "mjpeg"), (b"YUYV", "yuyv422"), (b"pRAA", None)])
def test_a_linux_camera_is_opened_in_the_format_that_it_is_set_to(detector, monkeypatch, code, name):
    def driver(descriptor, request, argument):
        """The numbers are those of linux/videodev2.h on a 64-bit machine."""
        assert request == 0xC0D05604 and argument == struct.pack("I204x", 1)
        return struct.pack("I4xII4s188x", 1, 1920, 1080, code)

    def unplugged(*_, options, **__):
        asked.append(options)
        raise av.EOFError(0, "unplugged")

    asked = []
    Path("device").touch()
    monkeypatch.setattr("fcntl.ioctl", driver)
    monkeypatch.setattr("av.formats_available", {"video4linux2,v4l2"})
    monkeypatch.setattr("av.open", unplugged)
    with pytest.raises(yolomg.InputError, match="unplugged"):
        Receiver(Feed("camera", "device", "camera:0", "camera-0", "v4l2"), detector.recipe.step).connect()
    assert [options.get("input_format") for options in asked] == [name]


def test_a_camera_that_is_not_there_or_is_no_camera_says_so(detector):
    Path("notes").touch()
    for device, cause in (("absent", "No such file"), ("notes", "Inappropriate ioctl")):
        with pytest.raises(yolomg.InputError, match=f"camera:0: (cannot be opened: {cause}|this build)"):
            Receiver(Feed("camera", device, "camera:0", "camera-0", "v4l2"), detector.recipe.step).connect()


@pytest.mark.parametrize("muxer", ["rtp_mpegts", "rtp"])
def test_rtp_is_read_if_it_carries_mpeg_ts_and_otherwise_says_what_to_do(detector, muxer):
    video = encode("a.mp4", f"{X264} -g 5", 30)
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        url = f"rtp://127.0.0.1:{free.getsockname()[1]}"
    send = f"ffmpeg -v quiet -nostdin -re -stream_loop -1 -i {video} -c copy -f {muxer} {url}"
    with subprocess.Popen(send.split(), stdout=subprocess.DEVNULL) as sender:
        try:
            if muxer == "rtp":
                assert "needs an SDP file" in run("predict", url, ok=False)
            else:
                with detector.predict(url) as results:
                    assert next(results).frame == 0
        finally:
            sender.kill()


def test_no_map_or_track_spans_a_reconnection(trained):
    detector = yolomg.Detector.load(trained)
    parts = [encoded(frames) for frames in (panning(12)[:6], panning(12)[6:])]
    with serving(*parts) as host:
        receiver = Receiver(source_of(f"tcp://{host}"), detector.recipe.step)
        pairs = list(pairs_of(receiver, detector.recipe, Scaling(), Stopwatch()))
    found = list(VideoDetector(detector.config(confidence=0)).results(pairs))
    apart = [motion.map for part in parts for motion in yolomg.MotionStream(detector.recipe).maps(decoded(part))]
    assert [pair.number for pair in pairs] == list(range(12)) and receiver.reconnections == 1
    assert np.array_equal([pair.motion for pair in pairs], apart) and pairs[6].follows_a_break
    before, after = ({track for f in part for track in f.track_id if track > 0} for part in (found[:6], found[6:]))
    assert before and after and before.isdisjoint(after)


@pytest.mark.parametrize("states_length", [True, False])
def test_a_file_over_http_is_read_once_and_whole(detector, states_length):
    content = encoded(panning(40), "flv")
    answer = OK + b"Content-Length: %d\r\n" % len(content) * states_length + b"\r\n" + content
    with serving(*[answer] * 4, http=True) as host, pytest.MonkeyPatch.context() as patch:
        patch.setattr("yolomg.video.live.inbox.LEAST_WAIT_SECONDS", 60)  # However slow this machine is.
        results = detector.predict(f"http://{host}/flight.flv")
        assert [found.frame for found in results] == list(range(40))
    assert (results.skipped, results.reconnections) == (0, 0)


def test_a_cut_off_file_over_http_raises_after_its_frames(detector):
    content, numbers = encoded(panning(12), "matroska", g="1"), []
    content = content[: len(content) // 2]
    answer = OK + b"Content-Length: %d\r\n\r\n" % len(content) + content
    with serving(answer, http=True) as host, pytest.raises(yolomg.InputError, match="cut off at frame 5"):
        numbers.extend(found.frame for found in detector.predict(f"http://{host}/flight.mkv"))
    assert numbers == list(range(5))


def test_ctrl_c_ends_a_silent_stream_with_whole_files_and_no_secret(monkeypatch):
    def count(found, video, tracks, count=predict_run.count):
        count(found, video, tracks)
        written.append(Path("out/detections.csv").read_text().splitlines()[-1].split(",")[1] == str(found.frame))
        if video.frames == 3:
            signal.raise_signal(signal.SIGINT)

    written = []
    monkeypatch.setattr(predict_run, "count", count)
    with serving(OK + b"\r\n" + encoded(panning(40), "h264"), http=True, then_silent=True) as host:
        url = f"http://s3cret:s3cret@{host}/s3cret.h264?token=s3cret"
        output = run("predict", url, "--out", "out", *EVERY_BOX, "--save", "coco", "--save", "video")
    [(name, summary)] = json.loads(Path("out/summary.json").read_text())["videos"].items()
    numbers = sorted({int(row["frame"]) for row in csv.DictReader(Path("out/detections.csv").read_text().splitlines())})
    assert written == [True] * 3 and not summary["partial"] and not Path("out/PARTIAL.txt").exists()
    assert summary["skipped"] == numbers[-1] - 2 and f"Skipped {summary['skipped']} of" in output
    assert read_coco(Path("out/detections.json")).frames == [(name, number) for number in numbers]
    assert probe(Path(f"out/videos/{name}.mp4")).frames == 3
    files = [path for path in Path("out").rglob("*") if path.is_file()]
    assert "s3cret" not in output and not any("s3cret" in f"{path} {path.read_bytes()}" for path in files)


@pytest.mark.parametrize("through_pipe", [False, True])
@pytest.mark.parametrize("last", [2, 3])
def test_a_stop_at_the_last_frame_leaves_whole_results_and_no_cvat_box_beyond_it(through_pipe, last, monkeypatch):
    def count(found, video, tracks, count=predict_run.count):
        count(found, video, tracks)
        if found.frame == last:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(predict_run, "count", count)
    content = encoded(panning(4), "matroska")
    piped(content, "v.mkv") if through_pipe else Path("v.mkv").write_bytes(content)
    run("predict", "v.mkv", "--out", "out", *EVERY_BOX, "--save", "cvat", ok=last == 3)
    assert max(int(box.get("frame")) for box in ElementTree.parse("out/cvat/v.xml").iter("box")) == 3
    assert Path("out/PARTIAL.txt").exists() == (last < 3)


def test_a_source_that_fails_is_an_error_that_names_no_secret(detector, monkeypatch):
    monkeypatch.setattr("yolomg.video.live.demuxer.TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unheard, serving(b"HTTP/1.1 401 No\r\n\r\n", http=True) as refusing:
        unheard.bind(("127.0.0.1", 0))
        with serving(b"", then_silent=True) as silent:
            for url, cause in [
                (f"rtsp://me:s3cret@127.0.0.1:{unheard.getsockname()[1]}/a", "Connection refused"),
                (f"http://me:s3cret@{refusing}/", "401"),
                (f"tcp://{silent}", "silent for 0.3 s"),
            ]:
                output = run("predict", url, ok=False)
                assert cause in output and "s3cret" not in output and not Path("runs").exists(), url


def film(listener, frames, seconds_apart):
    """Plays a camera for one connection."""
    with (
        suppress(OSError, av.FFmpegError),
        listener.accept()[0] as peer,
        av.open(peer.makefile("wb", 0), "w", "mpegts") as output,
    ):
        stream = output.add_stream("libx264", 5, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
        stream.width, stream.height = 160, 96
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            time.sleep(seconds_apart)


def test_a_camera_that_closes_and_stays_away_is_waited_for_and_its_times_follow_the_clock(detector):
    def reboot():
        with listener:
            film(listener, panning(50), 0.03)
        time.sleep(1)  # Five times as long as the end of a download is waited for.
        with socket.create_server(address) as again:
            film(again, panning(30, seed=1), 0.03)

    listener, started = socket.create_server(("127.0.0.1", 0)), time.time()
    address = listener.getsockname()
    threading.Thread(target=reboot, daemon=True).start()
    with detector.predict(f"tcp://127.0.0.1:{address[1]}") as results:
        before = after = next(results)
        while after.frame < 50:
            before, after = after, next(results)
        assert results.reconnections == 1
    assert started < before.time < after.time - 1 < time.time() and after.seconds - before.seconds > 1


def test_a_camera_whose_stamps_run_fast_is_skipped_and_not_waited_for(detector):
    """Its stamps say five frames a second, and it sends fifty."""
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=film, args=[listener, panning(150), 0.02], daemon=True).start()
    receiver = Receiver(source_of(f"tcp://127.0.0.1:{listener.getsockname()[1]}"), detector.recipe.step)
    turns = receiver.turns()
    next(turns)
    deadline = time.monotonic() + 30
    while receiver.backlog.received < 145 and time.monotonic() < deadline:  # As slow as a detector can be.
        time.sleep(0.02)
    assert next(turns).number > 130
    turns.close(), listener.close()


def test_a_pipe_goes_on_after_damage_and_its_rows_have_the_clock_time():
    frames = [frame ^ texture(160, 96, number) // 8 for number, frame in enumerate(panning(30))]
    content, started = bytearray(encoded(frames, "h264", g="10", sc_threshold="0", coder="1")), datetime.now(UTC)
    content[len(content) // 2 : len(content) // 2 + 40] = b"\xff" * 40
    assert "to 19 are lost" in run("predict", piped(content), "--out", "out", *EVERY_BOX, ok=False)
    last = list(csv.DictReader(Path("out/detections.csv").read_text().splitlines()))[-1]
    assert last["frame"] == "29" and started < datetime.fromisoformat(last["time"]) < datetime.now(UTC)


def certify(name, *more):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out own.pem"
    subprocess.run([*make.split(), "-subj", f"/CN={name}", *more], check=True, capture_output=True)


def is_sent_to(detector, origin, message):
    """Whether a server with that certificate hears anything. It never answers, so the attempt ends in `message`."""
    context, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain("own.pem", "key.pem")

    def listen(listener):
        with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as peer:
            heard.append(peer.recv(4096))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (server := threading.Thread(target=listen, args=[listener], daemon=True)).start()
        with pytest.raises(yolomg.InputError, match=message):
            list(detector.predict(f"{origin}:{listener.getsockname()[1]}/live?token=secret"))
        server.join()
    return any(heard)


@pytest.mark.parametrize("scheme", ["https", "rtsps", "rtmps"])
def test_nothing_is_sent_to_a_server_until_its_certificate_is_trusted(detector, scheme, monkeypatch):
    certify("localhost")
    assert not is_sent_to(detector, f"{scheme}://localhost", "SSL_CERT_FILE")
    monkeypatch.setenv("SSL_CERT_FILE", os.path.abspath("own.pem"))
    assert is_sent_to(detector, f"{scheme}://localhost", "cannot be opened")


def test_an_ip_address_is_trusted_only_as_a_subject_alternative_name(detector, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", os.path.abspath("own.pem"))
    certify("127.0.0.1")
    assert not is_sent_to(detector, "rtsps://127.0.0.1", "subject alternative name")
    certify("camera", "-addext", "subjectAltName=IP:127.0.0.1")
    assert is_sent_to(detector, "rtsps://127.0.0.1", "cannot be opened")


def test_a_folder_of_certificates_serves_where_there_is_no_file(detector, monkeypatch):
    certify("localhost")
    Path("trusted").mkdir()
    shutil.copy("own.pem", "trusted")
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    monkeypatch.setenv("SSL_CERT_DIR", os.path.abspath("trusted"))
    assert not is_sent_to(detector, "https://localhost", "SSL_CERT_FILE")
    subprocess.run(["openssl", "rehash", "trusted"], check=True)
    assert is_sent_to(detector, "https://localhost", "cannot be opened")
