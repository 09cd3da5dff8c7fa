"""The benchmark's model, and the plain Python server around JAX that xrt-serve is measured against."""

import argparse
import contextlib
import json
from collections.abc import Callable, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src import hardware_utils

import xrt
from tests.server.benchmark import BATCH_SIZES, JSON_LENGTH, LARGE_BYTES, WIDTHS


def weights() -> list[Any]:
    numbers = np.random.default_rng(0)
    return [
        (numbers.normal(0, 0.05, shape).astype(np.float32), np.zeros(shape[1], np.float32))
        for shape in pairwise(WIDTHS)
    ]


def predict(params: Any, x: Any) -> Any:
    for w, b in params[:-1]:
        x = jax.nn.relu(x @ w + b)
    w, b = params[-1]
    return {"y": jax.nn.softmax(x @ w + b)}


def export(folder: Path) -> None:
    jax.config.update("jax_platforms", "cpu")
    example = np.zeros((1, WIDTHS[0]), np.float32)
    xrt.export(
        predict,
        weights(),
        example,
        path=folder / "mlp",
        target="h100",
        weights="params",
        batch_sizes=BATCH_SIZES,
    )
    table, index = np.arange(LARGE_BYTES // 4, dtype=np.float32), np.zeros(1, np.int32)
    xrt.export(lambda w, i: w[i], table, index, path=folder / "large", target="h100", weights="w")


def compiled(function: Any, stored: Any, row: Any, batch_sizes: Sequence[int]) -> Callable[[Any], Any]:
    """A model under jax.jit on the emulator, warm for these sizes. It takes and gives NumPy arrays."""
    hardware_utils.has_visible_nvidia_gpu = lambda: True  # JAX looks for /dev/nvidia0
    (device,) = jax.devices("cuda")
    params = jax.device_put(stored, device)
    # With computing off there is nothing to tune by.
    run = jax.jit(
        function, compiler_options={"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
    )
    for size in batch_sizes:
        run(params, row.repeat(size, 0))
    return lambda x: np.asarray(run(params, x)["y"])


def serve() -> None:
    run = compiled(predict, weights(), np.zeros((1, WIDTHS[0]), np.float32), [1])

    class Handler(BaseHTTPRequestHandler):
        """Checks nothing, keeps no metrics, and sends each answer in one write."""

        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        wbufsize = -1

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):  # wrk ends by resetting its connections.
                super().handle()

        def finish(self) -> None:
            with contextlib.suppress(ConnectionError):
                super().finish()

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            json_length = int(self.headers.get(JSON_LENGTH, 0))
            (entry,) = json.loads(body[: json_length or None])["inputs"]
            x = np.frombuffer(body[json_length:], np.float32) if json_length else np.float32(entry["data"])
            y = run(x.reshape(entry["shape"]))
            data = (
                {"parameters": {"binary_data_size": y.nbytes}}
                if json_length
                else {"data": y.ravel().tolist()}
            )
            output = {"name": "y", "datatype": "FP32", "shape": y.shape, **data}
            answer = json.dumps({"model_name": "mlp", "outputs": [output]}).encode()
            self.send_response_only(200)
            if json_length:
                self.send_header(JSON_LENGTH, str(len(answer)))
                answer += y.tobytes()
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    ThreadingHTTPServer.request_queue_size = 1024
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.server.peer", description=__doc__)
    parser.add_argument("--export", type=Path, metavar="FOLDER", help="write the models instead of serving")
    if folder := parser.parse_args().export:
        export(folder)
    else:
        serve()
