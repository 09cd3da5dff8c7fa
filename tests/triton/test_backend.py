"""Models in Triton on a machine with no GPU."""

import queue
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from tests.ffi.calls import PLAIN, call
from tests.model.models import MODELS, classify, rows, sharded
from tests.server import models
from tests.server.harness import PATIENCE, wait_until
from tests.server.models import write_folder
from tests.support.encode import Executable
from tests.support.tensors import assert_close
from tests.triton.harness import Triton

UNTIL_FULL = "dynamic_batching {max_queue_delay_microseconds: 600000000}"


def parameter(key, value):
    return f'parameters {{key: "{key}" value {{string_value: "{value}"}}}}'


def refused(message):
    return pytest.raises(InferenceServerException, match=message)


def together(server, model, requests):
    """Each request's output, or its error's text."""

    def ask(x):
        client = server.connect("grpc")
        with client.raw:
            try:
                return client.y(model, x)
            except InferenceServerException as error:
                return str(error)

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(ask, requests))


def test_one_line_of_configuration_serves_an_exported_folder(server, client):
    shutil.copytree(MODELS / "classifier", server.folder("classifier"), dirs_exist_ok=True)
    server.load("classifier")
    result = client.infer("classifier", {"x": rows(4)})
    assert_close(
        {"label": result.as_numpy("label")[:, 0], "logits": result.as_numpy("logits")}, classify(rows(4))
    )
    wanted = [client.module.InferRequestedOutput("label")]
    assert client.infer("classifier", {"x": rows(1)}, outputs=wanted).as_numpy("logits") is None
    assert "no GPU was found; running on the emulator" in server.log

    config = server.http.raw.get_model_config("classifier")
    assert (config["max_batch_size"], "dynamic_batching" in config) == (4, False)
    with refused("only 1, 4, and padding could change"):
        client.infer("classifier", {"x": rows(3)})


def test_independent_rows_are_batched_and_counted(server):
    write_folder(server.folder("add"), main=models.add(1))
    server.load("add")
    assert "dynamic_batching" in server.http.raw.get_model_config("add")
    server.http.raw.unload_model("add")
    server.load("add", UNTIL_FULL)
    requests = [np.arange(2 * count, dtype=np.int32).reshape(-1, 2) * count for count in (1, 3, 2, 2)]
    assert together(server, "add", requests) == [(x + 1).tolist() for x in requests]
    wait_until(lambda: server.statistics("add")["execution_count"])
    found = server.statistics("add")
    assert (found["inference_count"], found["execution_count"]) == (8, 1)
    times = found["inference_stats"]
    assert times["success"]["count"] == 4
    assert 0 < times["compute_infer"]["ns"] < times["success"]["ns"]


def test_shapes_and_types_that_triton_lacks(server, client):
    write_folder(server.folder("odd"), [0], main=models.echo("s32[]", "s32[0,2]", "u4[2]", "pred[1]"))
    server.load("odd")
    arrays = {"x0": [7], "x1": np.zeros((0, 2), np.int32), "x2": np.uint8([3, 15]), "x3": np.array([True])}
    result = client.infer("odd", arrays)
    for index in range(4):
        np.testing.assert_array_equal(result.as_numpy(f"y{index}"), arrays[f"x{index}"])
    with refused("x2"):
        client.infer("odd", arrays | {"x2": np.uint8([3, 100])})


def test_named_sizes_and_large_tensors(server, client):
    variants = [{"batch": batch, "length": length} for batch in (1, 4) for length in (4, 1 << 18)]
    write_folder(server.folder("ragged"), variants, main=models.ragged)
    server.load("ragged")
    for shape in [(1, 3), (3, 200_000)]:
        x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
        np.testing.assert_array_equal(client.infer("ragged", {"x": x}).as_numpy("y"), x)
    with refused("has no length size"):
        client.y("ragged", np.zeros((1, 300_000), np.int32))


def test_lengths_that_pad_alike_share_a_batch(server):
    variants = [{"batch": batch, "length": length} for batch in (1, 4) for length in (4, 16)]
    write_folder(server.folder("lengths"), variants, main=models.ragged)
    server.load("lengths", UNTIL_FULL)
    requests = [[list(range(1, length + 1))] for length in (2, 3, 9, 16)]
    assert together(server, "lengths", requests) == requests
    wait_until(lambda: server.statistics("lengths")["inference_count"] == 4)
    assert server.statistics("lengths")["execution_count"] == 2


