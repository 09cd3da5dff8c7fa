"""Holds proto/ against the field tables of each JAX release."""

import functools

import pytest

from tests.schema import table
from tests.support.protos import descriptors

EXECUTABLE = ("xla.GpuExecutableProto", "xla.gpu.GpuExecutableProto")
THUNK = ("xla.ThunkProto", "xla.gpu.ThunkProto")
# Not part of a thunk's meaning beyond the fields that xrt reads.
PARTLY_READ = {"xla.ShapeProto", "xla.LayoutProto", "xla.BufferAllocationProto"}
SLICES = {"BufferAllocationSliceProto", "ShapedSliceProto"}
# What else each of xrt's types reads without loss. Bytes stand for whatever is decoded later, or in place.
ALSO_READS = {
    "bytes": {"string", "message"},
    "string": {"bytes"},
    "int32": {"enum"},
    "int64": {"int32", "uint32"},
    "uint64": {"uint32"},
}

# JAX 0.9.0 numbered sorts, collectives and dynamic copies differently.
RENUMBERED = "0.9.0"
RELEASES = [release for release in table.releases() if release != RENUMBERED]

each_release = pytest.mark.parametrize("release", RELEASES)
load = functools.cache(table.load)


@functools.cache
def ours():
    return table.from_descriptors(descriptors())


def pairs(release, root):
    """Our definitions beside a release's. The decoder tells a bare slice from a shaped one by itself."""
    theirs = load(release)
    slices = [(f"xla.{name}", other) for name in SLICES for other in theirs if other.endswith(f".{name}")]
    whole = {name: definition for name, definition in ours().items() if name[len("xla.") :] not in SLICES}
    return table.paired(whole, theirs, [root]) + table.paired(ours(), theirs, slices)


def can_read(owner, our_form, their_form):
    if owner == "xla.LiteralProto" and our_form == "bytes" and their_form.endswith("[]"):
        return True
    if our_form.endswith("[]") != their_form.endswith("[]"):
        return False
    our_type, their_type = our_form.removesuffix("[]"), their_form.removesuffix("[]")
    return their_type == our_type or their_type in ALSO_READS.get(our_type, ())


def retyped(release, root):
    theirs, faults = load(release), []
    for our_name, their_name in pairs(release, root):
        for number, field in ours()[our_name].fields.items():
            other = theirs[their_name].fields.get(number)
            if other and not can_read(
                our_name, table.wire_form(ours(), field), table.wire_form(theirs, other)
            ):
                faults.append(f"{our_name} {number}: {field}, but XLA has {other}")
    return faults


@each_release
def test_wire_types_agree(release):
    faults = retyped(release, EXECUTABLE)
    assert not faults, "\n".join(faults)


def test_the_comparison_notices_renumbering():
    assert any("CubSortThunkProto 1" in fault for fault in retyped(RENUMBERED, THUNK))


@each_release
def test_thunks_lack_no_field_or_enum_value(release):
    theirs = load(release)
    missing = [
        f"{our_name} lacks {number} {field}"
        for our_name, their_name in pairs(release, THUNK)
        if our_name not in PARTLY_READ
        for number, field in theirs[their_name].fields.items()
        if number not in ours()[our_name].fields
    ]
    assert not missing, "\n".join(missing)


def test_each_number_has_the_name_that_some_release_gives_it():
    names = {}
    for release in RELEASES:
        for our_name, their_name in pairs(release, EXECUTABLE):
            for number, field in load(release)[their_name].fields.items():
                names.setdefault((our_name, number), set()).add(field.name)
    faults = [
        f"{name} {number} is {field.name}, but XLA calls it {sorted(known)}"
        for name, definition in ours().items()
        for number, field in definition.fields.items()
        if (known := names.get((name, number))) and field.name not in known
    ]
    assert not faults, "\n".join(faults)


def test_no_message_escapes_the_comparison():
    compared = {name for release in RELEASES for name, _ in pairs(release, EXECUTABLE)}
    assert table.reachable(ours(), [EXECUTABLE[0]]).keys() == compared
