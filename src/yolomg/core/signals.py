"""Lets long work stop at a point where it can leave its files whole."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, current_thread, main_thread


@contextmanager
def catching_stop() -> Iterator[Event]:
    """Ctrl-C and SIGTERM set an event meanwhile. Off the main thread, signals are not ours to catch."""
    stop, numbers = Event(), (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
