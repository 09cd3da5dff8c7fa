"""Requests on programs that no fixture has. application.c makes the calls."""

import subprocess

import pytest

from tests.support.command import BUILD
from tests.support.encode import Executable, elementwise, kernel, thunk
from tests.support.protos import message

FOREVER = 2**60


def run_application(test, program, mode, tmp_path):
    command = [BUILD / "tests/bin/runtime_application", test, program.write(tmp_path / "model.xla"), mode]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "1 test(s) run" in result.stdout


def counted(trips, *body):
    return thunk("while", body_thunk_sequence=list(body), trip_count=trips)


def endless(program, kind):
    out = program.output("s32[]")
    step = elementwise("add.s32 %y, %a, 1;", out, out)
    wait = thunk("infeed", dest_slices=[out])
    return {
        "counted": [counted(FOREVER, step)],
        "empty": [counted(FOREVER)],
        "nested": [counted(2000, counted(2000, counted(2000, counted(2000, step))))],
        "seeded": [counted(FOREVER, thunk("rng_seed", dest_buffer=program.temporary("u64[]")), step)],
        "before a host wait": [counted(FOREVER, step), wait],
        "queue": [wait],
    }[kind]


@pytest.mark.parametrize("test", ["times_out", "is_cancelled"])
@pytest.mark.parametrize("kind", ["counted", "empty", "nested", "seeded", "before a host wait", "queue"])
def test_a_request_that_would_not_end(test, kind, mode, tmp_path):
    program = Executable()
    program.add(*endless(program, kind))
    run_application(test, program, mode, tmp_path)


def test_a_buffer_at_the_end_of_its_mapping(mode, tmp_path):
    """As in XLA's scatters, the idle threads load before they check their bounds."""
    body = """
        mad.wide.u32 %p0, %i, 4, %p0;
        mad.wide.u32 %p1, %i, 4, %p1;
        ld.global.nc.u32 %r2, [%p0];
        add.s32 %r2, %r2, 1;
        setp.lt.u32 %t0, %i, 64;
        @%t0 st.global.u32 [%p1], %r2;
    """
    program = Executable()
    # Kernels that the module does not account for may be scatters.
    module = program.proto.hlo_module_with_config.hlo_module
    module.MergeFrom(message("HloModuleProto", entry_computation_id=1, computations=[{"id": 1}]))
    x, _ = program.input("s32[64]"), program.input("s32[64]")
    y, z = program.output("s32[64]"), program.output("s32[64]")
    program.add(
        kernel(body, [x, y], [y], block=128, name="first_scatter"),
        kernel(body, [y, z], [z], block=128, name="second_scatter"),
    )
    run_application("is_staged", program, mode, tmp_path)


def test_a_refused_update_costs_one_rebuild(tmp_path):
    program = Executable()
    program.add(thunk("rng_seed", dest_buffer=program.output("u64[]")))
    run_application("survives_refused_updates", program, "graph", tmp_path)
