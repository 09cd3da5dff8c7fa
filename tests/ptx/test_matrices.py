"""Matrix instructions against NumPy. The layouts are written as the PTX manual gives them."""

import ml_dtypes
import numpy as np
import pytest

from tests.ptx.harness import run

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "s8": np.int8,
    "u8": np.uint8,
    "s32": np.int32,
}
G, T = np.divmod(np.arange(32)[:, None], 4)


def draw(t, *shape):
    return np.random.default_rng(shape).integers(0 if t == "u8" else -4, 5, shape).astype(DTYPES[t])


def fragment(matrix, run_length):
    """By lane. A thread holds runs of a row, first of rows g and g + 8, then further along."""
    rows, depth = matrix.shape
    runs = [
        matrix[G + row, start + T * run_length + np.arange(run_length)]
        for start in range(0, depth, 4 * run_length)
        for row in range(0, rows, 8)
    ]
    return np.concatenate(runs, axis=1)


def registers(pointer, first, array, store=False):
    """Code that moves each thread's row of `array`, and the list of its registers."""
    size, name = (8, "%d") if array.itemsize == 8 else (4, "%r")
    names = [f"{name}{first + i}" for i in range(array[0].nbytes // size)]
    code = f"mad.wide.u32 %d31, %i, {array[0].nbytes}, %a{pointer};"
    for i, register in enumerate(names):
        address = f"[%d31+{i * size}]"
        code += (
            f"st.b{8 * size} {address}, {register};" if store else f"ld.b{8 * size} {register}, {address};"
        )
    return code, "{" + ", ".join(names) + "}"


def multiply(instruction, a, b, c):
    per_word = max(4 // a.itemsize, 1)
    fragments = [fragment(a, per_word), fragment(b.T, per_word), fragment(c, 2)]
    (load_a, ra), (load_b, rb), (load_c, rc) = (registers(i, 8 * i, f) for i, f in enumerate(fragments))
    store, _ = registers(2, 16, fragments[2], store=True)
    return run(f"{load_a}{load_b}{load_c} {instruction} {rc}, {ra}, {rb}, {rc}; {store}", *fragments)


@pytest.mark.parametrize(
    ("m", "k", "d", "a", "b"),
    [
        (16, 8, "f32", "f16", "f16"),
        (16, 16, "f16", "f16", "f16"),
        (16, 16, "f32", "bf16", "bf16"),
        (16, 4, "f32", "tf32", "tf32"),
        (16, 8, "f32", "tf32", "tf32"),
        (16, 32, "f32", "e4m3", "e5m2"),
        (8, 16, "s32", "s8", "u8"),
        (16, 16, "s32", "u8", "s8"),
        (16, 32, "s32", "s8", "s8"),
        (8, 4, "f64", "f64", "f64"),
        (16, 16, "f64", "f64", "f64"),
    ],
)
def test_mma(m, k, d, a, b):
    left, right, addend = draw(a, m, k), draw(b, k, 8), draw(d, m, 8)
    actual = multiply(f"mma.sync.aligned.m{m}n8k{k}.row.col.{d}.{a}.{b}.{d}", left, right, addend)
    np.testing.assert_array_equal(actual, fragment(left.astype(float) @ right.astype(float) + addend, 2))


def test_tf32_drops_low_bits():
    a, b = np.full((16, 8), 1 + 2**-10 + 2**-11, np.float32), np.eye(8, dtype=np.float32)
    assert (multiply("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", a, b, 0 * a) == 1 + 2**-10).all()


def test_packed_integers():
    a, b = (np.random.default_rng(rows).integers(0, 256, (rows, 32), np.uint8) for rows in (16, 8))
    zeros = np.zeros((16, 8), np.int32)
    bits_a, bits_b = (np.unpackbits(x, axis=1).astype(int) for x in (a, b))
    actual = multiply("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc", a, b.T, zeros)
    np.testing.assert_array_equal(actual, fragment(bits_a @ bits_b.T, 2))
    nibbles_a, nibbles_b = (np.hstack([x & 15, x >> 4]).astype(int) for x in (a, b))
    actual = multiply("mma.sync.aligned.m16n8k64.row.col.s32.s4.u4.s32", a, b.T, zeros)
    np.testing.assert_array_equal(actual, fragment(((nibbles_a ^ 8) - 8) @ nibbles_b.T, 2))


def fill_shared(size):
    return f"""mov.u32 %r60, 0; fill: cvt.u64.u32 %d30, %r60; add.u64 %d30, %d30, %a0; ld.b32 %r61, [%d30];
        add.u32 %r62, %r60, %s; st.shared.b32 [%r62], %r61; add.u32 %r60, %r60, 4;
        setp.lt.u32 %p0, %r60, {size}; @%p0 bra fill; bar.sync 0;"""


@pytest.mark.parametrize("trans", ["", ".trans"])
def test_matrix_moves(trans):
    matrices = np.arange(256, dtype=np.uint16).reshape(4, 8, 8)
    expected = np.hstack([fragment(matrix.T if trans else matrix, 2) for matrix in matrices])
    store, names = registers(1, 0, expected, store=True)
    form = f"sync.aligned.m8n8.x4{trans}.shared.b16"
    load = fill_shared(512) + f"mad.lo.u32 %r9, %i, 16, %s; ldmatrix.{form} {names}, [%r9];"
    np.testing.assert_array_equal(run(load + store, matrices, 0 * expected, shared=512), expected)
    moves = "".join(f"movmatrix.sync.aligned.m8n8.trans.b16 %r{i}, %r{i};" for i in range(4))
    back = f"{moves} stmatrix.{form} [%r9], {names}; ld.shared.v4.b32 {names}, [%r9];"
    np.testing.assert_array_equal(
        run(load + back + store, matrices, 0 * matrices, shared=512), matrices.transpose(0, 2, 1)
    )


def lay_out(matrix, span, by_depth, leading, stride):
    """The image in shared memory of a matrix of 16-bit elements, indexed by [row or column, depth]."""
    mn, k = np.indices(matrix.shape)
    if span == 16:
        address = (
            mn // 8 * stride
            + k // 8 * leading
            + (mn % 8 * 16 + k % 8 * 2 if by_depth else k % 8 * 16 + mn % 8 * 2)
        )
    elif by_depth:
        address = mn // 8 * stride + mn % 8 * span + 2 * k
    else:
        address = 2 * mn // span * leading + 2 * mn % span + k // 8 * stride + k % 8 * span
    image = np.zeros(4096, matrix.dtype)
    image[(address ^ address // 128 % (span // 16) * 16) // 2] = matrix
    return image


@pytest.mark.parametrize("span", [16, 32, 64, 128])
@pytest.mark.parametrize("by_depth", [True, False])
def test_wgmma(span, by_depth):
    a, b, c = draw("f16", 64, 16), draw("f16", 16, 24), draw("f32", 64, 24)
    leading, stride = (128, 256) if span == 16 else (16, 8 * span) if by_depth else (16 * span, 8 * span)
    image = np.concatenate([lay_out(matrix, span, by_depth, leading, stride) for matrix in (a, b.T)])
    descriptor = {16: 0, 128: 1, 64: 2, 32: 3}[span] << 62 | stride >> 4 << 32 | leading >> 4 << 16

    def by_warp(matrix):
        return np.vstack([fragment(rows, 2) for rows in np.split(matrix, 4)])

    (load_a, ra), (load_c, rc) = registers(1, 0, by_warp(a)), registers(2, 8, by_warp(c))
    name, transposes = "wgmma.mma_async.sync.aligned.m64n24k16.f32.f16.f16", int(not by_depth)
    body = f"""{fill_shared(image.nbytes)} {load_a} {load_c}
        cvt.u64.u32 %d0, %s; shr.u64 %d0, %d0, 4; or.b64 %d0, %d0, {descriptor:#x}; add.u64 %d1, %d0, 512;
        wgmma.fence.sync.aligned;
        {name} {rc}, %d0, %d1, 0, 1, 1, {transposes}, {transposes};
        {name} {rc}, {ra}, %d1, 1, -1, -1, {transposes};
        {name} {rc}, {ra}, %d1, 1, 1, 1, {transposes};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        {registers(2, 8, by_warp(c), store=True)[0]}"""
    actual = run(body, image, by_warp(a), by_warp(c), block=128, shared=image.nbytes)
    np.testing.assert_array_equal(actual, by_warp(3 * a.astype(float) @ b))
