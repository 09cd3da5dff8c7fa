"""Starts the programs that the wheel holds."""

import os
import signal
import sys

from xrt._library import PREFIX
from xrt._run.wheels import library_path


def _start(name: str) -> None:
    # Python ignores these signals, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ["XRT_LIBRARY_PATH"] = library_path()
    os.execv(PREFIX / "bin" / name, [name, *sys.argv[1:]])


def command() -> None:
    _start("xrt")


def server() -> None:
    _start("xrt-serve")


if __name__ == "__main__":
    command()
