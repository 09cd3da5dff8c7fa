"""Serialized cuDNN graphs. Real plans need a GPU to compile, so these hold plans in the emulator's form."""

import json
import struct

import numpy as np
import pytest

from tests.support.cases import FIXTURES
from tests.support.encode import copy, thunk
from tests.support.protos import message
from tests.thunks.arrays import Arrays, draw

LENGTH = 8
FLOAT, DOUBLE, HALF, INT32, BFLOAT16, INT64 = 0, 1, 2, 4, 9, 10


def ubjson(value):
    """Like the frontend, this writes a float as its bits in hexadecimal, and a double as a number."""
    match value:
        case np.float32():
            return ubjson(struct.pack(">f", value).hex().upper())
        case float():
            return b"D" + struct.pack(">d", value)
        case int():
            return b"i" + struct.pack("b", value) if abs(value) < 128 else b"L" + struct.pack(">q", value)
        case str():
            return b"S" + ubjson(len(value)) + value.encode()
        case dict():
            return b"{" + b"".join(ubjson(str(key))[1:] + ubjson(item) for key, item in value.items()) + b"}"
    return b"[" + b"".join(map(ubjson, value)) + b"]"


def tensor(uid, kind=FLOAT, length=LENGTH, **flags):
    dimensions = {"902": [1, 1, length], "903": [length, length, 1]}
    return {"type": 17, "900": 16, "901": kind, **dimensions, "906": uid, **flags}


def scalar(uid, kind):
    return tensor(uid, kind, 1, **{"908": 1})


def graph_of_sum(result, first, *terms, **members):
    """result = first + each term. Keys are the numbers of cuDNN's attributes."""
    sums = [first, *(tensor(100 + i, **{"907": 1}) for i in range(len(terms) - 1)), result]
    add = {"type": 13, "750": {"type": 0, "0": 0, "1": FLOAT}}
    operations = [{**add, "751": sums[i], "752": term, "753": sums[i + 1]} for i, term in enumerate(terms)]
    engine = {"type": 2, "1300": {"type": 15, "801": operations}, "1301": 0}
    return {
        "cudnn_backend_data": json.dumps(
            {"xrt_emulator_plan": {"type": 5, "401": {"type": 3, "300": engine}}}
        ),
        "variant_pack_uids": [each["906"] for each in (result, first, *terms)],
        "fe_workspace_size": 0,
        **members,
    }


def add_graph(program, graph, inputs, outputs, **fields):
    name = f"graph {len(program.proto.dnn_compiled_graphs)}"
    content = graph if isinstance(graph, bytes) else ubjson(graph)
    program.proto.dnn_compiled_graphs.append(message("DnnCompiledGraphsEntry", key=name, value=content))
    written = [False] * len(inputs) + [True] * len(outputs)
    program.add(thunk("cudnn", fingerprint=name, args=[*inputs, *outputs], output_args=written, **fields))


X = draw("f32", LENGTH)


def test_values_in_both_of_the_frontends_forms(xrt, mode):
    program = Arrays()
    common = [(INT64, 0, 1000), (INT32, 1, -300), (HALF, 2, np.float32(20.5)), (FLOAT, 3, np.float32(0.125))]
    older, newer = [(BFLOAT16, 4, np.float32(-7))], [(DOUBLE, 4, 2.5), (BFLOAT16, 5, np.float32(-7))]
    for values, form in [(common + older, lambda entries: list(entries.items())), (common + newer, dict)]:
        entries = {10 + i: {"index": index, "value": value} for i, (_, index, value) in enumerate(values)}
        terms = [scalar(10 + i, kind) for i, (kind, _, _) in enumerate(values)]
        graph = graph_of_sum(tensor(2), tensor(1), *terms, pass_by_values=form(entries))
        y = program.expect("f32", X + sum(value for _, _, value in values))
        add_graph(program, graph, [program.given(X)], [y, program.temporary("u8[0]")])
    program.check(xrt, mode)


