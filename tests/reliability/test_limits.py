"""A file past a limit is refused under a memory cap."""

import zlib

import pytest

from tests.reliability.scale import measure
from tests.support.command import is_sanitized
from tests.support.encode import Executable, allocation, thunk
from tests.support.protos import message, raw_field

THUNKS, SIGNATURE = (
    message("GpuExecutableProto").DESCRIPTOR.fields_by_name[name].number
    for name in ("thunks", "program_shape")
)


def memory_cap(path):
    """What decoding may take, and 32 MiB for the process. A sanitizer reserves terabytes of address space."""
    return None if is_sanitized() else (64 << 20) + 64 * path.stat().st_size + (32 << 20)


def content(program=None, **fields):
    return message("GpuExecutableProto", (program or Executable()).finished(), **fields).SerializeToString()


def nested(depth, wrap):
    inner = b""
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def deep_thunks():
    return content() + nested(5000, lambda inner: raw_field(1, raw_field(2, inner))).replace(
        b"\x0a", bytes([THUNKS << 3 | 2]), 1
    )


def deep_tuples():
    return content() + raw_field(
        SIGNATURE, raw_field(1, nested(5000, lambda inner: raw_field(2, 13) + raw_field(4, inner)))
    )


def high_rank():
    return content(program_shape={"parameters": [f"f32[{','.join('1' * 65)}]"]})


def huge_shape():
    return content(program_shape={"parameters": [f"f32[{2**40},{2**40}]"]})


def huge_allocation():
    return content(buffer_allocations=[allocation(0, 2**48 + 1)])


def many_streams():
    program = Executable()
    y = program.output("s32[]")
    program.add(*(thunk("memzero", dest_buffer=y, stream=number) for number in range(257)))
    return content(program)


def many_devices():
    return content(Executable(replicas=2**10, partitions=2**10 + 1))


def many_empty_thunks():
    return content() + raw_field(THUNKS, raw_field(2, b"")) * 400_000


def many_wrappers():
    data = content()
    for _ in range(6):
        data = zlib.compress(data)
    return data


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (deep_thunks, "thunks nest more than 64 deep"),
        (deep_tuples, "tuples nest more than 16 deep"),
        (high_rank, "rank 65; the limit is 64"),
        (huge_shape, "shape"),
        (huge_allocation, "impossible size"),
        (many_streams, "limit of 256 streams"),
        (many_devices, "limit of 1048576 devices"),
        (many_empty_thunks, "over 64 times its size in memory"),
        (many_wrappers, "limit of 4 times"),
    ],
)
def test_a_file_past_a_limit_is_refused(make, text, tmp_path):
    path = tmp_path / "model.xla"
    path.write_bytes(make())
    _, refusal = measure(path, memory_cap(path))
    assert refusal.startswith("exit 1: XRT_MALFORMED")
    assert text in refusal.replace(str(path), "")
