"""xrt's sort, top-k and scan kernels, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

from tests.ffi.calls import call, shape_of
from tests.support.encode import Executable, thunk

BF16 = ml_dtypes.bfloat16
TILE = 4096


def draw(dtype, *shape):
    """Values over the type's whole range, with many ties, and both zeros and infinities among floats."""
    generator = np.random.default_rng(sum(shape))
    size = np.dtype(dtype).itemsize
    pool = generator.integers(0, 256, (max(shape[-1] // 3, 4), size), np.uint8).view(dtype).ravel()
    if np.dtype(dtype).kind not in "iu":
        pool[:4] = [0.0, -0.0, np.inf, -np.inf]
        with np.errstate(invalid="ignore"):
            pool[np.isnan(pool)] = 0.0
    return generator.choice(pool, shape)


def stable_order(keys, descending, zeros_differ=False):
    exact = keys if keys.dtype.kind in "iu" else keys.astype(np.float64)
    ranks = 2 * np.unique(exact, return_inverse=True)[1].reshape(keys.shape)
    if zeros_differ and keys.dtype.kind not in "iu":
        ranks -= (exact == 0) & np.signbit(exact)
    return np.argsort(-ranks if descending else ranks, axis=-1, kind="stable")


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.view(f"u{actual.itemsize}"), expected.view(f"u{actual.itemsize}"))


def check_sort(xrt, mode, arrays, descending, scratch_bytes=1, as_thunk=False):
    program = Executable()
    inputs = [program.input(shape_of(array)) for array in arrays]
    outputs = [program.output(shape_of(array)) for array in arrays]
    scratch = program.temporary(f"u8[{scratch_bytes}]")
    settings = {"descending": descending, "batch_size": len(arrays[0])}
    if as_thunk:
        program.add(thunk("cub_sort", operands=inputs, results=outputs, scratch=scratch, **settings))
    else:
        target = "xla.gpu.ext.cub_sort_" + ("pairs" if len(arrays) == 2 else "keys")
        program.add(call(target, inputs, [*outputs, scratch], **settings))
    order = stable_order(arrays[0], descending)
    for result, array in zip(program.run(xrt, arrays, "--mode", mode), arrays, strict=True):
        assert_same_bits(result, np.take_along_axis(array, order, -1))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("key", ["u1", "i1", "u2", "i2", "f2", BF16, "u4", "i4", "f4", "u8", "i8", "f8"])
def test_sorts_every_key_type(xrt, key, descending):
    check_sort(xrt, "stream", [draw(key, 3, 700), draw("u4", 3, 701)[:, 1:].copy()], descending)


@pytest.mark.parametrize(
    ("key", "value", "rows", "length"),
    [
        ("i4", None, 1, 1),
        ("u1", "u8", 600, 3),
        ("f2", "u1", 2, TILE),
        ("u1", "u2", 2, TILE + 1),
        ("f4", "u4", 1, 2 * TILE + 100),
        ("f8", None, 1, TILE + 9),
        ("i2", "u8", 3, TILE + 700),
    ],
)
def test_sorts_rows_of_every_size(xrt, mode, key, value, rows, length):
    values = [np.arange(rows * length).astype(value).reshape(rows, length)] if value else []
    is_graph = mode == "graph"
    check_sort(xrt, mode, [draw(key, rows, length), *values], is_graph, 400_000 if is_graph else 1, is_graph)


def test_sorts_more_chunks_than_a_warp_has_lanes(xrt):
    check_sort(xrt, "stream", [draw("i1", 1, 32 * TILE + 5)], False)


def check_top_k(xrt, mode, array, k, encode, zeros_differ=True):
    program = Executable()
    rows = len(array)
    buffers = [program.input(shape_of(array)), program.output(shape_of(array[:, :k]))]
    program.add(encode(*buffers, program.output(f"s32[{rows},{k}]")))
    values, columns = program.run(xrt, [array], "--mode", mode)
    order = stable_order(array, True, zeros_differ)[:, :k]
    np.testing.assert_array_equal(columns, order)
    assert_same_bits(values, np.take_along_axis(array, order, -1))


@pytest.mark.parametrize(
    ("dtype", "rows", "length", "k"),
    [
        ("f4", 5, 100, 100),
        ("f4", 2, 2 * TILE + 3, 40),
        (BF16, 1, 5 * TILE, 1000),
        (BF16, 2, TILE + 500, 1500),
        ("f4", 1, TILE + 1, 2000),
        ("u8", 1, TILE + 50, 1),
        ("i1", 1, 2 * TILE, 300),
    ],
)
def test_select_k(xrt, mode, dtype, rows, length, k):
    def encode(*buffers):
        sizes = {"batch_size": rows, "num_elements": length, "k": k}
        return thunk("select_k", args=buffers, dtype=buffers[0].shape.type, **sizes)

    check_top_k(xrt, mode, draw(dtype, rows, length), k, encode)


def in_process_kernel(symbol, buffers, length, k):
    def pointer(index):
        return {"relocations": [{"kind": "kind_bits64_absolute", "argument_index": index}]}

    def number(value):
        return {"data": value.to_bytes(8, "little")}

    packing = [pointer(0), number(length), pointer(1), pointer(2), number(k)]
    loader = {"in_process_symbol": symbol, "arity": 5, "kernel_args_packing_spec": packing}
    launch = {"kernel_spec": loader, "block_dims": buffers[0].shape.dimensions[0], "thread_dims": 1024}
    return thunk("custom_kernel", args=buffers, written=[False, True, True], custom_kernel=launch)


def test_top_k_symbol_breaks_ties_by_column(xrt, mode):
    array = np.zeros((2, TILE + 20), BF16)
    array[0, -1] = 1
    symbol = "topk_k16_bfloat16_uint16_t"
    check_top_k(xrt, mode, array, 11, lambda *buffers: in_process_kernel(symbol, buffers, TILE + 20, 11))


@pytest.mark.parametrize("order", ["TOTAL", "PARTIAL"])
def test_top_k_call_orders_zeros_as_asked(xrt, order):
    def encode(x, *results):
        return call("__gpu$TopK", [x], results, order=order, is_stable=True)

    check_top_k(xrt, "graph", np.float32([[-0.0, -1, 0.0, 2, -0.0]]), 3, encode, order == "TOTAL")


def scan_call(x, y, scratch, **changes):
    rows, length = x.shape.dimensions
    sizes = {"vector_length": 1, "row_length": length, "column_length": rows}
    settings = {**sizes, "kind": np.int32(1), "is_reverse": False, **changes}
    return call("xla.gpu.ext.cub_scan", [x], [y, scratch], **settings)


@pytest.mark.parametrize(
    ("dtype", "rows", "length"),
    [
        ("i1", 700, 7),
        ("u2", 3, 1),
        ("i4", 2, 2 * TILE + 1),
        ("u8", 1, TILE + 17),
        ("f2", 3, TILE),
        (BF16, 5, 1000),
        ("f4", 1, 3 * TILE - 1),
        ("f8", 2, TILE + 5),
    ],
)
def test_scan(xrt, mode, dtype, rows, length):
    is_integer = np.dtype(dtype).kind in "iu"
    array = draw(dtype, rows, length) if is_integer else (draw("i1", rows, length) // 16).astype(dtype)
    program = Executable()
    x, y, scratch = (
        program.input(shape_of(array)),
        program.output(shape_of(array)),
        program.temporary("u8[64]"),
    )
    if rows == 1:
        slices = {"input_slice": x, "output_slice": y, "scratch_slice": scratch}
        program.add(thunk("cub_scan", type=x.shape.type, num_elements=length, **slices))
    else:
        program.add(scan_call(x, y, scratch))
    expected = np.cumsum(array, -1, dtype) if is_integer else np.cumsum(array.astype("f8"), -1).astype(dtype)
    assert_same_bits(program.run(xrt, [array], "--mode", mode)[0], expected)


def sort_call(x, y, scratch, rows=2):
    return call("xla.gpu.ext.cub_sort_keys", [x], [y, scratch], descending=False, batch_size=rows)


def select_k(*buffers, k):
    return thunk("select_k", args=buffers, dtype="f32", batch_size=2, num_elements=8, k=k)


@pytest.mark.parametrize(
    ("encode", "complaint"),
    [
        (lambda x, y, t: sort_call(x, y, t, rows=3), "16 keys do not make 3 rows"),
        (lambda x, y, t: sort_call(x, y, t, rows=0), "do not make 0 rows"),
        (lambda x, y, t: sort_call(y, y, t), "overlaps"),
        (lambda x, y, t: sort_call(x, y.view("f32[8]"), t), "key output has 8 elements"),
        (lambda x, y, t: sort_call(x.view("c64[8]"), y.view("c64[8]"), t), "radix sort of c64"),
        (lambda x, y, t: call("xla.gpu.ext.cub_sort_keys", [x], [y, t]), 'attribute "batch_size"'),
        (lambda x, y, t: call("xla.gpu.ext.cub_sort_keys", [], []), "0 operands and 0 results"),
        (lambda x, y, t: select_k(x, y, t, k=9), "takes 9 of 8"),
        (lambda x, y, t: select_k(x, y, t.view("u8[8]"), k=2), "index output"),
        (lambda x, y, t: select_k(x, y, t.view("u8[32]", 1), k=2), "misaligned"),
        (lambda x, y, t: in_process_kernel("cutlass_gemm", [x, y, t], 8, 2), "cutlass_gemm"),
        (lambda x, y, t: in_process_kernel("topk_k2_float_uint32_t", [x, y, t], 2**40, 2), "out of range"),
        (lambda x, y, t: scan_call(x, y, t, is_reverse=True), "not a forward sum"),
        (lambda x, y, t: scan_call(x, y, t, row_length=9), "input"),
    ],
)
def test_refusals(xrt, encode, complaint):
    program = Executable()
    program.add(encode(program.input("f32[2,8]"), program.output("f32[2,8]"), program.temporary("u8[64]")))
    assert complaint in program.refusal(xrt, [np.zeros((2, 8), np.float32)])
