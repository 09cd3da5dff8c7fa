"""`xrt run` under mpirun, on this machine's loopback and shared memory."""

import dataclasses
import os
import re
import signal
import subprocess

import pytest

from tests.multi.programs import SUM, collective, manual
from tests.support.cases import fixture

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
SETTINGS = {"pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo", "odls_base_sigkill_timeout": "0"}
# Open MPI leaks, and its plugins are not built for the sanitizers.
ENVIRONMENT = {"LSAN_OPTIONS": "detect_leaks=0"} | {
    f"OMPI_MCA_{name}": value for name, value in SETTINGS.items()
}


def launched(xrt, *words):
    return dataclasses.replace(xrt, launcher=[*MPIRUN, *words], environment=ENVIRONMENT, timeout=60)


def test_tensor_parallel_transformer(xrt, mode):
    case = fixture("0.10.2/transformer_tensor_parallel")
    assert launched(xrt, "-np", "2").fault(case, "--mode", mode) is None


def test_two_gpus_in_each_process(xrt):
    assert launched(xrt, "-np", "2").fault(fixture("0.12.1/mesh_2x2"), "--mesh") is None


@pytest.mark.parametrize(
    ("case", "count", "message"),
    [
        ("0.10.2/all_reduce", "3", "4 devices, which 3 processes cannot share"),
        ("0.12.1/peer_all_reduce", "2", "is in another process"),
    ],
)
def test_refusals(xrt, case, count, message):
    assert message in launched(xrt, "-np", count).fault(fixture(case))


def test_another_program(xrt, tmp_path):
    commands = []
    for size in (2, 3):
        program = manual(partitions=2)
        x = program.temporary(f"f32[{size}]")
        program.add(collective("all_reduce", (x, x), reduction_kind=SUM, name="psum"))
        commands.append(["run", str(program.write(tmp_path / f"{size}.xla")), "--device", xrt.device])
    result = launched(xrt, "-np", "1", str(xrt.program), *commands[0], ":", "-np", "1")(*commands[1])
    assert result.returncode
    assert "connecting for all_reduce (psum): rank" in result.stderr
    assert "runs another program" in result.stderr


def test_killed_rank_ends_the_other(xrt, mode):
    """The second rank's shell outlives it, so mpirun sees nothing until the first gives up by itself."""
    case = fixture("0.10.2/transformer_tensor_parallel")
    bench = [xrt.program, "bench", case.model, "--device", xrt.device, "--mode", mode, "--calls", "1000000"]
    bench += ["--timeout", "3", "--mesh"]
    shell = ["sh", "-c", '"$@" & echo "victim $!"; wait; exec sleep 60', "sh"]
    with subprocess.Popen(
        [*MPIRUN, "-np", "1", *bench, ":", "-np", "1", *shell, *bench],
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        # Its number, and then the three lines of the mesh.
        lines = [job.stdout.readline() for _ in range(4)]
        os.kill(next(int(line.split()[1]) for line in lines if line.startswith("victim")), signal.SIGKILL)
        _, messages = job.communicate(timeout=30)
    assert job.returncode
    assert re.search("xrt: .*(is late or dead|is gone)", messages), messages
