"""Custom calls into the application's handlers, which tests/ffi builds."""

import json
import subprocess

import numpy as np
import pytest

from tests.ffi.calls import PLAIN, TYPED, call
from tests.support.command import BUILD
from tests.support.encode import Executable, thunk

X = np.arange(8, dtype=np.float32)


@pytest.fixture(autouse=True)
def handlers_are_built():
    assert TYPED.exists(), "the handlers need jaxlib's headers: run `make test`"


def typed(specification):
    return "--ffi", f"{TYPED}:{specification}"


def lone_call(**settings):
    program = Executable()
    program.add(call("target", [], [program.output("u32[1]")], **settings))
    return program


def repeated(program, times, *body):
    predicate = program.temporary("pred[]")
    sequences = {"condition_thunk_sequence": [], "body_thunk_sequence": body}
    return thunk("while", condition_result_buffer_index=predicate, trip_count=times, **sequences)


@pytest.mark.parametrize("symbol", ["Swap", "CapturableSwap"])
def test_independent_calls_share_scratch_memory(xrt, mode, symbol):
    program = Executable()
    for _ in range(3):
        program.add(call("swap", [program.input("f32[8]")], [program.output("f32[8]")]))
    results = program.run(xrt, [X, X + 10, X + 20], "--mode", mode, *typed(f"swap={symbol}"))
    np.testing.assert_array_equal(results, [np.roll(X + offset, 4) for offset in (0, 10, 20)])


def test_a_handler_that_enqueues_nothing_keeps_the_graph(xrt, tmp_path):
    program = Executable()
    program.add(call("idle", [], [program.output("f32[8]")]))
    model = program.write(tmp_path / "model.xla")
    result = xrt("run", model, "--device", xrt.device, "--mode", "graph", *typed("idle=Idle,capturable"))
    assert result.returncode == 0
    assert "refused a graph" not in result.stderr


def test_a_handler_runs_in_a_loop(xrt, mode):
    program = Executable()
    x = program.donated("f32[8]")
    program.add(repeated(program, 3, call("swap", [x], [x])))
    (result,) = program.run(xrt, [X], "--mode", mode, *typed("swap=CapturableSwap"))
    np.testing.assert_array_equal(result, np.roll(X, 4))


@pytest.mark.parametrize(
    ("handler", "reason"),
    [
        ("CapturableSwap", None),
        ("Swap,capturable", None),
        ("Swap", "not marked as fit for capture"),
        ("CapturableSwap,prepare=Prepare", "for each request"),
    ],
)
def test_metadata_decides_what_graphs_hold(xrt, tmp_path, handler, reason):
    model = lone_call().write(tmp_path / "model.xla")
    (described,) = json.loads(xrt.output("inspect", model, "--json", *typed(f"target={handler}")))["thunks"]
    assert reason in described["graph_reason"] if reason else not described.get("graph_reason")


def test_operands_and_attributes_of_every_kind(xrt, tmp_path):
    numbers, expected = {}, {}
    for name in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]:
        values = [-1.5, 0.25] if name[0] == "f" else [np.iinfo(name).min, np.iinfo(name).max]
        numbers |= {name: np.array(values[name[0] == "u"], name), f"{name}s": np.array(values, name)}
        expected[name] = f"{name} = {values[name[0] == 'u']}\n{name}s = [{values[0]}] [{values[1]}]\n"
    others = {"zone": {"b": True, "a": {}}, "text": "é, too", "a": "", "ab": np.int32([])}
    program = Executable()
    program.add(call("describe", [program.temporary("bf16[2,3]"), None], [None], **numbers, **others))
    model = program.write(tmp_path / "model.xla")
    expected |= {"text": "text = 'é, too'\n", "a": "a = ''\nab =\n", "zone": "zone {\na {\n}\nb = 1\n}\n"}
    heading = "device 0\noperand BF16 2 3\noperand TOKEN with no data\n"
    printed = xrt.output("run", model, "--device", xrt.device, *typed("describe=Describe"))
    assert heading + "".join(expected[name] for name in sorted(expected)) in printed


def test_state_needs_no_registered_type(xrt, mode):
    options = typed("target=Fill,instantiate=Instantiate")
    assert lone_call(value=np.int32(7)).run(xrt, [], "--mode", mode, *options)[0] == 7


def run_host(program, tmp_path):
    command = [BUILD / "tests" / "bin" / "test_ffi_host", program.write(tmp_path / "model.xla")]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_stages_run_once_each_and_their_states_are_deleted(tmp_path):
    program = Executable()
    program.add(repeated(program, 2, call("fill", [], [program.output("u32[]")], value=np.int32(1))))
    request = ["make prepared", "make initialized", "result 111", "delete initialized", "delete prepared"]
    assert run_host(program, tmp_path) == ["make instance", *request, *request, "delete instance"]


