"""Reads a feed on a thread of its own, so that a camera never waits for the detector, and reconnects to it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from itertools import chain
from threading import Event, Thread

import av

from yolomg.core.errors import InputError
from yolomg.video.live.backlog import POLL_SECONDS, Backlog, Turn
from yolomg.video.live.connection import Connection
from yolomg.video.live.feeds import Feed
from yolomg.video.live.pipe import Pipe
from yolomg.video.pixels.conversion import Decoded, converter_for
from yolomg.video.shots import Sequencer, Shot
from yolomg.video.timeline import DEFAULT_FPS

SLACK = 8
"""This many frames may wait their turn, so that none is lost to a burst from the network or to one slow frame."""
RECONNECT_SECONDS = 30.0
"""A sender that may have finished sending a file is retried for this long. Any other is retried until a stop."""
PAUSE_SECONDS = 0.5
REMINDER_SECONDS = 600.0
HUNG_SECONDS = 60.0
"""A camera that gives no frame for this long is given up from outside, since no timeout reaches into its driver."""


class Receiver:
    """Receives a feed's frames into a backlog, and reconnects if the feed breaks.

    `notify` is told of lost and restored connections. Setting `stop` ends the frames, as `close` does. `fps` replaces
    the sender's own clock. `offsets` are those of a frame and its neighbours, and default to 0 and ±`step`.
    """

    recording = None

    def __init__(
        self,
        feed: Feed,
        step: int,
        stop: Event | None = None,
        notify: Callable[[str], None] = lambda _: None,
        fps: float | None = None,
        offsets: Sequence[int] = (),
    ) -> None:
        self.given_fps = fps
        self.feed, self.stop, self.notify = feed, stop or Event(), notify
        self.closed, self.answered = Event(), Event()
        self.backlog = Backlog[Shot](offsets or (-step, 0, step), SLACK, self.is_stopped)
        self.fps, self.is_endless, self.reconnections = DEFAULT_FPS, False, 0
        self.size = (0, 0)
        """The frames' width and height, before any rotation."""
        self.error: Exception | None = None
        self.heard_at = time.monotonic()
        # A daemon, since nothing can wake it from a pipe that stays silent.
        self.thread = Thread(target=self.run, name="yolomg-receiver", daemon=True)

    def is_stopped(self) -> bool:
        return self.stop.is_set() or self.closed.is_set() or self.is_hung()

    def is_hung(self) -> bool:
        return self.feed.kind == "camera" and time.monotonic() - self.heard_at > HUNG_SECONDS

    def raise_failure(self) -> None:
        if self.stop.is_set() or self.closed.is_set():
            return
        if self.error:
            raise self.error
        if self.is_hung():
            raise InputError(f"{self.feed}: gave no frame for {HUNG_SECONDS:g} s.")

    def close(self) -> None:
        self.closed.set()
        if self.thread.is_alive():
            self.thread.join(PAUSE_SECONDS)  # Usually enough to have let go of a camera.

    def connect(self) -> None:
        """Waits for the first frame, and raises if there is none."""
        if self.thread.ident is None:
            self.heard_at = time.monotonic()
            self.thread.start()
        while not self.answered.wait(POLL_SECONDS) and not self.is_stopped():
            pass
        if not self.backlog.received:
            self.raise_failure()

    def first_shape(self) -> tuple[int, int]:
        """Connects and returns the first frame's height and width. The feed stays open, as it cannot be read twice."""
        self.connect()
        return self.size[::-1]

    def turns(self) -> Iterator[Turn[Shot]]:
        """Yields each frame that is not skipped, with its neighbours. An error is raised after the frames before it."""
        self.connect()
        try:
            yield from iter(self.backlog.take, None)
            self.raise_failure()
        finally:
            self.closed.set()

    @property
    def is_cut_short(self) -> bool:
        """Tells whether an error or a stop ended the feed before all of its frames had their turn."""
        has_given_all = self.backlog.has_ended and self.backlog.next == self.backlog.received > 0
        return not has_given_all or bool(self.error)

    def run(self) -> None:
        try:
            with Pipe(self.feed, self.is_stopped) if self.feed.kind == "pipe" else nullcontext() as pipe:
                self.receive_all(Connection(self.feed, self.is_stopped, pipe))
        except Exception as error:  # For the thread that takes the frames.
            self.error = error
        self.backlog.disconnect(for_good=True)
        self.answered.set()

    def receive_all(self, connection: Connection) -> None:
        self.fps, self.is_endless = self.given_fps or connection.fps, not connection.is_recording
        self.sequencer = Sequencer(self.fps, is_timed=not self.given_fps)
        with closing(connection):
            converter, frames = converter_for(connection.frames(), connection.stream)
            assert converter  # Or else the connection has raised.
            self.converter = converter
            loss = self.receive(connection, frames)
        is_a_camera = connection.is_live_camera
        while self.is_endless and not self.is_stopped():
            self.backlog.disconnect()
            self.notify(f"{loss or f'{self.feed}: the stream has ended.'} Connecting again.")
            if not (restored := self.reconnect(may_have_ended=not loss and not is_a_camera)):
                return
            previous = connection
            connection, frames = restored
            is_replay = not loss and not is_a_camera and connection.replays(previous)
            self.sequencer.clock.pause(connection.arrived - previous.arrived)
            with closing(connection):
                if is_replay:
                    return self.notify(f"{self.feed}: sends the same video again, so it was a file.")
                self.reconnections += 1
                self.notify(f"{self.feed}: connected again, at frame {self.sequencer.frames}.")
                loss = self.receive(connection, frames)
            is_a_camera |= connection.is_live_camera
        if loss:
            raise loss

    def receive(self, connection: Connection, frames: Decoded) -> InputError | None:
        """Puts a connection's frames into the backlog. It returns the error that broke the connection, if any."""
        loss = None
        while not self.is_stopped():
            try:
                frame = next(frames)
            except StopIteration:
                break
            except InputError as error:
                loss = error
                break
            self.heard_at = time.monotonic()
            if frame:
                self.require_one_size(frame)
            filmed = time.time() - (time.monotonic() - connection.arrived)
            shot = self.sequencer.push(self.converter.picture(frame, frame.time) if frame else None, filmed)
            self.backlog.put(shot, lambda: connection.can_wait)
            self.answered.set()
        return loss

    def require_one_size(self, frame: av.VideoFrame) -> None:
        if not self.backlog.received:
            self.size = frame.width, frame.height
        if (frame.width, frame.height) != self.size:
            raise InputError(
                f"{self.feed}: a frame is {frame.width}×{frame.height}, but the first is "
                f"{self.size[0]}×{self.size[1]}. Start again for the new size."
            )

    def reconnect(self, may_have_ended: bool) -> tuple[Connection, Decoded] | None:
        """Tries to connect again until a connection gives a frame. It returns None if it is stopped or gives up."""
        lost_at = reminded_at = time.monotonic()
        while not may_have_ended or time.monotonic() - lost_at < RECONNECT_SECONDS:
            if self.closed.wait(PAUSE_SECONDS) or self.is_stopped():
                return None
            connection, self.heard_at = None, time.monotonic()
            try:
                connection = Connection(self.feed, self.is_stopped)
                frames = connection.frames()
                return connection, chain(iter([next(frames)]), frames)
            except InputError as error:
                if connection:
                    connection.close()
                if time.monotonic() - reminded_at > REMINDER_SECONDS:
                    reminded_at = time.monotonic()
                    self.notify(f"{error} Still trying, after {(reminded_at - lost_at) / 60:.0f} minutes.")
        self.notify(f"{self.feed}: did not come back in {RECONNECT_SECONDS:g} s, so it has ended.")
        return None
