"""The runner's host cost beside xrt_execute's, and loading weights beside a plain read and copy."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy
import xxhash

from tests.support import encode
from tests.support.cases import FIXTURES
from tests.support.command import BUILD

PROGRAM = BUILD / "tests/bin/measure_runner"
CALLS = 1000
LAYERS, ROWS, COLUMNS = 9, 4096, 14336


def instructions(way, model, folder):
    """For one request: the difference between two runs, which leaves out starting."""
    counts = []
    for calls in (CALLS, 2 * CALLS):
        words = [
            "valgrind",
            "--tool=callgrind",
            f"--callgrind-out-file={folder}/out",
            PROGRAM,
            way,
            model,
            str(calls),
        ]
        environment = os.environ | {"XRT_EMULATOR_COMPUTE": "0"}
        report = subprocess.run(words, env=environment, capture_output=True, text=True, check=True).stderr
        counts.append(int(re.search(r"Collected : (\d+)", report)[1]))
    return (counts[1] - counts[0]) / CALLS


def compare_requests(folder):
    print(
        "| Instructions for a request | `xrt_execute` and `xrt_wait` | Device arrays | Ratio | Host arrays |"
    )
    models = {name: FIXTURES / f"0.12.1/{name}/model.xla" for name in ("add", "mlp", "transformer_decode")}
    for name, model in (models | {"memory": FIXTURES / "models/memory"}).items():
        low, device, host = (instructions(way, model, folder) for way in ("execute", "device", "host"))
        print(f"| `{name}` | {low:,.0f} | {device:,.0f} | {device / low:.2f} | {host:,.0f} |")


def write_weights(path):
    """One stacked array, of the size of Llama 3 8B's feed-forward matrices."""
    array = np.arange(LAYERS * ROWS * COLUMNS, dtype=np.uint16).reshape(LAYERS, ROWS, COLUMNS)
    checksums = {"xrt.xxh3.w": xxhash.xxh3_64_hexdigest(array)}
    safetensors.numpy.save_file({"w": array.view(ml_dtypes.bfloat16)}, path, checksums)
    return array.nbytes


def write_model(folder, layout):
    program = encode.Executable()
    weight, index = program.input(f"bf16[{LAYERS},{ROWS},{COLUMNS}]{layout}"), program.input("s32[]")
    result = program.output("s32[]")
    program.add(encode.kernel("", [weight, index, result], [result]))
    program.write(folder / "f.xla")
    scalar = [{"name": "x", "type": "s32", "shape": []}]
    variants = [{"executable": "f.xla", "parameters": ["w", None]}]
    function = {"name": "f", "inputs": scalar, "outputs": scalar, "variants": variants}
    manifest = {"format": "xrt-model", "version": 2, "weights": ["weights"], "functions": [function]}
    (folder / "model.json").write_text(json.dumps(manifest))


def compare_loading(folder):
    size = write_weights(folder / "weights")
    # The race checker keeps a record for each row of a pitched copy, which costs more than the copy.
    environment = os.environ | {"XRT_EMULATOR_RACES": "0"}
    print("| Loading weights | GB/s | Of a plain read and copy | Host memory beyond the device's, MB |")
    for name, layout in (("Row-major", ""), ("Transposed", "{1,2,0}")):
        write_model(folder, layout)
        runs = {"load": [], "read": []}
        for way in [*runs] * 21:
            printed = subprocess.check_output(
                [PROGRAM, way, folder, folder / "weights"], env=environment, text=True
            )
            runs[way].append([*map(float, printed.split())])
        load, read = (statistics.median(seconds for seconds, _ in each) for each in runs.values())
        beyond = max(kib for _, kib in runs["load"]) * 1024 - size
        print(f"| {name} | {size / load / 1e9:.2f} | {read / load:.0%} | {beyond / 1e6:.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("requests", "loading"):
            {"requests": compare_requests, "loading": compare_loading}[part](Path(scratch))