def test_inputs_without_a_batch_axis_turn_batching_off(server, client):
    write_folder(server.folder("scale"), main=models.scale)
    server.load("scale")
    assert server.http.raw.get_model_config("scale")["max_batch_size"] == 0
    assert client.infer("scale", {"x": [1, 2, 3], "factor": [5]}).as_numpy("y").tolist() == [5, 10, 15]


def test_each_function_can_be_served(server, client):
    folder = write_folder(server.folder("one"), one=models.add(1), two=models.add(2))
    shutil.copytree(folder, server.folder("second"), dirs_exist_ok=True)
    shutil.copytree(folder, server.folder("neither"), dirs_exist_ok=True)
    server.load("one")
    server.load("second", parameter("function", "two"))
    assert [client.y(name, [[0, 0]]) for name in ("one", "second")] == [[[1, 1]], [[2, 2]]]
    with refused("one, two.*Choose one"):
        server.load("neither")


def test_a_sharded_model(server, client):
    shutil.copytree(MODELS / "sharded", server.folder("sharded"), dirs_exist_ok=True)
    server.load("sharded")
    (entry,) = server.http.raw.get_model_metadata("sharded")["inputs"]
    (output,) = server.http.raw.get_model_metadata("sharded")["outputs"]
    x = rows(*entry["shape"])
    np.testing.assert_array_equal(client.infer("sharded", {"x": x}).as_numpy(output["name"]), sharded(x))


def test_sequences_hold_state(server, client):
    write_folder(server.folder("total"), [0], main=models.running_total())
    server.load("total", "instance_group {count: 2 kind: KIND_CPU}")
    ids = [1, "1", 2, "robot", 3]
    for turn in range(1, 4):
        flags = {"sequence_start": turn == 1, "sequence_end": turn == 3}
        totals = [client.y("total", [index], sequence_id=each, **flags) for index, each in enumerate(ids)]
        assert totals == [[index * turn] for index in range(len(ids))]
    with refused("START"):
        client.y("total", [1], sequence_id=1)
    with refused("correlation ID"):
        client.y("total", [1])


def test_a_sequence_whose_start_fails_inherits_nothing(server):
    write_folder(server.folder("restart"), [0], main=models.running_total())
    server.load("restart", parameter("request_timeout_ms", 1000))
    client = server.http
    assert client.y("restart", [5], sequence_id=1, sequence_start=True) == [5]
    with refused("XRT_TIMEOUT"):
        client.y("restart", [-1], sequence_id=1, sequence_start=True)
    with refused("is not open"):
        client.y("restart", [1], sequence_id=1, sequence_end=True)


def test_a_model_without_state_refuses_a_sequence(server, client):
    write_folder(server.folder("stateless"), main=models.add(1))
    server.load("stateless")
    with refused("no state"):
        client.y("stateless", [[1, 2]], sequence_id=5, sequence_start=True)


def test_a_bad_or_endless_request_fails_alone(server):
    write_folder(server.folder("spin"), [1, 4], main=models.spin)
    server.load("spin", UNTIL_FULL + parameter("request_timeout_ms", 2000))
    endless, *others = together(server, "spin", [[[x]] for x in (-1, 1, 2, 3)])
    assert "XRT_TIMEOUT" in endless
    assert others == [[[1]], [[2]], [[3]]]

    def narrow(f):
        f.program.add(models.copy(f.input("x", "u4[batch,2]"), f.output("y", "u4[batch,2]")))

    write_folder(server.folder("narrow"), [1, 4], main=narrow)
    server.load("narrow", UNTIL_FULL)
    bad, *others = together(server, "narrow", [np.uint8([[x, 0]]) for x in (100, 1, 2, 3)])
    assert "INVALID_ARGUMENT" in bad
    assert others == [[[1, 0]], [[2, 0]], [[3, 0]]]


