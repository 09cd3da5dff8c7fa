"""Encoded programs for several devices, in which every rank has arrays of its own."""

import numpy as np

from tests.support.encode import Executable, thunk
from tests.support.protos import message

CROSS_REPLICA, CROSS_PARTITION, CROSS_BOTH, FLATTENED = range(4)
SUM, PRODUCT, MIN, MAX = range(1, 5)


def sharded(inputs, outputs, replicas=1, partitions=4, **config):
    """A program with these shardings. One alone stands for all the inputs, or all the outputs."""
    program = Executable(replicas, partitions)
    module = program.proto.hlo_module_with_config
    hlo = {
        "spmd_parameters_shardings": inputs,
        "spmd_output_sharding": message("OpSharding", type="TUPLE", tuple_shardings=outputs),
    }
    module.MergeFrom(message("HloModuleProtoWithConfig", hlo_module=hlo, config=config))
    return program


def manual(replicas=1, partitions=4):
    """Whole arrays have one row for each rank."""
    return sharded([{"type": "MANUAL"}], [{"type": "MANUAL"}], replicas, partitions)


def _buffer(source, destination):
    count = int(np.prod(source.shape.dimensions))
    return {"element_count": count, "source_buffer": source, "destination_buffer": destination}


def _config(buffers, groups, mode):
    types = [buffer.shape.type for buffer in buffers]
    return {"operand_element_type": types, "replica_groups": groups, "group_mode": mode}


def collective(kind, *pairs, groups=(), mode=CROSS_PARTITION, **fields):
    """A collective from each pair's first buffer to its second."""
    config = _config([source for source, _ in pairs], groups, mode)
    return thunk(kind, collective_config=config, buffers=[_buffer(*pair) for pair in pairs], **fields)


def half(kind, buffer, pairs, **fields):
    """A send or a receive."""
    config = _config([buffer], (), CROSS_PARTITION)
    return thunk(
        kind, collective_config=config, buffer=_buffer(buffer, buffer), source_target_pairs=pairs, **fields
    )


def rows(ranks, *shape, dtype=np.float32):
    """Small whole numbers that differ between ranks, so that every sum is exact."""
    return np.random.default_rng(ranks).integers(1, 5, (ranks, *shape)).astype(dtype)
