"""Timing JAX as `xrt bench` times xrt."""

import statistics
import time
from collections.abc import Callable

_WARM_UP_CALLS, _MAX_CALLS, _SECONDS = 5, 1000, 2

TUNED = {
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,DYNAMIC_SLICE_FUSION,"
    "CONDITIONAL,WHILE",
    "xla_gpu_graph_min_graph_size": 1,
}
"""XLA's fastest dispatch: everything in CUDA graphs, however small, loops and branches included."""


def print_median_microseconds(call: Callable[[], None]) -> None:
    """`call` waits for its result."""
    times: list[float] = []
    deadline = time.perf_counter() + _SECONDS
    while len(times) <= _WARM_UP_CALLS or (len(times) < _MAX_CALLS and time.perf_counter() < deadline):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    print(f"{statistics.median(times[_WARM_UP_CALLS:]) * 1e6:.2f}", flush=True)
