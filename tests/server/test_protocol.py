"""The protocol, through NVIDIA's client and by hand."""

import contextlib
import gzip
import json
import os
import random
import re

import ml_dtypes
import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.ffi.calls import PLAIN, call
from tests.model.models import MODELS, classify, rows
from tests.server import models
from tests.server.harness import Reply, Server, refusal
from tests.server.models import integers, write_model
from tests.support.cases import fixture
from tests.support.encode import Executable
from tests.support.tensors import assert_close

TYPES = {
    "pred": np.bool_,
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
ODD_NAME = 'a "b"\\\né} 1'
CASES = {"mlp": fixture("0.10.2/mlp"), "donation": fixture("0.10.2/donation")}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    echoes = {name: models.echo(f"{name}[batch]") for name in [*TYPES, "bf16", "c64", "u4"]}
    add = write_model(folder / "add", main=models.add(1))
    with Server(
        add,
        f"{ODD_NAME}={add}",
        write_model(folder / "echo", [1 << 16], **echoes),
        write_model(folder / "pair", [2], main=models.echo("u8[batch]", "f32[batch,2]")),
        write_model(folder / "fixed", [0], main=models.echo("s32[]", "s32[0,2]")),
        write_model(folder / "odd", **{"enc/dec": models.add(1), "a/ready": models.add(2)}),
        f"org/model={add}",
        MODELS / "classifier",
        MODELS / "accumulator",
        *(f"{name}={case.model}" for name, case in CASES.items()),
        *("--contexts", 1, "--allow-control"),
    ) as running:
        yield running


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.address, concurrency=4) as connected:
        yield connected


def tensors(arrays, binary=True):
    return [
        triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array, binary
        )
        for name, array in arrays.items()
    ]


def test_it_listens_on_loopback_and_admits_to_the_emulator(server):
    assert server.host == "127.0.0.1"
    assert "running on the emulator" in server.log


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("add")
    assert client.is_model_ready("add", "1")
    assert not client.is_model_ready("add", "2")
    assert not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("classifier") == {
        "name": "classifier",
        "versions": ["1"],
        "platform": "xla",
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 4]}],
        "outputs": [
            {"name": "label", "datatype": "INT32", "shape": [-1]},
            {"name": "logits", "datatype": "FP32", "shape": [-1, 6]},
        ],
    }


@pytest.mark.parametrize("count", [1, 4])
def test_an_exported_model(client, count):
    result = client.infer("classifier", tensors({"x": rows(count)}), request_id="first é")
    assert result.get_response()["id"] == "first é"
    assert_close({name: result.as_numpy(name) for name in ("label", "logits")}, classify(rows(count)))


@pytest.mark.parametrize("name", CASES)
def test_a_bare_executable(client, name):
    case, metadata = CASES[name], client.get_model_metadata(name)
    arrays = {entry["name"]: case.inputs[f"arg{index}"] for index, entry in enumerate(metadata["inputs"])}
    result = client.infer(name, tensors(arrays))
    assert_close({key: result.as_numpy(key) for key in case.expected}, case.expected, case.tolerance)


def test_each_function_is_a_model(client):
    names = {entry["name"] for entry in client.get_model_repository_index()}
    assert {"add", "accumulator:start", "accumulator:step"} <= names
    result = client.infer("accumulator:start", tensors({"x": np.ones(6, np.float32)}))
    assert result.as_numpy("count") == 1
    with pytest.raises(InferenceServerException, match="accumulator:st"):
        client.get_model_metadata("accumulator")


