"""jaxlib's linear algebra targets, checked by multiplying their factors back together."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.ffi.calls import call, shape_of
from tests.support.encode import Executable
from tests.support.tensors import numbered

TYPES = ["f4", "f8", "c8", "c16"]


def draw(dtype, *shape):
    real, imaginary = np.random.default_rng(sum(shape)).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(matrices):
    return matrices.conj().mT


def positive_definite(dtype, batch, size):
    a = draw(dtype, batch, size, size)
    return a @ adjoint(a) + np.eye(size, dtype=dtype)


def solve(xrt, mode, target, operands, results, **attributes):
    """Runs a target on arrays, with results like the given ones. Those of rank 3 are column-major."""

    def shape(array):
        return shape_of(array) + ("{1,2,0}" if array.ndim == 3 else "")

    program = Executable()
    inputs = [program.input(shape(array)) for array in operands]
    program.add(call(target, inputs, [program.output(shape(array)) for array in results], **attributes))
    # Safetensors files cannot hold complex128.
    with tempfile.TemporaryDirectory() as folder:
        model, before, after = (Path(folder) / name for name in ("model.xla", "in.npz", "out.npz"))
        np.savez(before, **numbered("arg", operands))
        files = [program.write(model), "--inputs", before, "--output", after]
        xrt.output("run", *files, "--device", xrt.device, "--mode", mode)
        with np.load(after) as outputs:
            return [outputs[f"out{index}"] for index in range(len(results))]


def like(dtype, *shape):
    return np.empty(shape, dtype)


def assert_close(actual, expected):
    assert np.linalg.norm(actual - expected) <= 200 * np.finfo(actual.dtype).eps * np.linalg.norm(expected)


@pytest.fixture(params=[(dtype, batch) for dtype in TYPES for batch in (1, 3)], ids=str)
def case(request):
    """A type and a batch size, with modes spread over them."""
    dtype, batch = request.param
    return dtype, batch, "graph" if dtype in ("f4", "c16") else "stream"


def test_cholesky(xrt, case):
    dtype, batch, mode = case
    a, lower = positive_definite(dtype, batch, 7), dtype != "f8"
    factor, info = solve(xrt, mode, "cusolver_potrf_ffi", [a], [a, like("i4", batch)], lower=lower)
    assert not info.any()
    assert_close(np.tril(factor if lower else adjoint(factor)), np.linalg.cholesky(a))


def test_cholesky_flags_only_the_indefinite_matrix(xrt):
    a = np.float32([np.eye(3), np.diag([1, -1, 1])])
    _, info = solve(xrt, "graph", "cusolver_potrf_ffi", [a], [a, like("i4", 2)], lower=True)
    assert info.tolist() == [0, 2]


def permutations(pivots, length):
    result = np.tile(np.arange(length, dtype=np.int32), (len(pivots), 1))
    for order, swaps in zip(result, pivots, strict=True):
        for row, other in enumerate(swaps):
            if 0 <= other < length:
                order[[row, other]] = order[[other, row]]
    return result


@pytest.mark.parametrize("rows", [5, 8])
def test_lu(xrt, case, rows):
    dtype, batch, mode = case
    a = draw(dtype, batch, rows, 5)
    lu, pivots, info = solve(
        xrt, mode, "cusolver_getrf_ffi", [a], [a, like("i4", batch, 5), like("i4", batch)]
    )
    assert not info.any()
    product = (np.tril(lu, -1) + np.eye(rows, 5, dtype=dtype)) @ np.triu(lu[:, :5])
    assert_close(product, np.take_along_axis(a, permutations(pivots - 1, rows)[..., None], 1))


@pytest.mark.parametrize(("count", "length"), [(0, 3), (70, 70), (40, 2100)])
def test_pivots_to_permutation(xrt, mode, count, length):
    pivots = np.random.default_rng(0).integers(-2, length + 2, (3, count), np.int32)
    (result,) = solve(xrt, mode, "cu_lu_pivots_to_permutation", [pivots], [like("i4", 3, length)])
    np.testing.assert_array_equal(result, permutations(pivots, length))


def test_qr(xrt, case):
    dtype, batch, mode = case
    a = draw(dtype, batch, 8, 5)
    reflectors, tau = solve(xrt, mode, "cusolver_geqrf_ffi", [a], [a, like(dtype, batch, 5)])
    (q,) = solve(xrt, mode, "cusolver_orgqr_ffi", [reflectors, tau], [a])
    r = np.triu(reflectors)
    assert_close(q @ r[:, :5], a)

    left = batch == 1
    c, expected = (a, r) if left else (adjoint(r).copy(), adjoint(a))
    (product,) = solve(xrt, mode, "cusolver_ormqr_ffi", [reflectors, tau, c], [c], left=left, transpose=True)
    assert_close(product, expected)


@pytest.mark.parametrize(("size", "algorithm"), [(6, 0), (6, 1), (33, 2)])
def test_eigh(xrt, case, size, algorithm):
    dtype, batch, mode = case
    a, lower = positive_definite(dtype, batch, size), algorithm != 1
    results = [a, like(a.real.dtype, batch, size), like("i4", batch)]
    settings = {"lower": lower, "algorithm": np.uint8(algorithm)}
    triangle = np.tril(a) if lower else np.triu(a)
    vectors, values, info = solve(xrt, mode, "cusolver_syevd_ffi", [triangle], results, **settings)
    assert not info.any()
    assert_close(values, np.linalg.eigvalsh(a))
    assert_close(vectors * values[:, None] @ adjoint(vectors), a)


def decompose(xrt, mode, method, a, full, vectors=True):
    batch, rows, columns = a.shape
    rank = min(rows, columns)
    u, v = (like(a.dtype, batch, size, size if full else rank) for size in (rows, columns))
    results = [a, like(a.real.dtype, batch, rank), u, v, like("i4", batch)]
    settings = {"full_matrices": full, "compute_uv": vectors, "transposed": False}
    _, values, u, v, info = solve(xrt, mode, f"cusolver_{method}_ffi", [a], results, **settings)
    assert not info.any()
    assert_close(values, np.linalg.svd(a, compute_uv=False))
    return u[..., :rank], values, v if method == "gesvd" else adjoint(v[..., :rank])


@pytest.mark.parametrize(("method", "columns"), [("gesvdj", 9), ("gesvd", 4), ("gesvdp", 4)])
def test_svd(xrt, case, method, columns):
    dtype, batch, mode = case
    a = draw(dtype, batch, 7, columns)
    u, values, vh = decompose(xrt, mode, method, a, full=mode == "graph")
    assert_close(u * values[:, None] @ vh, a)


@pytest.mark.parametrize("method", ["gesvdj", "gesvd", "gesvdp"])
def test_singular_values_alone(xrt, method):
    decompose(xrt, "graph", method, draw("f4", 2, 5, 5), full=False, vectors=False)


def test_empty_matrices_succeed(xrt, mode):
    a = like("f4", 2, 0, 0)
    _, info = solve(xrt, mode, "cusolver_potrf_ffi", [a], [a, like("i4", 2)], lower=True)
    assert info.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("target", "operands", "results", "complaint"),
    [
        ("potrf", ["f32[3,4]"], ["f32[3,4]", "s32[]"], "not square"),
        ("potrf", ["f16[4,4]"], ["f16[4,4]", "s32[]"], "no routine for f16"),
        ("potrf", ["f32[4]"], ["f32[4]", "s32[]"], "fewer than 2 dimensions"),
        ("potrf", ["f32[2,4,4]"], ["f32[2,4,4]", "s32[]"], "status has 1 elements"),
        ("getrf", ["f32[4,4]"], ["f32[4,4]", "s32[3]", "s32[]"], "pivot list"),
        ("geqrf", ["f32[4,4]"], ["f64[4,4]", "f32[4]"], "output has 16 elements of f64"),
        ("orgqr", ["f32[4,2]", "f32[3]"], ["f32[4,2]"], "too many reflectors"),
        ("syevd", ["c64[4,4]"], ["c64[4,4]", "c64[4]", "s32[]"], "eigenvalue list"),
        ("gesvdj", ["f32[4,2]"], ["f32[4,2]", "f32[2]", "f32[4,2]", "f32[2,2]", "s32[]"], "its U has 8"),
        ("gesvdj", ["f32[4,2]"], ["f32[4,2]"], "takes 1 and 5"),
    ],
)
def test_refusals(xrt, target, operands, results, complaint):
    program = Executable()
    buffers = [[program.temporary(shape) for shape in shapes] for shapes in (operands, results)]
    program.add(call(f"cusolver_{target}_ffi", *buffers, lower=True, full_matrices=True, compute_uv=True))
    assert complaint in program.refusal(xrt)
