"""Triton with GPUs, which are the emulator's."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from tests.model.models import MODELS, classify, rows, sharded
from tests.server import models
from tests.server.harness import wait_until
from tests.server.models import write_folder
from tests.triton.harness import Triton
from tests.triton.programs import emulated_gpus

POOLS = (
    "--pinned-memory-pool-byte-size",
    1 << 20,
    *(f"--cuda-memory-pool-byte-size={gpu}:{1 << 20}" for gpu in range(4)),
)
TENSOR = "data_type: TYPE_INT32 dims: [2]"


class Trace:
    def __init__(self, path):
        self.path, self.seen = path, 0

    def since(self):
        """The operations since the last call."""
        lines = self.path.read_text().split("\n")[self.seen : -1]
        self.seen += len(lines)
        return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return Trace(tmp_path_factory.mktemp("trace") / "trace.jsonl")


@pytest.fixture(scope="module")
def server(tmp_path_factory, trace):
    environment = emulated_gpus(4, TRACE=str(trace.path))
    with Triton(tmp_path_factory.mktemp("repository"), *POOLS, environment=environment) as running:
        yield running


def on(*gpus):
    return f"instance_group {{kind: KIND_GPU gpus: {list(gpus)}}}"


def chain(server, name, first, second):
    """An ensemble, in which Triton hands one model's output to the next."""
    step = 'step {{model_name: "{}" model_version: -1 '
    step += 'input_map {{key: "x" value: "{}"}} output_map {{key: "y" value: "{}"}}}}'
    tensors = f'max_batch_size: 8 input {{name: "x" {TENSOR}}} output {{name: "y" {TENSOR}}}'
    steps = step.format(first, "x", "middle") + step.format(second, "middle", "y")
    server.load(name, f"{tensors} ensemble_scheduling {{{steps}}}", backend='platform: "ensemble"')


def kernel_devices(operations):
    return {each["dev"] for each in operations if each["op"] == "kernel"}


def test_instances_run_on_the_gpus_of_their_groups(server, trace):
    write_folder(server.folder("spread"), [0], main=models.running_total())
    server.load("spread", on(1, 3) + " sequence_batching {oldest {max_candidate_sequences: 1}}")
    trace.since()
    for turn in (1, 2):
        flags = {"sequence_start": turn == 1, "sequence_end": turn == 2}
        assert [server.http.y("spread", [each], sequence_id=each, **flags) for each in (1, 2)] == [
            [turn],
            [2 * turn],
        ]
    assert kernel_devices(trace.since()) == {1, 3}
    assert "running on GPU 3" in server.log


def test_a_tensor_on_the_gpu_is_not_copied(server, trace):
    for name, amount, gpu in [("first", 1, 2), ("second", 10, 2), ("elsewhere", 100, 0)]:
        write_folder(server.folder(name), main=models.add(amount))
        server.load(name, on(gpu))
    chain(server, "near", "first", "second")
    chain(server, "far", "first", "elsewhere")
    trace.since()
    assert server.http.y("near", [[1, 2], [3, 4]]) == [[12, 13], [14, 15]]
    work = [each["op"] for each in trace.since() if each["op"] in ("memcpy", "kernel")]
    assert work == ["memcpy", "kernel", "kernel", "memcpy"]
    assert server.http.y("near", [[1, 2]] * 3) == [[12, 13]] * 3
    assert server.http.y("far", [[1, 2]] * 3) == [[102, 103]] * 3


def test_a_sharded_model_takes_sets_of_its_groups_gpus(server, trace):
    shutil.copytree(MODELS / "sharded", server.folder("sharded"))
    with pytest.raises(InferenceServerException, match="compiled for 2 GPUs, and its instance groups have 1"):
        server.load("sharded", on(1))
    for config, allowed in [(on(1, 2), {1, 2}), ("", {0, 1, 2, 3})]:
        server.http.raw.unload_model("sharded")
        server.load("sharded", config)
        metadata = server.http.raw.get_model_metadata("sharded")
        x = rows(*metadata["inputs"][0]["shape"])
        trace.since()
        result = server.http.infer("sharded", {"x": x}).as_numpy(metadata["outputs"][0]["name"])
        np.testing.assert_array_equal(result, sharded(x))
        used = kernel_devices(trace.since())
        assert (len(used), used <= allowed) == (2, True)


def test_models_of_one_folder_share_their_weights(server, trace):
    shutil.copytree(MODELS / "classifier", server.folder("original"))
    server.folder("alias").parent.mkdir()
    server.folder("alias").symlink_to(server.folder("original"))
    allocations = []
    for name in ("original", "alias"):
        trace.since()
        server.load(name, on(0))
        allocations.append(Counter(each["op"] for each in trace.since())["alloc"])
        np.testing.assert_array_equal(
            server.http.infer(name, {"x": rows(1)}).as_numpy("logits"), classify(rows(1))["logits"]
        )
    assert allocations[1] < allocations[0]


def test_loading_reloading_and_unloading_leak_nothing(tmp_path):
    trace, counts = Trace(tmp_path / "trace.jsonl"), tmp_path / "counts.json"
    environment = emulated_gpus(2, TRACE=str(trace.path), COUNTS=str(counts))
    with Triton(tmp_path / "repository", *POOLS[:4], environment=environment) as server:
        trace.since()
        for amount in (1, 2, 3):
            write_folder(server.folder("m"), [0], main=models.running_total(amount))
            server.load("m")
            assert server.http.y("m", [1], sequence_id=1, sequence_start=True, sequence_end=True) == [amount]
        server.http.raw.unload_model("m")
        operations = Counter()

        def has_freed_all():
            operations.update(each["op"] for each in trace.since())
            return operations["alloc"] == operations["free"] > 0

        # Triton destroys each version on a thread of its own, even after it calls the model unloaded.
        wait_until(has_freed_all)
    calls = Counter(json.loads(counts.read_text()))
    for created, destroyed in [
        ("cuStreamCreate", "cuStreamDestroy_v2"),
        ("cuEventCreate", "cuEventDestroy_v2"),
    ]:
        assert calls[created] == calls[destroyed] > 0