def extremes(dtype):
    if dtype.kind == "b":
        return np.array([True, False])
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    limits = np.finfo(dtype)
    noise = np.random.default_rng(0).integers(256, size=512, dtype=np.uint8).view(dtype)
    edges = [limits.min, limits.max, limits.smallest_subnormal, limits.tiny, -0.0, np.inf, -np.inf, np.nan]
    return np.concatenate([np.array(edges, dtype), noise[~np.isnan(noise)]])


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("name", TYPES)
def test_every_datatype_comes_back_bit_for_bit(client, name, binary):
    array = extremes(np.dtype(TYPES[name]))
    wanted = [triton.InferRequestedOutput("y0", binary_data=binary)]
    result = client.infer(f"echo:{name}", tensors({"x0": array}, binary), outputs=wanted).as_numpy("y0")
    assert (result.dtype, result.tobytes()) == (array.dtype, array.tobytes())


@pytest.mark.parametrize(("name", "datatype", "dtype"), [("f16", "FP16", np.float16), ("bf16", "BF16", None)])
def test_narrow_reals_round_to_the_nearest(server, name, datatype, dtype):
    dtype = dtype or ml_dtypes.bfloat16
    steps = np.arange(0, 0x7BFF, 7, dtype=np.uint16)
    low, high = (bits.view(dtype).astype(np.float32) for bits in (steps, steps + 1))
    values = np.concatenate([low, low + (high - low) / 2, np.nextafter(high, low), -low - (high - low) / 4])
    entry = {"name": "x0", "datatype": datatype, "shape": [len(values)], "data": values.tolist()}
    data = server.infer(f"echo:{name}", {"inputs": [entry]}).data
    assert np.array(data, np.float32).astype(dtype).tobytes() == values.astype(dtype).tobytes()


def test_a_type_outside_the_protocol_is_binary_only(server):
    assert server.get("/v2/models/echo:c64").json["inputs"][0]["datatype"] == "c64"
    entry, raw = {"name": "x0", "datatype": "c64", "shape": [1]}, np.complex64(1 + 2j).tobytes()
    assert "must be sent as binary" in server.infer("echo:c64", {"inputs": [entry | {"data": [1]}]}).error[1]
    entry |= {"parameters": {"binary_data_size": 8}}
    for is_binary, status in [(False, 400), (True, 200)]:
        head = json.dumps({"inputs": [entry], "parameters": {"binary_data_output": is_binary}}).encode()
        reply = server.infer("echo:c64", head + raw, {"Inference-Header-Content-Length": str(len(head))})
        assert reply.status == status
    assert reply.body[int(reply.headers["Inference-Header-Content-Length"]) :] == raw


def test_requested_outputs_come_in_their_order_and_form(client):
    arrays = {"x1": np.float32([[1, 2], [3, 4]]), "x0": np.uint8([5, 6])}
    inputs = [tensors(arrays)[0], tensors(arrays, binary=False)[1]]
    wanted = [triton.InferRequestedOutput("y1", binary_data=False), triton.InferRequestedOutput("y0")]
    result = client.infer("pair", inputs, outputs=wanted)
    listed = [(entry["name"], "data" in entry) for entry in result.get_response()["outputs"]]
    assert listed == [("y1", True), ("y0", False)]
    assert_close({"x0": result.as_numpy("y0"), "x1": result.as_numpy("y1")}, arrays)
    assert client.infer("pair", inputs, outputs=wanted[1:]).as_numpy("y1") is None


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compressed_and_concurrent_requests(client, algorithm):
    arrays = [np.full(50_000, index, np.int32) for index in range(4)]
    options = {"request_compression_algorithm": algorithm, "response_compression_algorithm": algorithm}
    pending = [client.async_infer("echo:s32", tensors({"x0": array}), **options) for array in arrays]
    for request, array in zip(pending, arrays, strict=True):
        np.testing.assert_array_equal(request.get_result().as_numpy("y0"), array)


def test_the_client_unloads_and_loads(client):
    client.unload_model("pair")
    assert not client.is_model_ready("pair")
    assert {entry["name"]: entry["state"] for entry in client.get_model_repository_index()}["pair"] != "READY"
    with pytest.raises(InferenceServerException, match="no parameters"):
        client.load_model("pair", config="{}")
    client.load_model("pair")
    assert client.is_model_ready("pair")