def test_a_cancelled_request_leaves_its_loop(server):
    write_folder(server.folder("endless"), [1], main=models.spin)
    server.load("endless", parameter("request_timeout_ms", 1_000_000))
    client, errors = server.connect("grpc"), queue.Queue()
    with client.raw:
        pending = client.raw.async_infer(
            "endless", client.tensors({"x": [[-1]]}), lambda result, error: errors.put(error)
        )
        with refused("Deadline Exceeded"):
            while True:  # It is running once it holds up the model's only instance.
                client.y("endless", [[1]], client_timeout=0.5)
        pending.cancel()
        assert "cancelled" in str(errors.get(timeout=PATIENCE)).lower()
        assert client.y("endless", [[5]], client_timeout=PATIENCE) == [[5]]


@pytest.mark.parametrize(
    ("builder", "config", "message"),
    [
        (models.add(1), "max_batch_size: 16", "must be at most 8"),
        (models.scale, "max_batch_size: 2", "batch as its first axis"),
        (models.mixing, "dynamic_batching {}", "gather at model.py:3"),
        (models.add(1), 'input {name: "z" data_type: TYPE_INT32 dims: [2]}', 'no input "z"'),
        (models.add(1), 'max_batch_size: 8 input {name: "x" data_type: TYPE_FP32 dims: [2]}', "TYPE_INT32"),
        (
            models.add(1),
            'max_batch_size: 8 output {name: "y" data_type: TYPE_INT32 dims: [3]}',
            r"dims \[2\]",
        ),
        (models.add(1), "sequence_batching {}", "has no state"),
        (models.add(1), "model_transaction_policy {decoupled: true}", "not decoupled"),
        (models.add(1), parameter("funtion", "main"), '"funtion" is unknown'),
        (models.add(1), parameter("mode", "fast"), "auto, graph or stream"),
        (models.add(1), parameter("request_timeout_ms", "-1"), "whole number"),
        (models.running_total(), "dynamic_batching {}", "needs sequence_batching"),
        (models.echo("c64[batch]"), "", "a type that Triton lacks"),
    ],
)
def test_a_configuration_that_contradicts_the_model_fails_its_load(server, builder, config, message):
    variants = [0] if "needs sequence" in message else models.BATCH_SIZES
    write_folder(server.folder("wrong"), variants, main=builder)
    with refused(message):
        server.load("wrong", config)
    assert server.http.raw.is_server_live()


def test_a_configuration_that_agrees_is_kept(server):
    write_folder(server.folder("given"), main=models.peek)
    tensor = "data_type: TYPE_INT32 dims: [1] reshape {shape: []}"
    server.load("given", f'max_batch_size: 2 input {{name: "x" {tensor}}} output {{name: "y" {tensor}}}')
    assert server.http.raw.get_model_config("given")["max_batch_size"] == 2
    assert server.http.y("given", [[1], [2]]) == [[2], [2]]


def test_a_reload_takes_new_files_and_a_failed_one_keeps_the_old(tmp_path):
    # Triton 2.51 never forgets a failed reload, whatever the backend, and waits for it as it stops.
    with Triton(tmp_path, "--exit-timeout-secs", 1, exit_status=1) as server:
        for amount in (1, 2):
            write_folder(server.folder("m"), main=models.add(amount))
            server.load("m")
            assert server.http.y("m", [[0, 0]]) == [[amount, amount]]
        (server.folder("m") / "0.8.xla").write_bytes(b"damaged")
        with refused("0.8.xla"):
            server.load("m")
        assert server.http.y("m", [[0, 0]]) == [[2, 2]]


def test_handlers_and_a_bare_executable(tmp_path):
    program = Executable()
    x, y = program.input("u8[2]"), program.output("u8[2]")
    program.add(call("xla_ffi_python_gpu_callback", [x], [y], index=np.uint64(10)))
    with Triton(tmp_path, "--backend-config", f"xrt,ffi={PLAIN}:callback=add_index") as server:
        server.folder("m").mkdir(parents=True)
        program.write(server.folder("m") / "m.xla")
        server.load("m", 'default_model_filename: "m.xla"')
        assert server.http.infer("m", {"arg0": np.uint8([1, 1])}).as_numpy("out0").tolist() == [11, 12]


def test_a_server_that_must_have_a_gpu_refuses_the_emulator(tmp_path):
    with Triton(tmp_path, "--backend-config", "xrt,device=gpu") as server:
        write_folder(server.folder("m"), main=models.add(1))
        with refused("XRT_UNAVAILABLE"):
            server.load("m")
