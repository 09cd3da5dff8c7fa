"""Work that depends only on weights runs once, at load, and never multiplies memory unless asked."""

import dataclasses
import re

import numpy as np
import pytest

from tests.passes.programs import (
    Program,
    assert_same_bits,
    calls_of_loading,
    described,
    graph_work,
    loop,
    sliced,
    traced,
    write_model,
)
from tests.server.harness import Server, refusal
from tests.support.command import CommandError
from tests.support.encode import copy
from tests.support.tensors import write_tensors

COUNT = 2048
SHAPE = f"s32[{COUNT}]"
X = np.arange(COUNT, dtype=np.int32)
MIB = 1 << 20


def weight_bytes(xrt, model, *options):
    return described(xrt, model, *options)["memory"]["rewritten_weight_bytes"]


def layers(count, weights=None):
    """Each layer negates its slice of the weights, and adds that."""
    program = Program()
    stack = program.weight("stack", np.arange(count * COUNT, dtype=np.int32) if weights is None else weights)
    x, scratch = program.donated(SHAPE), program.temporary(SHAPE)
    prepare = sliced(stack, scratch, (0, x.size), None, SHAPE, lambda w, y: program.fusion("negate", y, w))
    program.add(loop(count, prepare, program.fusion("add", x, x, scratch)))
    return program


def test_each_layer_of_a_scan(xrt, tmp_path):
    model = write_model(tmp_path, f=layers(3))
    assert_same_bits(xrt, model, [X])
    work, _ = graph_work(xrt, tmp_path, model, [X])
    assert sum(each["op"] == "kernel" for each in work) == 3
    assert [each["rewrite"] for each in described(xrt, model)["thunks"]] == [
        "unrolled",
        None,
        "runs once, at load",
        None,
    ]
    assert weight_bytes(xrt, model) == 3 * X.nbytes


def test_replacing_the_weights_changes_the_model(xrt, tmp_path):
    model = write_model(tmp_path, f=layers(3))
    write_tensors(model / "weights.safetensors", {"stack": np.ones(3 * COUNT, np.int32)})
    np.testing.assert_array_equal(xrt.run(model, {"arg0": X})["out0"], X - 3)


def test_work_in_place_leaves_the_weight_as_it_is(xrt, tmp_path):
    program = Program()
    w, x, y, scratch = (
        program.weight("w", X),
        program.input(SHAPE),
        program.output(SHAPE),
        program.temporary(SHAPE),
    )
    program.add(program.fusion("scramble", scratch, w), program.fusion("mix", scratch, w, scratch))
    program.add(program.fusion("add", y, x, scratch))
    model = write_model(tmp_path, f=program)
    assert_same_bits(xrt, model, [X])
    assert described(xrt, model)["passes"]["hoist"]["operations"] == 1


@pytest.mark.parametrize(("rewriting", "factor"), [("default", 1), ("hoist-all", 4)])
def test_unpacking_stays_unless_asked(xrt, tmp_path, rewriting, factor):
    program = Program()
    w, x, scratch = program.weight("w", X.astype(np.int8)), program.donated(SHAPE), program.temporary(SHAPE)
    program.add(program.fusion("widen", scratch, w), program.fusion("add", x, x, scratch))
    model = write_model(tmp_path, f=program)
    assert_same_bits(xrt, model, [X], "--rewrite", rewriting)
    assert weight_bytes(xrt, model, "--rewrite", rewriting) == factor * COUNT


def test_a_large_broadcast_stays(xrt, tmp_path):
    program = Program()
    x, scratch = program.donated(SHAPE), program.temporary(SHAPE)
    program.weight("unused", X)
    program.add(program.fusion("seven", scratch), program.fusion("add", x, x, scratch))
    assert weight_bytes(xrt, write_model(tmp_path, f=program)) == 0


def test_many_values_from_one_weight_stay(xrt, tmp_path):
    program = Program()
    w, x, scratch = program.weight("w", X), program.donated(SHAPE), program.temporary(SHAPE)
    program.add(program.fusion("negate", scratch, w))
    program.add(loop(8, program.fusion("scramble", scratch, scratch), program.fusion("add", x, x, scratch)))
    model = write_model(tmp_path, f=program)
    assert_same_bits(xrt, model, [X])
    assert weight_bytes(xrt, model) == X.nbytes
    assert weight_bytes(xrt, model, "--rewrite", "hoist-all") == 8 * X.nbytes


def updating(count, reads_after):
    """A value that is updated in place `count` times, of which the request reads some versions."""
    program = Program()
    w, x = program.weight("w", np.arange(64, dtype=np.int32)), program.input("s32[64]")
    scratch = program.temporary("s32[64]")
    program.add(program.fusion("negate", scratch, w))
    for index in range(1, count + 1):
        program.add(program.fusion("mix", scratch, scratch, w))
        if index in reads_after:
            program.add(program.fusion("add", program.output("s32[64]"), scratch, x))
    return program


@pytest.mark.parametrize("reads_after", [[20], [7, 20]])
def test_a_value_that_is_updated_in_place_is_copied_only_to_be_kept(xrt, tmp_path, reads_after):
    model = write_model(tmp_path, f=updating(20, reads_after))
    assert_same_bits(xrt, model, [np.ones(64, np.int32)])
    assert calls_of_loading(xrt, tmp_path, model, "cuLaunchKernel", "cuMemcpyDtoD") == [
        21,
        len(reads_after) - 1,
    ]


FIRST_WORD = "ld.global.u32 %r2, [%p0];\nst.global.u32 [%p1], %r2;"