def test_nested_data_scalars_empty_tensors_and_chunks(server):
    request = integers(x=[[1, 2], [3, 4]])
    request["inputs"][0] |= {"data": [[1, 2], [3, 4]], "parameters": None}
    assert server.infer("add", request).json == {
        "model_name": "add",
        "model_version": "1",
        "outputs": [{"name": "y", "datatype": "INT32", "shape": [2, 2], "data": [2, 3, 4, 5]}],
    }
    text = json.dumps(request).encode()
    assert server.infer("add", iter([text[:9], text[9:]])).data == [2, 3, 4, 5]
    outputs = server.infer("fixed", integers(x0=7, x1=np.zeros((0, 2)))).json["outputs"]
    assert [(entry["shape"], entry["data"]) for entry in outputs] == [([], [7]), ([0, 2], [])]


GOOD = integers(x=[[1, 2]])
X = GOOD["inputs"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"datatype": "FP32"}, 'the datatype is "FP32", and must be "INT32"'),
        ({"datatype": None}, "the datatype is missing"),
        ({"shape": [1, 3]}, "the shape is [1, 3], and must be [-1, 2]"),
        ({"shape": [2]}, "the shape is [2]"),
        ({"shape": [1.5, 2]}, "the shape is"),
        ({"shape": [-1, 2]}, "the shape is"),
        ({"shape": [1 << 40, 2]}, "far fewer elements"),
        ({"data": [1, 2, 3]}, "the data has 3 elements"),
        ({"data": [[1, 2], 3]}, "lists of 1 along dimension 0"),
        ({"data": [[1]]}, "lists of 2 along dimension 1"),
        ({"data": 1}, "lists of 1 along dimension 0"),
        ({"data": [1, 1e10]}, "element 1"),
        ({"data": [1, True]}, "element 1 is true"),
        ({"data": [1, None]}, "element 1 is null"),
        ({"shape": [1 << 62, 2]}, "the shape is"),
        ({"data": [1]}, "the data has 1 elements, but its shape has 2"),
        ({"data": [[1, 2], [3, 4]]}, "lists of 1 along dimension 0"),
        ({"data": [1, [2]]}, "element 1 is a list"),
        ({"data": [1, 2.5]}, "element 1 is 2.5, which INT32 cannot hold"),
        ({"data": [1 << 31, 2]}, "element 0 is 2147483648"),
        ({"data": [1, -(1 << 31) - 1]}, "element 1"),
        ({"data": [1, 1 << 64]}, "element 1"),
        ({"data": [1, float("nan")]}, "element 1"),
        ({"data": None}, "neither"),
        ({"parameters": {"binary_data_size": 8}}, "both"),
        ({"data": None, "parameters": {"binary_data_size": 4}}, "its shape takes 8 bytes"),
        ({"data": None, "parameters": {"binary_data_size": 8}}, "only 0 are left"),
        ({"parameters": {"shared_memory_region": "r"}}, "not supported"),
    ],
)
def test_a_bad_tensor_is_named(server, change, message):
    status, error = server.infer("add", {"inputs": [X | change]}).error
    assert status == 400
    assert error.startswith('input "x": ')
    assert message in error
    assert server.infer("add", GOOD).data == [2, 3]