def test_aliases_and_the_frontends_workspace(xrt, mode):
    program = Arrays()
    pair, slopes = draw("f32", 2, LENGTH), draw("f32", LENGTH, seed=1)
    members = {
        "variant_pack_replacements": [[1, [5, 4 * LENGTH]]],
        "workspace_modifications": [
            [6, [0, 64, list(slopes)]],
            [7, [1, 128, [np.float32(32)]]],
            [8, [2, 0, []]],
        ],
        "fe_workspace_size": 256,
    }
    graph = graph_of_sum(tensor(2), tensor(5), tensor(6), tensor(7), **members)
    outputs = [program.expect("f32", pair[1] + slopes), program.temporary("u8[256]")]
    add_graph(program, graph, [program.given(pair)], outputs)
    program.check(xrt, mode)


def test_outputs_are_zeroed_on_request(xrt, mode):
    program = Arrays()
    y = program.expect("f32", np.concatenate([2 * X, np.zeros(LENGTH)]))
    program.add(copy(program.given(np.ones(2 * LENGTH, "f4")), y))
    graph = graph_of_sum(tensor(3), tensor(1), tensor(2))
    add_graph(program, graph, [program.given(X), program.given(X)], [y], should_memzero=True)
    program.check(xrt, mode)


def test_dropout_gets_its_seed_and_a_new_offset_for_each_run(xrt, mode):
    program = Arrays()
    y = program.expect("f32", X + 3 * 1000 + 16 + 32 + 48)
    total = program.temporary(f"f32[{LENGTH}]")
    program.add(copy(program.given(X), total))
    graph = graph_of_sum(tensor(2), tensor(1), scalar(3, INT64), scalar(4, INT64))
    add_graph(program, graph, [total], [y], sdpa_dropout_seed=1000)
    body = [program.proto.thunks.pop(), copy(y, total)]
    loop = {"condition_result_buffer_index": program.temporary("pred[]"), "condition_thunk_sequence": []}
    program.add(thunk("while", body_thunk_sequence=body, trip_count=3, **loop))
    program.check(xrt, mode)


def test_no_two_requests_share_a_dropout_offset(mode):
    program = Arrays()
    zeros = np.zeros(LENGTH, "f4")
    graph = graph_of_sum(tensor(2), tensor(1), scalar(4, INT64))
    add_graph(program, graph, [program.given(zeros)], [program.expect("f32", zeros)], sdpa_dropout_seed=0)
    (offsets,) = program.requests(mode)
    assert offsets[:, 0].tolist() == list(range(16, 16 * 13, 16))


def changed(**members):
    return graph_of_sum(
        tensor(2), tensor(1), tensor(5), **{"variant_pack_replacements": [[1, [5, 0]]], **members}
    )


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (ubjson(changed())[:-9], "not a UBJSON object"),
        (b"{i\1a" + b"[" * 100000, "not a UBJSON object"),
        (b"{i\1a[$Z#L\x7f" + b"\xff" * 7 + b"}", "not a UBJSON object"),
        (changed(fe_workspace_size=-1), "fe_workspace_size"),
        (changed(pass_by_values=[[9, {"index": 6, "value": 1}]]), "pass_by_values"),
        (changed(workspace_modifications=[[9, [1, 0, [np.float32(4)]]]]), "workspace_modifications"),
        (changed(variant_pack_replacements=[[1, [5, 4 * LENGTH]]]), "needs tensor 5"),
        (changed(fe_workspace_size=4096), "needs 4096 bytes of workspace"),
        (changed(cudnn_backend_data="{}"), "compile the program with this GPU model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(xrt, graph, words):
    program = Arrays()
    add_graph(program, graph, [program.given(X)], [program.expect("f32", X)])
    assert words in program.refused(xrt)


def test_a_file_compiled_with_no_gpu_lacks_its_graph(xrt):
    result = xrt("run", FIXTURES / "refuse" / "cudnn_graph_missing.xla", "--device", xrt.device)
    assert result.returncode == 1
    assert "cuDNN graph" in result.stderr
    assert "compile with xrt.export" in result.stderr