def converting(count, size, result_size, name="w"):
    """Its kernels touch only their first words, so the sizes cost nothing."""
    program = Program()
    scratch = program.temporary(f"s32[{result_size // 4}]")
    x = program.input("s32[]")
    for index in range(count):
        w = program.weight(f"{name}{index}", np.full(size // 4, index, np.int32))
        body = "ld.global.u32 %r2, [%p0];\nst.global.u32 [%p2], %r2;"
        program.add(program.fusion("convert", scratch, w, body=FIRST_WORD))
        program.add(program.fusion("first", program.output("s32[]"), scratch, x, body=body))
    return program


def run_with_memory(xrt, model, mebibytes, *options):
    small = dataclasses.replace(xrt, environment={"XRT_EMULATOR_MEMORY_MB": str(mebibytes)})
    outputs = small.run(model, {"arg0": np.int32(0)}, *options)
    return [outputs[name] for name in sorted(outputs)]


def test_weights_are_freed_as_they_are_converted(xrt, tmp_path):
    """As stored they would not fit."""
    model = write_model(tmp_path, f=converting(8, 4 * MIB, 2 * MIB))
    assert run_with_memory(xrt, model, 26) == list(range(8))
    with pytest.raises(CommandError, match=r"needs 34\.0 MiB \(32\.0 for weights.* free of 26\.0"):
        run_with_memory(xrt, model, 26, "--mode", "stream")


def test_a_model_that_fits_only_as_stored_is_not_hoisted(xrt, tmp_path):
    model = write_model(tmp_path, f=converting(4, 2 * MIB, 8 * MIB))
    assert weight_bytes(xrt, model, "--rewrite", "hoist-all") == 32 * MIB
    assert run_with_memory(xrt, model, 24, "--rewrite", "hoist-all") == list(range(4))


def test_a_model_that_cannot_fit_is_refused_before_any_upload(xrt, tmp_path):
    model = write_model(tmp_path, f=converting(4, 4 * MIB, 4 * MIB))
    with pytest.raises(CommandError, match="MiB free of"):
        traced(xrt, tmp_path, "bench", model, MEMORY_MB=8)
    assert "memcpy" not in (tmp_path / "trace.jsonl").read_text()


def test_so_is_one_whose_functions_fit_only_one_at_a_time(tmp_path):
    model = write_model(tmp_path, **{name: converting(3, 4 * MIB, 4 * MIB, name) for name in "fg"})
    trace = tmp_path / "trace.jsonl"
    trace.touch()
    status, message = refusal(
        model, environment={"XRT_EMULATOR_MEMORY_MB": "22", "XRT_EMULATOR_TRACE": str(trace)}
    )
    assert status == 1
    assert re.search(r"24\.0 for weights.* free of 22\.0", message)
    assert "memcpy" not in trace.read_text()


def test_one_that_fits_only_with_copies_forwarded_and_nothing_hoisted_loads(tmp_path):
    def passing_on(operation, copies):
        program, body = Program(), FIRST_WORD.replace("%p1", "%p2")
        x, w = program.input("s32[]"), program.weight("w", np.ones(2 * MIB, np.int32))
        buffers = [program.temporary(f"s32[{2 * MIB}]") for _ in range(copies + 1)]
        start = program.fusion(operation, buffers[0], w, x if copies else w, body=body)
        end = program.fusion("first", program.output("s32[]"), buffers[-1], x, body=body)
        program.add(start, *map(copy, buffers, buffers[1:]), end)
        return program

    model = write_model(tmp_path, f=passing_on("first", 2), g=passing_on("add", 0), h=passing_on("mix", 0))
    with Server(model, "--contexts", 1, environment={"XRT_EMULATOR_MEMORY_MB": "20"}) as server:
        assert server.get("/v2/health/ready").status == 200


@pytest.mark.parametrize("names", ["f", "fgh"])
def test_functions_share_values_and_modules(xrt, tmp_path, names):
    model = write_model(tmp_path, **{name: layers(3) for name in names})
    assert calls_of_loading(xrt, tmp_path, model, "cuModuleLoad", "cuLaunchKernel", "cuMemcpyHtoD") == [
        2,
        3,
        1,
    ]


def test_functions_compiled_with_other_flags_share_no_values(xrt, tmp_path):
    flushing = layers(3)
    # The project's schema lacks the flags, which are field 14. Here they hold only xla_gpu_ftz, field 62.
    flushing.proto.hlo_module_with_config.config.MergeFromString(b"\x72\x03\xf0\x03\x01")
    model = write_model(tmp_path, f=layers(3), g=flushing)
    assert calls_of_loading(xrt, tmp_path, model, "cuLaunchKernel") == [6]


@pytest.mark.parametrize(("mebibytes", "hoisted"), [(24, 0), (64, 4)])
def test_the_first_function_leaves_room_for_one_that_reads_the_weights_as_stored(
    xrt, tmp_path, mebibytes, hoisted
):
    direct = Program()
    x = direct.input("s32[]")
    for index in range(4):
        w = direct.weight(f"w{index}", np.full(MIB, index, np.int32))
        direct.add(
            direct.fusion("first", direct.output("s32[]"), w, x, body=FIRST_WORD.replace("%p1", "%p2"))
        )
    model = write_model(tmp_path, f=converting(4, 4 * MIB, 2 * MIB), g=direct)
    assert calls_of_loading(xrt, tmp_path, model, "cuLaunchKernel", MEMORY_MB=mebibytes) == [hoisted]