TEXT = json.dumps(GOOD).encode()
GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("body", "headers", "status", "message"),
    [
        (b"", {}, 400, "no body"),
        (TEXT[:-1], {}, 400, "not JSON"),
        (b'{"inputs": "\xff"}', {}, 400, "not JSON"),
        (TEXT + b"{}", {}, 400, "not JSON"),
        (TEXT.replace(b"[1, 2]}", b"[1 2]}"), {}, 400, "not JSON"),
        (TEXT.replace(b"[1, 2]}", b"[1, 02]}"), {}, 400, "element 1 is 02"),
        (TEXT.replace(b"]}]}", b"]}"), {}, 400, "not JSON"),
        (TEXT[:-1] + b', "inputs": []}', {}, 400, "twice"),
        (b'{"a":' + b"[" * 100_000 + b"}", {}, 400, "not JSON"),
        (b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}", {}, 400, "nested more than"),
        (b'{"a":[' + b"{}," * 1_000_000 + b"{}]}", {}, 413, "values"),
        (b"[]", {}, 400, "not a JSON object"),
        (b"{}", {}, 400, 'list "inputs"'),
        (integers(x=np.zeros((9, 2), int)), {}, 400, "only 1, 2, 4, 8"),
        (integers(x=np.zeros((0, 2), int)), {}, 400, "[0,2]"),
        (GOOD | {"parameters": {"sequence_id": 5, "sequence_start": True}}, {}, 400, "has no state"),
        (GOOD | {"parameters": {"sequence_end": True}}, {}, 400, "has no state"),
        (GOOD | {"parameters": {"sequence_id": -1}}, {}, 400, "sequence_id must be"),
        (GOOD | {"parameters": {"timeout": "soon"}}, {}, 400, "microseconds"),
        (GOOD | {"parameters": {"binary_data_output": 1}}, {}, 400, "true or false"),
        (GOOD | {"parameters": []}, {}, 400, "must be an object"),
        (GOOD | {"outputs": [{"name": "y", "parameters": {"classification": 2}}]}, {}, 400, "not supported"),
        ({"inputs": []}, {}, 400, 'input "x" is missing'),
        ({"inputs": [3]}, {}, 400, '"name"'),
        ({"inputs": [X, X]}, {}, 400, 'input "x" is given twice'),
        ({"inputs": [X | {"name": "z"}]}, {}, 400, 'input "z" is unknown; the model has "x"'),
        ({"inputs": [X | {"name": "a" + "é" * 999}]}, {}, 400, "is unknown"),
        (GOOD | {"id": 3}, {}, 400, '"id"'),
        (GOOD | {"outputs": [{"name": "z"}]}, {}, 400, 'output "z" is unknown'),
        (GOOD | {"outputs": [{"name": "y"}] * 2}, {}, 400, 'output "y" is named twice'),
        (TEXT, {"Inference-Header-Content-Length": "9999"}, 400, "up to the body's size"),
        (TEXT, {"Inference-Header-Content-Length": "-1"}, 400, "up to the body's size"),
        (TEXT + b"more", {"Inference-Header-Content-Length": str(len(TEXT))}, 400, "4 bytes follow"),
        (TEXT, {"Content-Encoding": "br"}, 415, "gzip or deflate"),
        (TEXT, GZIP, 400, "damaged"),
        (gzip.compress(TEXT) + b"more", GZIP, 400, "damaged"),
        (gzip.compress(TEXT)[:-4], GZIP, 400, "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_explained(server, body, headers, status, message):
    reply = server.infer("add", body, headers)
    assert reply.status == status
    assert message in reply.error[1]


@pytest.mark.parametrize(
    ("name", "datatype", "value"),
    [
        ("f32", "FP32", 1e39),
        ("f32", "FP32", "one"),
        ("f16", "FP16", 65520),
        ("u8", "UINT8", -1),
        ("s64", "INT64", 1 << 63),
        ("pred", "BOOL", 1),
    ],
)
def test_a_value_that_its_type_cannot_hold_is_refused(server, name, datatype, value):
    entry = {"name": "x0", "datatype": datatype, "shape": [1], "data": [value]}
    assert f"which {datatype} cannot hold" in server.infer(f"echo:{name}", {"inputs": [entry]}).error[1]


def test_binary_values_and_batch_sizes_are_checked(client):
    with pytest.raises(InferenceServerException, match="x0"):
        client.infer("echo:pred", tensors({"x0": np.uint8([1, 2]).view(bool)}))
    with pytest.raises(InferenceServerException, match=r"x1 is f32\[batch=1,2\]"):
        client.infer("pair", tensors({"x0": np.uint8([1]), "x1": np.zeros((2, 2), np.float32)}))


def test_a_byte_outside_a_narrow_type_is_refused(server):
    entry = {"name": "x0", "datatype": "u4", "shape": [2], "parameters": {"binary_data_size": 2}}
    head = json.dumps({"inputs": [entry], "parameters": {"binary_data_output": True}}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    assert server.infer("echo:u4", head + bytes([3, 15]), headers).body.endswith(bytes([3, 15]))
    status, message = server.infer("echo:u4", head + bytes([3, 100]), headers).error
    assert (status, "x0" in message) == (400, True)


def test_json_is_read_as_clients_write_it(server):
    text = '{"inputs": [{"data": [1.0, 2e1], "shape": [1.0, 2], "\\u006eame": "x", "datatype": "INT32"}]}'
    assert server.infer("add", text.encode()).data == [2, 21]
    assert server.infer("add", text.replace(" ", "\r\n\t").encode("utf-8-sig")).data == [2, 21]
    assert server.infer("add", GOOD | {"parameters": {"sequence_id": 0, "priority": 1}}).data == [2, 3]
    text = '{"inputs": [{"name": "x0", "datatype": "INT64", "shape": [1], "data": [9007199254740993.0]}]}'
    assert server.infer("echo:s64", text).data == [9007199254740993]


def test_names_with_slashes_are_reachable(server, client):
    for name in ("odd:enc/dec", "org/model"):
        assert client.get_model_metadata(name, "1")["name"] == name
        assert client.infer(name, tensors({"x": np.int32([[1, 2]])})).as_numpy("y").tolist() == [[2, 3]]
    assert server.get("/v2/models/odd:enc%2Fdec/ready").status == 200
    assert server.get("/v2/models/odd:a%2Fready").json["name"] == "odd:a/ready"
    assert server.get("/v2/models/add%00x").status == 404


def test_an_unknown_function_unloads_and_loads_nothing(server):
    loads = server.metric("xrt_loads_total")
    assert [server.control("odd:typo", action).status for action in ("unload", "load")] == [404, 404]
    assert server.metric("xrt_loads_total") == loads
    assert server.get("/v2/models/odd/ready").status == 200


def test_configuration_and_statistics_are_as_triton_gives_them(client):
    config = client.get_model_config("org/model")
    assert (config["max_batch_size"], "dynamic_batching" in config) == (8, True)
    assert config["input"] == [{"name": "x", "data_type": "TYPE_INT32", "dims": [2]}]
    assert client.get_model_config("fixed")["max_batch_size"] == 0

    def counts():
        (found,) = client.get_inference_statistics("org/model")["model_stats"]
        times = found["inference_stats"]
        assert times["success"]["ns"] >= times["compute_infer"]["ns"]
        return np.array(
            [
                found["inference_count"],
                found["execution_count"],
                times["success"]["count"],
                times["fail"]["count"],
            ]
        )

    before = counts()
    client.infer("org/model", tensors({"x": np.zeros((3, 2), np.int32)}))
    with pytest.raises(InferenceServerException):
        client.infer("org/model", tensors({"x": np.zeros((3, 3), np.int32)}))
    assert (counts() - before).tolist() == [3, 1, 1, 1]
    assert {"add", "odd:enc/dec"} <= {
        each["name"] for each in client.get_inference_statistics()["model_stats"]
    }


def test_wrong_paths_and_methods(server):
    for path in ["/", "/v2/models/", "/v2/models/absent", "/v2/models/%ff%0a", "/v2/models/add/versions/12"]:
        assert server.get(path).error[0] == 404
    reply = server.get("/v2/models/add/infer")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")
    assert server.call("HEAD", "/v2/health/ready").status == 200
    assert server.control("absent", "load").status == 404


def test_metrics_keep_names_as_text(server):
    assert server.infer(ODD_NAME, GOOD).json["model_name"] == ODD_NAME
    assert server.infer(ODD_NAME, {}).status == 400
    assert server.infer("invented", GOOD).status == 404
    text = server.get("/metrics").body.decode()
    label = r'\w+="(?:[^"\\\n]|\\["\\n])*"'
    for line in text.splitlines():
        assert re.fullmatch(rf"# (HELP|TYPE) \w+ .+|\w+(\{{{label}(,{label})*\}})? [\d.]+", line)
    assert "invented" not in text
    escaped = r"a \"b\"\\\né} 1"
    assert server.metric("xrt_requests_total", model=escaped, code=200) == 1
    assert server.metric("xrt_requests_total", model=escaped, code=400) == 1
    assert server.metric("xrt_request_seconds_bucket", model=escaped, le="+Inf") == 1
    assert all(line.startswith("xrt-serve: ") for line in server.log.splitlines())


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "name a model"),
        (["m", "--contexts", "0"], 2, "--contexts takes a whole number from 1 to 256"),
        (["m", "--mode", "fast"], 2, "auto, graph or stream"),
        ([MODELS / "absent"], 1, 'cannot load "absent"'),
        (["m", "--gpu", "0,x"], 2, "--gpu"),
        (["m", "--gpu", "99"], 1, "99"),
        (["a=x", "a=y"], 1, "the name of two models"),
        (["a:b=x"], 1, "no name for a model"),
    ],
)
def test_a_bad_command_line_is_explained(words, status, message):
    found_status, log = refusal(*words)
    assert found_status == status
    assert message in log


