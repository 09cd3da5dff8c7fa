"""What the command's tests share."""

from pathlib import Path

from tests.support.command import Word, Xrt
from tests.support.encode import Executable, copy


def identity(folder: Path, *shapes: str) -> Path:
    """A model whose outputs are copies of its inputs."""
    program = Executable()
    for shape in shapes:
        program.add(copy(program.input(shape), program.output(shape)))
    return program.write(folder / "identity.xla")


def failure(xrt: Xrt, *words: Word, status: int = 1) -> str:
    """The message of a command that must fail with this status."""
    result = xrt(*words)
    assert result.returncode == status, result.stderr
    assert result.stderr.lower().startswith(("xrt", "usage")), result.stderr
    return result.stderr
