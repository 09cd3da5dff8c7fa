"""Requests that would never end."""

import dataclasses
import signal
import subprocess

import numpy as np
import pytest

from tests.cli.models import FAULTY, custom_call, doubler
from tests.cli.support import failure


@pytest.fixture
def endless(tmp_path):
    np.save(tmp_path / "x.npy", np.int32(0))
    return doubler().write(tmp_path / "model.xla"), "--device", "emulator", "-i", tmp_path / "x.npy"


@pytest.mark.parametrize("command", ["run", "bench"])
def test_the_timeout_ends_a_loop(xrt, mode, endless, command):
    message = failure(xrt, command, *endless, "--mode", mode, "--timeout", 1)
    assert "cannot be stopped" not in message
    assert "deadline" in message or "timed out" in message


def test_the_zeros_of_bench_cannot_loop_for_ever(xrt, endless):
    """With computing off, the script keeps the loop going at little cost."""
    quick = dataclasses.replace(xrt, environment={"XRT_EMULATOR_COMPUTE": "0", "XRT_EMULATOR_SCALARS": "1"})
    message = failure(quick, "bench", *endless[:3], "--mode", "stream")
    assert "100000" in message and "the inputs were zeros" in message


def test_ctrl_c_ends_a_loop_and_leaves_no_file(xrt, mode, endless, tmp_path):
    words = [xrt.program, "run", *endless, "--mode", mode, "-o", tmp_path / "out"]
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.xla", "x.npy"]


def test_the_timeout_ends_the_command_if_nothing_else_can(xrt, tmp_path):
    model = custom_call().write(tmp_path / "model.xla")
    words = "--device", "emulator", "--timeout", 1, "--ffi", f"{FAULTY}:target=never_return"
    assert "cannot be stopped" in failure(xrt, "run", model, *words)
