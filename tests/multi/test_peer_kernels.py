"""Collectives that XLA compiled into kernels. The stored cases and test_team.c run real ones."""

import pytest
from numpy.testing import assert_array_equal

from tests.multi.programs import MAX, collective, manual, rows

SCRATCH = {"size_bytes": 256}
INPUT, SCRATCH_TABLE = 0, 4


def test_one_that_states_its_reduction_runs_on_nccl(xrt, mode):
    program = manual()
    program.add(
        collective(
            "collective_kernel", (program.input("f32[3]"), program.output("f32[3]")), reduction_kind=MAX
        )
    )
    data = rows(4, 3)
    assert_array_equal(program.run(xrt, [data], "--mode", mode)[0], [data.max(0)] * 4)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"scratch_buffers": []}, "0 scratch buffers"),
        (
            {"scratch_buffers": [{"size_bytes": -1, "should_double_buffer": True}]},
            "more peer memory than any GPU",
        ),
        ({"scratch_buffers": [{"requires_multimem": True}]}, "xla_gpu_experimental_use_collective_kernels"),
        ({"output_buffer_specs": [{"requires_multimem": True}]}, "operands in symmetric memory"),
        ({"argument_descriptors": [(INPUT, 1)]}, "argument 0 is a buffer that it lacks"),
        ({"argument_descriptors": [(SCRATCH_TABLE, -1)]}, "argument 0 is a buffer that it lacks"),
        ({"argument_descriptors": [(5, 0)]}, "an unknown kind of argument"),
        (
            {"scratch_buffers": [SCRATCH] * 2, "copy_input_to_scratch": True},
            "does not fit its scratch buffer",
        ),
        ({}, "grid, block, cluster or shared memory is impossible"),
    ],
)
def test_malformed(xrt, spec, message):
    program = manual()
    x = program.temporary("f32[100]")
    program.add(collective("collective_kernel", (x, x), kernel_spec={"scratch_buffers": [SCRATCH], **spec}))
    assert message in program.refusal(xrt)
