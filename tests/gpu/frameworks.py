"""Pass a framework's own arrays to xrt.load; or export with this machine's JAX, and check the result.

The exit status is 77 if the framework is missing or sees no GPU.
"""

import argparse
import importlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import xrt

_SKIP = 77
# How each puts an array on the GPU, and takes one off it. NumPy stands in for a rehearsal.
_MOVES: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Any], Any]]] = {
    "jax": (lambda jax, array: jax.device_put(array, jax.devices("cuda")[0]), np.asarray),
    "torch": (lambda torch, array: torch.tensor(array, device="cuda"), lambda array: array.cpu().numpy()),
    "cupy": (lambda cupy, array: cupy.asarray(array), lambda array: array.get()),
    "numpy": (lambda numpy, array: numpy.array(array), np.asarray),
}


def _skip(error: Exception) -> None:
    print(f"{type(error).__name__}: {error}".splitlines()[0])
    sys.exit(_SKIP)


def _pass_arrays(name: str, models: Path) -> None:
    put, get = _MOVES[name]
    x = np.arange(6, dtype=np.float32)
    try:
        framework = importlib.import_module(name)
        state = {"count": put(framework, np.array(0, np.int32)), "total": put(framework, x)}
    except Exception as error:
        _skip(error)
    step = xrt.load(models / "accumulator", device="gpu")["step"]
    expected = {"count": 0, "total": x}
    for scale in range(1, 4):
        # The product is still queued on the framework's stream when xrt is given it.
        total, state = step(state, put(framework, x) * scale, 0)
        expected_total, expected = step(expected, x * scale, 0)
        assert isinstance(total, type(state["total"])) and (name == "numpy") == isinstance(total, np.ndarray)
        np.testing.assert_array_equal(get(total), expected_total)
        np.testing.assert_array_equal(get(state["total"]), expected["total"])


def _export(target: str | None) -> None:
    try:
        jnp = importlib.import_module("jax.numpy")
        importlib.import_module("xxhash")
    except ImportError as error:
        _skip(error)

    def step(w: Any, memory: Any, x: Any) -> Any:
        return memory + 1, jnp.tanh(x @ w) + memory

    w = np.random.default_rng(1).standard_normal((64, 64), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        arguments = w, np.zeros(64, np.float32), np.ones((1, 64), np.float32)
        xrt.export(
            step, *arguments, path=folder, target=target, weights="w", state="memory", batch_sizes=[1, 4]
        )
        report = xrt.check(folder, device="gpu")
    print(report)
    assert report.passed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.gpu.frameworks", description=__doc__)
    parser.add_argument("what", choices=[*_MOVES, "export"])
    parser.add_argument("models", type=Path, help="the folder of the fixtures' models")
    parser.add_argument("--rehearse", action="store_true", help="export for an absent H100")
    arguments = parser.parse_args()
    if arguments.what == "export":
        _export("h100" if arguments.rehearse else None)
    else:
        _pass_arrays(arguments.what, arguments.models)


if __name__ == "__main__":
    main()
