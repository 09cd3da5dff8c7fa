"""One line that says what is going on, on a terminal only."""

import sys
import threading
import time
from types import TracebackType

_TICK_SECONDS = 0.5


class Status:
    """Shows `text` and the time spent, once the work has taken a while, and wipes it at the end."""

    def __init__(self) -> None:
        self.text = ""
        self._ended = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> "Status":
        if sys.stderr is not None and sys.stderr.isatty():
            self._ticker.start()
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._ended.set()
        if self._ticker.is_alive():
            self._ticker.join()

    def _tick(self) -> None:
        start, wipe = time.monotonic(), ""
        while not self._ended.wait(_TICK_SECONDS):
            wipe = "\r\033[K"
            line = f"xrt: {self.text} ({time.monotonic() - start:.0f} s)"
            print(wipe + line, end="", file=sys.stderr, flush=True)
        print(wipe, end="", file=sys.stderr, flush=True)
