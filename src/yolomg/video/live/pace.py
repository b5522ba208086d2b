"""How a connection's packets come, against the time that they take to play."""

import time

CLOCK_TOLERANCE = 1.05
"""A sender's clock may run this much faster than ours. It also uses up the lead that a first burst gives."""
MOST_LAG_SECONDS = 1.0


class Pace:
    """`head_start` is the seconds of video that were read before the first packet was asked for."""

    def __init__(self, fps: float, has_clock: bool, head_start: float) -> None:
        self.fps, self.has_clock = fps, has_clock
        self.noted = time.monotonic()
        self.started = self.noted - head_start
        self.timestamp: float | None = None
        self.played = self.waited = self.lag = 0.0
        """Seconds: of video so far, spent waiting for it, and by which decoding has fallen behind."""

    def note(self, timestamp: float | None, waited: float) -> None:
        """A packet has come, `waited` seconds after it was asked for."""
        now, interval = time.monotonic(), self.interval_to(timestamp)
        busy = now - self.noted - waited
        self.noted, self.timestamp = now, timestamp
        self.played += interval
        self.waited += waited
        self.lag = 0 if self.is_early() else max(self.lag + busy - max(interval, waited), 0)

    def interval_to(self, timestamp: float | None) -> float:
        """A sender's clock may jump."""
        if timestamp is not None and self.timestamp is not None and 0 < timestamp - self.timestamp < 1:
            return timestamp - self.timestamp
        return 1 / self.fps

    def is_early(self) -> bool:
        """Whether the video has come faster than it plays, which no camera's does."""
        return self.has_clock and self.played > CLOCK_TOLERANCE * (time.monotonic() - self.started)

    def is_late(self, was_late: bool) -> bool:
        """Once late, it stays so until it has caught up, so that the frames decoded come in long runs."""
        return self.lag > (0 if was_late else MOST_LAG_SECONDS)

    def was_a_download(self) -> bool:
        return self.waited < self.played / 2
