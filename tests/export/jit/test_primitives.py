"""A seeded sample of JAX's own test cases."""

import os
import subprocess
import sys

import pytest

from tests.support.command import PROJECT


def test_a_sample_agrees_with_the_cpu():
    pytest.importorskip("absl")
    command = [sys.executable, "-m", "tests.export.jit.primitives", "--x64", "--seed", "1", "--count", "64"]
    environment = {**os.environ, "PYTHONPATH": str(PROJECT / "python")}
    ended = subprocess.run(
        command, cwd=PROJECT, env=environment, capture_output=True, text=True, timeout=1800, check=False
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr[-2000:]
    assert ended.stdout.splitlines()[-1].startswith("64 of ") and " pass" in ended.stdout
