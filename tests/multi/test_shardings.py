"""Splitting and joining whole arrays, in each of XLA's encodings of a sharding."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.multi.programs import sharded
from tests.support.encode import copy, thunk

MANUAL = {"type": "MANUAL"}


def tiled(*sizes, devices=None, shape=(4,), order=(0,), **fields):
    listing = (
        {"tile_assignment_devices": devices}
        if devices
        else {"iota_reshape_dims": shape, "iota_transpose_perm": order}
    )
    return {"type": "OTHER", "tile_assignment_dimensions": sizes, **listing, **fields}


def named(axes, *dimensions, mesh=None, **fields):
    """An axis in a dimension is its index, or its index, pre-size and size."""

    def reference(axis):
        return {"mesh_axis_index": axis} if isinstance(axis, int) else (axis[0], axis[1:])

    lists = {name: [reference(axis) for axis in value] for name, value in fields.items()}
    splits = [{"axes": [reference(axis) for axis in dimension]} for dimension in dimensions]
    return {
        "named_sharding": {
            "mesh": {"axes": list(axes.items()), **(mesh or {})},
            "dim_shardings": splits,
            **lists,
        }
    }


XY = {"x": 2, "y": 2}

# The sharding, how many tiles lie along each dimension of the whole, and each partition's tile.
FORMS = {
    "replicated": ({}, (1, 1), [0, 0, 0, 0]),
    "columns": (tiled(1, 4), (1, 4), [0, 1, 2, 3]),
    "transposed iota": (tiled(2, 2, shape=(2, 2), order=(1, 0)), (2, 2), [0, 2, 1, 3]),
    "explicit order": (tiled(4, 1, devices=[2, 0, 3, 1]), (4, 1), [1, 3, 0, 2]),
    "partly replicated": (tiled(1, 2, 2, replicate_on_last_tile_dim=True), (1, 2), [0, 0, 1, 1]),
    "replicated subgroup": (
        tiled(2, 1, 2, devices=[0, 3, 1, 2], last_tile_dims=["REPLICATED"]),
        (2, 1),
        [0, 1, 1, 0],
    ),
    "manual subgroup": (tiled(1, 2, 2, last_tile_dims=["MANUAL"]), (2, 1, 2), [0, 2, 1, 3]),
    "manual": (MANUAL, (4, 1, 1), [0, 1, 2, 3]),
    "named": (named(XY, [1], [0]), (2, 2), [0, 2, 1, 3]),
    "named, two axes": (named(XY, [], [1, 0]), (1, 4), [0, 2, 1, 3]),
    "named, listed": (named(XY, [0], [], mesh={"device_ids": [3, 0, 1, 2]}), (2, 1), [0, 1, 1, 0]),
    "named, iota": (
        named({"x": 4}, [0], [], mesh={"iota_transform": ((2, 2), (1, 0))}),
        (4, 1),
        [0, 2, 1, 3],
    ),
    "named, part of an axis": (named({"x": 4}, [(0, 2, 2)], []), (2, 1), [0, 1, 0, 1]),
    "named, unreduced": (named(XY, [], [1], unreduced_axes=[0]), (2, 1, 2), [0, 1, 2, 3]),
    "named, empty": (named({}), (1, 1), [0, 0, 0, 0]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layout", ["", "{0,1}"])
def test_split_and_join(xrt, form, layout):
    sharding, counts, tiles = FORMS[form]
    program = sharded([sharding], [MANUAL, sharding])
    x = program.input(f"s16[2,3]{layout}")
    program.add(*(copy(x, program.output(f"s16[2,3]{layout}")) for _ in range(2)))
    part_shape = (1, 2, 3)[-len(counts) :]
    whole = np.arange(np.prod(counts) * 6, dtype=np.int16).reshape(np.multiply(counts, part_shape))
    parts, joined = program.run(xrt, [whole])
    for part, tile in zip(parts, tiles, strict=True):
        corner = np.multiply(np.unravel_index(tile, counts), part_shape)
        assert_array_equal(part, whole[tuple(map(slice, corner, corner + part_shape))].reshape(2, 3))
    assert_array_equal(joined, whole)


@pytest.mark.parametrize(
    "sharding", [{"type": "MAXIMAL", "tile_assignment_devices": [2]}, named({}, mesh={"device_ids": [2]})]
)
def test_result_on_one_device(xrt, sharding):
    program = sharded([], [sharding])
    program.add(thunk("partition_id", dest_buffer=program.output("u32[]")))
    assert program.run(xrt) == [2]


def test_replicas_add_a_first_dimension(xrt):
    program = sharded([], [tiled(2, shape=(2,))], replicas=3, partitions=2)
    program.add(
        *(thunk(kind, dest_buffer=program.output("u32[1]")) for kind in ("replica_id", "partition_id"))
    )
    assert_array_equal(program.run(xrt), np.indices((3, 2)))


@pytest.mark.parametrize(
    ("ids", "options", "gpus"),
    [([5, 2], [], [5, 2]), ([8, 9], [], [0, 1]), ([5, 2], ["--gpus", "3,1"], [3, 1])],
)
def test_device_assignment_chooses_the_gpus(xrt, tmp_path, ids, options, gpus):
    program = sharded([], [], partitions=2, static_device_assignment=[[number] for number in ids])
    text = xrt.output(
        "run", program.write(tmp_path / "model.xla"), "--device", xrt.device, "--mesh", *options
    )
    table = [line.split() for line in text.splitlines()[1:]]
    assert [(int(row[3]), int(row[5])) for row in table] == list(zip(ids, gpus, strict=True))


@pytest.mark.parametrize(
    ("partitions", "options", "message"),
    [
        (64, [], "needs 64 GPUs here, and there are 8"),
        (2, ["--gpus", "0"], "--gpus lists 1, and the program needs 2"),
        (2, ["--gpus", "1,1"], "GPU 1 is given twice"),
    ],
)
def test_wrong_gpus(xrt, partitions, options, message):
    assert message in sharded([], [], partitions=partitions).refusal(xrt, [], *options)


@pytest.mark.parametrize(
    ("sharding", "message"),
    [
        (tiled(3, 1), "do not make up the program's 4 partitions"),
        (tiled(-2, -2), "do not make up"),
        (tiled(4, 1, devices=[0, 1, 1, 3]), "each of its 4 devices once"),
        (tiled(4, 1, shape=(2, 2), order=(0, 2)), "each of its 2 axes once"),
        (tiled(1, 1, 4), "splits dimension 2, of 2"),
        (tiled(4, last_tile_dims=["MANUAL"] * 2), "more subgroups than axes"),
        ({"type": "MAXIMAL", "tile_assignment_devices": [4]}, "does not name one"),
        ({"type": "UNKNOWN"}, "not that of an array's sharding"),
        (named(XY, [0], [0]), "uses an axis twice"),
        (named(XY, [2], []), "an axis that its mesh lacks"),
        (named(XY, [(0, 2, 2)], []), "does not divide"),
    ],
)
def test_malformed(xrt, sharding, message):
    program = sharded([sharding], [])
    program.input("f32[2,3]")
    refusal = program.refusal(xrt)
    assert "the sharding of arg0" in refusal
    assert message in refusal
