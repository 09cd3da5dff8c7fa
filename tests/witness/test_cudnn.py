"""NVIDIA's cuDNN, with no GPU, gets a plan for every convolution, norm and attention."""

import functools

import pytest

from tests.support.cases import fixture
from tests.support.command import CommandError
from tests.thunks import test_dnn
from tests.thunks.arrays import Arrays, draw
from tests.thunks.convolutions import Window


def is_attention(execution):
    """Its plan is XLA's own."""
    return execution["plan"]["operationGraph"].get("finalizeMode", "").startswith("SDPA")


def executions(records):
    """Checks that the latest variant pack before each execution has every tensor of its plan."""
    uids = set()
    for record in records:
        if "uids" in record:
            uids = set(record["uids"])
        elif "plan" in record:
            tensors = record["plan"]["operationGraph"]["tensors"]
            assert {int(tensor["name"]) for tensor in tensors if not tensor["isVirtual"]} <= uids
            yield record


def check_plans(cudnn, run):
    """XLA's own descriptors differ from xrt's only in claiming an alignment of 32."""
    plans = list(executions(cudnn.observe(run)))
    assert plans
    if any(not each["is_precompiled"] and not is_attention(each) for each in plans):
        of_xla = executions(cudnn.observe(run, XRT_WITNESS_LIKE_XLA="1"))
        lost = [
            index
            for index, (ours, theirs) in enumerate(zip(plans, of_xla, strict=True))
            if theirs["is_precompiled"] > ours["is_precompiled"]
        ]
        assert not lost, "XLA would get a precompiled engine for these"
    return plans


def run_case(case, xrt):
    xrt.run(case.model, case.inputs_file, "--mode", "stream")


def run_program(program, xrt):
    program.run(xrt, program.values, "--mode", "stream")


def test_every_stored_case(cudnn, cases_by_library, subtests):
    cases = cases_by_library["cuDNN"]
    for word in ("conv", "norm", "attention", "residual"):
        assert any(word in str(case) for case in cases)
    for case in cases:
        with subtests.test(str(case)):
            check_plans(cudnn, functools.partial(run_case, case))


@pytest.mark.parametrize("name", ["attention_causal", "attention_decode", "attention_backward"])
def test_attention_is_planned_again_only_under_another_driver(cudnn, name):
    run = functools.partial(run_case, fixture(f"libraries/{name}"))
    stored, again = cudnn.observe(run), cudnn.observe(run, XRT_WITNESS_DRIVER="13010")
    assert {"heuristics": True} not in stored
    assert {"heuristics": True} in again
    graphs = [[each["plan"]["operationGraph"] for each in executions(records)] for records in (stored, again)]
    for before, after in zip(*graphs, strict=True):
        assert after["finalizeMode"] == before["finalizeMode"]
        for part in ("tensors", "nodes"):
            assert sorted(map(str, after[part])) == sorted(map(str, before[part]))


@pytest.mark.parametrize("make", test_dnn.PROGRAMS)
def test_every_encoded_program(cudnn, make):
    check_plans(cudnn, functools.partial(run_program, make()))


def test_a_side_input_keeps_a_precompiled_engine(cudnn):
    plans = check_plans(cudnn, functools.partial(run_program, test_dnn.residual_blocks()))
    assert [each["is_precompiled"] for each in plans] == [True, True]


def test_cudnn_does_refuse(cudnn):
    program = Arrays()
    x, w = program.given(draw("f32", 2, 8, 6, 6)), program.given(draw("f16", 4, 8, 3, 3))
    program.add(Window().thunk("forward", [x, w], [program.output("f64[2,4,4,4]")]))
    with pytest.raises(CommandError, match=r"CUDNN_STATUS_|heuristics suggest none"):
        cudnn.observe(functools.partial(run_program, program))
