"""Runs the xrt command of a build."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.cases import Case
from tests.support.tensors import Tensors, difference, read_tensors, write_tensors

PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("XRT_BUILD_DIR", PROJECT / "build")).resolve()
MODES = ("stream", "graph")

Word = str | Path | int


def built_with(setting: str) -> bool:
    """Whether the build's CMake cache has this line."""
    return setting in (BUILD / "CMakeCache.txt").read_text().splitlines()


def is_sanitized() -> bool:
    return not built_with("XRT_SANITIZE:STRING=")


class CommandError(Exception):
    """The command failed. The text holds its exit status and its message."""


@dataclass(frozen=True)
class Xrt:
    program: Path = BUILD / "bin" / "xrt"
    device: str = "emulator"
    environment: Mapping[str, str] = field(default_factory=dict)
    """Added to this process's environment."""
    launcher: Sequence[str] = ()
    """A tool to run the command under, such as compute-sanitizer."""
    timeout: float = 300

    def __call__(self, *words: Word) -> subprocess.CompletedProcess[str]:
        """Runs `xrt WORDS...` and returns whatever happened."""
        return subprocess.run(
            [*self.launcher, self.program, *map(str, words)],
            env={**os.environ, **self.environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=self.timeout,
            check=False,
        )

    def output(self, *words: Word) -> str:
        """The standard output of a command that must succeed."""
        result = self(*words)
        if result.returncode:
            raise CommandError(f"exit {result.returncode}: {(result.stderr + result.stdout).strip()}")
        return result.stdout

    def run(self, model: Path, inputs: Path | Tensors, *options: Word) -> Tensors:
        """The outputs of `xrt run`."""
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder) / "outputs.safetensors"
            inputs_file = inputs if isinstance(inputs, Path) else Path(folder) / "inputs.safetensors"
            if not isinstance(inputs, Path):
                write_tensors(inputs_file, inputs)
            self.output(
                "run", model, "--inputs", inputs_file, "--output", outputs, "--device", self.device, *options
            )
            return read_tensors(outputs)

    def fault(self, case: Case, *options: Word) -> str | None:
        """Why a case does not give its expected outputs, or None if it does."""
        try:
            return difference(self.run(case.model, case.inputs_file, *options), case.expected, case.tolerance)
        except (CommandError, subprocess.TimeoutExpired) as error:
            return str(error)