def test_a_context_outlives_a_failed_callback_and_needs_no_printer(tmp_path):
    program = Executable()
    y = program.output("u32[]")
    program.add(
        thunk("memzero", dest_buffer=y),
        call("__xla_gpu_debug_print", [y], [None], format="$0"),
        call("xla_ffi_python_gpu_callback", [y], [], index=np.uint64(0)),
    )
    failure, success = run_host(program, tmp_path)
    assert failure.startswith("XRT_ABORTED") and failure.endswith("callback 0 failed: it gave no reason")
    assert success == "result 0"


def test_a_typed_handler_is_not_called_as_a_legacy_one(tmp_path):
    program = Executable()
    program.add(call("fill", [], [program.output("u32[]")], version=2))
    assert "fill with API version 2" in "".join(run_host(program, tmp_path))


@pytest.mark.parametrize(
    ("handler", "attributes", "complaint"),
    [
        ("Refuse", {"code": np.int32(3), "message": "100%s wrong"}, "target failed: 100%s wrong"),
        ("Refuse", {"code": 3, "message": ""}, "Wrong scalar data type"),
        ("Swap", {}, "Wrong number of arguments"),
        ("FinishLater", {"message": "too late"}, "target failed: too late"),
        ("Fill,instantiate=Instantiate", {"value": np.int32(-1)}, "to instantiate: the value is negative"),
        ("FromTheFuture", {}, "version 1.0 of the FFI"),
    ],
)
def test_errors_reach_the_caller(xrt, mode, handler, attributes, complaint):
    assert complaint in lone_call(**attributes).refusal(xrt, [], "--mode", mode, *typed(f"target={handler}"))


def test_an_error_under_capture_reaches_the_caller(xrt):
    program = lone_call(code=np.int32(13), message="no")
    assert "target failed: no" in program.refusal(
        xrt, [], "--mode", "graph", *typed("target=Refuse,capturable")
    )


def test_a_future_can_succeed(xrt):
    assert len(lone_call(message="").run(xrt, [], *typed("target=FinishLater"))) == 1


@pytest.mark.parametrize("option", ["", ",capturable"])
def test_an_original_handler_gets_buffers_and_opaque(xrt, mode, option):
    program = Executable()
    program.add(
        call("a:copy", [program.input("f32[8]")], [program.output("f32[8]")], version=1, opaque=b"32")
    )
    (result,) = program.run(xrt, [X], "--mode", mode, "--ffi", f"{PLAIN}:a:copy=copy_bytes{option}")
    np.testing.assert_array_equal(result, X)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "handler", [f"{PLAIN}:target=fail_with_host_status", f"{TYPED}:target=fail_with_linked_status"], ids=len
)
def test_legacy_status(xrt, handler, version):
    for text in ["short", "too long for the string to hold in place"]:
        refusal = lone_call(version=version, opaque=text.encode()).refusal(xrt, [], "--ffi", handler)
        assert refusal.endswith(f"target failed: {text}")
    assert len(lone_call(version=version, opaque=b"never mind").run(xrt, [], "--ffi", handler)) == 1


def test_a_handler_replaces_a_built_in_target(xrt):
    program = Executable()
    program.add(call("cusolver_potrf_ffi", [program.input("f32[8]")], [program.output("f32[8]")]))
    np.testing.assert_array_equal(program.run(xrt, [X], *typed("cusolver_potrf_ffi=Swap"))[0], np.roll(X, 4))


def test_all_that_is_missing_is_reported_with_its_remedy(xrt):
    program = Executable()
    y = program.output("f32[8]")
    program.add(call("my_op", [], [y]), call("mosaic_gpu_v2", [], [y]))
    program.add(call("xla_ffi_python_gpu_callback", [], [y], index=np.uint64(3)))
    refusal = program.refusal(xrt)
    for part in ["my_op: register its handler, with --ffi", "recorded by xrt.export", "callback.3=SYMBOL"]:
        assert part in refusal


@pytest.mark.parametrize(
    ("specification", "complaint"),
    [
        ("library.so", "PATH:TARGET=SYMBOL"),
        (f"{TYPED}:target", "PATH:TARGET=SYMBOL"),
        (f"{TYPED}:=Swap", "needs a name"),
        ("absent.so:target=Swap", "cannot open shared object file"),
        (f"{TYPED}:target=Absent", 'does not export "Absent"'),
        (f"{TYPED}:target=Swap,record=Swap", '"record" is not'),
        (f"{PLAIN}:callback.1=give_up,capturable", "takes no options"),
    ],
    ids=len,
)
def test_bad_specifications(xrt, specification, complaint):
    assert complaint in lone_call().refusal(xrt, [], "--ffi", specification)


def test_bad_attributes(xrt):
    nested = {}
    for _ in range(17):
        nested = {"inner": nested}
    assert "nest more than 16 deep" in lone_call(**nested).refusal(xrt)
    for entries, complaint in [
        ([("a", {"str": b""})] * 2, 'two attributes named "a"'),
        ([("a", {})], "no value"),
    ]:
        program = Executable()
        program.add(thunk("custom_call", target_name="NopReturnToken", attributes={"attrs": entries}))
        assert complaint in program.refusal(xrt)