def test_handlers_are_loaded_and_tokens_are_hidden(tmp_path):
    program = Executable()
    program.input("token[]")
    x, y = program.input("u8[2]"), program.output("u8[2]")
    program.add(call("xla_ffi_python_gpu_callback", [x], [y], index=np.uint64(10)))
    model = program.write(tmp_path / "m.xla")
    with Server(model, "--ffi", f"{PLAIN}:callback=add_index", "--host", "127.0.0.2") as server:
        assert server.host == "127.0.0.2"
        (entry,) = server.get("/v2/models/m").json["inputs"]
        assert server.infer("m", {"inputs": [entry | {"data": [1, 1]}]}).data == [11, 12]


def test_a_taken_port_is_reported(server):
    status, log = refusal(MODELS / "classifier", "--port", server.port)
    assert status == 1
    assert "Address already in use" in log


@pytest.mark.parametrize(
    "text",
    [
        '{"inputs": [{"data": [[1, 2], [3{ 4]], "outputs": [{"name": "y"}]}',
        '{"inputs": [{"data":,]}, {"data":,]}',
        '{"inputs": [{"data": "a":]}, {"data": "a":]}',
        '{"inputs": [{"name": "x", "datatype": "INT32", "shape": [1, 2], "data": [1, 2, ,]}]}',
    ],
)
def test_brackets_that_would_take_the_parser_past_the_end_are_refused(server, text):
    assert server.call("POST", "/v2/models/add/infer", text.encode()).status == 400


def test_a_damaged_text_is_answered_only_as_python_reads_it(server):
    numbers = random.Random(0)
    request = {
        "id": "a\\",
        "inputs": [X | {"shape": [2, 2], "data": [[1, 2], [30, 4]]}],
        "outputs": [{"name": "y"}],
    }
    pieces = [*'[]{},:"\\ -.e09', "null", "[]", "{}", '"data":', "\0"]
    with contextlib.closing(server.connect()) as connection:
        for _ in range(int(os.environ.get("XRT_SERVER_MUTANTS", "2000"))):
            text = json.dumps(request)
            for _ in range(numbers.randint(1, 3)):
                at = numbers.randrange(len(text))
                text = text[:at] + numbers.choice(["", *pieces]) + text[at + numbers.randrange(3) :]
            connection.request("POST", "/v2/models/add/infer", text.encode())
            reply = Reply.of(connection.getresponse())
            assert reply.status in (200, 400), text
            if reply.status == 200:
                assert (
                    reply.data == (np.ravel(json.loads(text)["inputs"][0]["data"]).astype(int) + 1).tolist()
                ), text
