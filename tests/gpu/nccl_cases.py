"""Write tests/fixtures/nccl: collectives over 1, 2, 4 and 8 devices. XLA would drop those over one."""

import json
from typing import Any

import numpy as np

from tests.support.cases import FIXTURES, Case
from tests.support.encode import Executable, kernel, thunk
from tests.support.protos import Buffer
from tests.support.tensors import numbered, write_tensors

_SIZE = 64
_SCALE = """mad.wide.u32 %p0, %i, 4, %p0; ld.global.s32 %r0, [%p0]; ld.global.s32 %r1, [%p1];
mad.lo.s32 %r0, %r0, %r1, %r0; mad.wide.u32 %p2, %i, 4, %p2; st.global.s32 [%p2], %r0;"""


def _collective(kind: str, ranks: int, source: Buffer, destination: Buffer, **fields: Any) -> Any:
    config = {
        "operand_element_type": ["s32"],
        "replica_groups": [range(ranks)],
        "group_mode": "COLLECTIVE_OP_GROUP_MODE_FLATTENED_ID",
    }
    buffer = {"element_count": source.size // 4, "source_buffer": source, "destination_buffer": destination}
    return thunk(kind, collective_config=config, buffers=[buffer], **fields)


def _executable(ranks: int) -> Executable:
    """Each rank scales the input by its number plus one. Every rank ends with the same outputs."""
    program = Executable(partitions=ranks)
    whole, part = f"s32[{_SIZE}]", f"s32[{_SIZE // ranks}]"
    given, total, largest = program.input(whole), program.output(whole), program.output(whole)
    rank, scaled, scattered = program.temporary("u32[]"), program.temporary(whole), program.temporary(part)
    program.add(
        thunk("partition_id", dest_buffer=rank),
        kernel(_SCALE, [given, rank, scaled], [scaled], block=_SIZE),
        _collective("all_reduce", ranks, scaled, total, reduction_kind="REDUCTION_KIND_SUM"),
        _collective("reduce_scatter", ranks, scaled, scattered, reduction_kind="REDUCTION_KIND_MAX"),
        _collective("all_gather", ranks, scattered, largest),
    )
    return program


def main() -> None:
    given = np.arange(_SIZE, dtype=np.int32) - _SIZE // 2
    for ranks in (1, 2, 4, 8):
        case = Case(FIXTURES / "nccl" / f"ranks_{ranks}")
        case.folder.mkdir(parents=True, exist_ok=True)
        _executable(ranks).write(case.model)
        scaled = np.stack([given * (rank + 1) for rank in range(ranks)])
        write_tensors(case.inputs_file, numbered("arg", [given]))
        expected = [scaled.sum(0, dtype=np.int32), scaled.max(0)]
        write_tensors(case.folder / "expected.safetensors", numbered("out", expected))
        description = {
            "about": "All-reduce, reduce-scatter and all-gather.",
            "devices": ranks,
            "tolerance": 0,
        }
        (case.folder / "case.json").write_text(json.dumps(description) + "\n")


if __name__ == "__main__":
    main()
