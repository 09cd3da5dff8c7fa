"""XLA's autotuning results, in a file that an export on the GPU writes and exports with no GPU read."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

_LOAD = "xla_gpu_load_autotune_results_from"
_DUMP = "xla_gpu_dump_autotune_results_to"
_REQUIRE = "xla_gpu_require_complete_aot_autotune_results"


class _Process:
    """XLA keeps all results for the life of the process, and reads only the first file that it is given."""

    def __init__(self) -> None:
        self.read_path: Path | None = None
        self.known_contents: set[bytes] = set()


_process = _Process()


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _reading_options(path: Path) -> dict[str, Any]:
    if _digest(path) in _process.known_contents:
        return {}
    if _process.read_path is not None:
        raise ValueError(
            f"XLA reads one tuning file in a process, and has read {_process.read_path}; "
            f"export in a new process to use {path} as it is now"
        )
    return {_LOAD: str(path)}


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    options = _reading_options(path)
    if options:
        _process.read_path = path
        _process.known_contents.add(_digest(path))
    try:
        yield options
    except jax.errors.JaxRuntimeError as error:
        if re.search(r"No cached config|AOT autotuning results|autotune_cache_hit_required", str(error)):
            found = re.search(r'op_name="([^"]+)"', str(error))
            kernel = found[1] if found else "one of the kernels"
            raise ValueError(
                f"the tuning file {path} has nothing for {kernel}; export "
                "the same function and sizes with it on the target GPU, with this release of JAX"
            ) from None
        if options and re.search(r"pars|[Aa]utotune results|[Vv]ersion mismatch", str(error)):
            _process.known_contents.discard(_digest(path))
            raise ValueError(f"XLA cannot read the tuning file {path}: {error}") from None
        raise


@contextlib.contextmanager
def _updating(path: Path) -> Iterator[dict[str, Any]]:
    with contextlib.ExitStack() as stack:
        options = stack.enter_context(_reading(path)) if path.exists() else {}
        # XLA chooses the format by the name's suffix.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".tuning-", dir=path.parent))
        dump = Path(folder) / path.name
        yield options | {_DUMP: str(dump)}
        if path.exists():
            dump.chmod(path.stat().st_mode)
        _process.known_contents.add(_digest(dump))
        dump.replace(path)


@contextlib.contextmanager
def tuned(file: str | os.PathLike[str] | None, is_local: bool) -> Iterator[dict[str, Any]]:
    """Surrounds one compilation, and gives options for it."""
    path = None if file is None else Path(file).resolve()
    if path is None:
        yield {}
    elif is_local:
        with _updating(path) as options:
            yield options
    elif not path.exists():
        raise ValueError(f"the tuning file {path} does not exist; an export on the target GPU writes it")
    else:
        with _reading(path) as options:
            # Every Triton product then has a tiling that was checked on the GPU.
            yield options | {_REQUIRE: True, "xla_gpu_enable_triton_gemm": True}
