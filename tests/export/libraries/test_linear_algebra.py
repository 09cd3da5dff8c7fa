"""The linear algebra that JAX gives to cuSOLVER, cuSPARSE, LAPACK and kernels of its own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import rnn, sparse
from jax.experimental.sparse.linalg import spsolve
from jax.lax import linalg

import xrt as package
from tests.export.support import assert_same, exported, normal

TOLERANCE = 1e-4


def check(path, function, *arguments, tolerance=TOLERANCE):
    assert_same(exported(path, function, *arguments)(*arguments), jax.jit(function)(*arguments), tolerance)


def draw(dtype, *shape):
    return normal(*shape) if dtype == "f4" else (normal(*shape) + 1j * normal(*shape)).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_eigenvectors(tmp_path, dtype):
    def decompose(a):
        return tuple(jnp.linalg.eig(a)), tuple(linalg.eig(a)), jnp.linalg.eigvals(a)

    a = draw(dtype, 3, 7, 7)
    a[2, 1, 1] = np.nan
    (values, right), on_host, only_values = exported(tmp_path, decompose, a)(a)
    assert all(np.isnan(result[2]).all() for result in (values, right, *on_host, only_values))
    assert_same(only_values[:2], values[:2], TOLERANCE)
    for w, vectors in ((values, right), on_host[::2]):
        assert_same((a @ vectors)[:2], (vectors * w[:, None])[:2], TOLERANCE)
        assert_same(np.linalg.norm(vectors[:2], axis=1), np.ones((2, 7), "f4"), TOLERANCE)
    left = on_host[1][:2].conj().mT
    assert_same(left @ a[:2], on_host[0][:2, :, None] * left, TOLERANCE)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_reductions_and_solves(tmp_path, dtype):
    def everything(a, b):
        hermitian = a + a.conj().mT
        diagonals = a[:, 0].at[:, 0].set(0), a[:, 1] + 9, a[:, 2].at[:, -1].set(0)
        return (
            linalg.tridiagonal(hermitian),
            linalg.tridiagonal(hermitian[0], lower=False)[1:],
            linalg.tridiagonal_solve(*diagonals, b),
            linalg.tridiagonal_solve(*diagonals, b[..., :1]),
            tuple(jax.scipy.linalg.qr(b, pivoting=True, mode="economic")),
            tuple(jax.scipy.linalg.qr(b[0].T, pivoting=True)),
        )

    check(tmp_path, everything, draw(dtype, 2, 6, 6), draw(dtype, 2, 6, 3))


def test_updates_and_roots(tmp_path):
    def everything(a, v):
        roots = jnp.roots(v, strip_zeros=False)
        return (
            jnp.sort(abs(roots)),
            linalg.cholesky_update(jnp.triu(a) + 9 * jnp.eye(9), v),
            linalg.symmetric_product(a, a + a.T, alpha=2.0, beta=0.5, symmetrize_output=True),
        )

    with jax.default_matmul_precision("highest"):
        check(tmp_path, everything, normal(9, 9), normal(9))


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="an older JAX has no perturb_singular")
def test_a_perturbed_solve_pivots_and_finds_the_null_vector_of_a_singular_system(tmp_path):
    def solve(*arguments):
        return linalg.tridiagonal_solve(*arguments, perturb_singular=True)

    beside, sides = np.array([[0, 1, 1, 1, 1]] * 2, "f4"), normal(2, 5, 2)
    arguments = beside, np.array([[0, 3, -1, 0, 2], [1, 2, 2, 2, 1]], "f4"), beside[:, ::-1].copy(), sides
    regular, singular = exported(tmp_path, solve, *arguments)(*arguments)
    assert_same(regular, solve(*arguments)[0], TOLERANCE)
    assert_same(singular[:, 0] / singular[0, 0], np.array([1, -1, 1, -1, 1], "f4"), TOLERANCE)


def test_sparse_products(tmp_path):
    def everything(a, b):
        forms = [form.fromdense(a, nse=20) for form in (sparse.CSR, sparse.COO)]
        return [(each @ b, each @ b[:, 0], each.todense()) for each in forms], forms[0].T @ b

    a = normal(6, 6) * (np.arange(36).reshape(6, 6) % 5 < 2)
    check(tmp_path, everything, a, normal(6, 3))


def test_sparse_solve(tmp_path):
    a = np.eye(40, dtype="f4") * 5 + np.eye(40, k=3, dtype="f4") - np.eye(40, k=-7, dtype="f4")
    matrix, b = sparse.CSR.fromdense(a), normal(40)
    values, columns, starts = map(np.asarray, (matrix.data, matrix.indices, matrix.indptr))
    model = exported(tmp_path, lambda *arguments: spsolve(*arguments), values, columns, starts, b)
    with pytest.raises(package.Error, match="singular"):
        model(0 * values, columns, starts, b)
    with pytest.raises(package.Error, match="out of order or range"):
        model(values, columns + 1, starts, b)
    assert_same(a @ model(values, columns, starts, b), b, TOLERANCE)


def test_integer_convolutions_that_xla_takes_for_gradients(tmp_path, xrt):
    def everything(x, w):
        convolve = lambda x, w, **more: lax.conv_general_dilated(  # noqa: E731
            x, w, (1, 1), [(0, 0)] * 2, preferred_element_type="i4", **more
        )
        small = w[..., :2, :2]
        return (
            lax.conv(x, w, (1, 1), "VALID"),
            convolve(x, w),
            convolve(x, small, rhs_dilation=(2, 2)),
            convolve(x, small[..., ::-1, ::-1], lhs_dilation=(2, 2)),
            convolve(x.astype("i2"), small.astype("i2")),
        )

    x, w = (np.random.default_rng(seed).integers(-128, 128, (4, 4, 5, 5), "i1") for seed in (0, 1))
    check(tmp_path, everything, x, w)


def test_a_forward_int8_convolution_stays_one(tmp_path, xrt):
    x, w = np.ones((1, 4, 8, 8), "i1"), np.ones((4, 4, 3, 3), "i1")
    check(tmp_path, lambda x, w: lax.conv(x, w, (1, 1), "SAME", preferred_element_type="f4"), x, w)
    assert "f64" not in xrt.output("inspect", tmp_path)


def test_lstm(tmp_path):
    sizes = {"input_size": 3, "hidden_size": 4, "num_layers": 1, "bidirectional": False}
    lengths, state = np.array([5, 2], "i4"), normal(1, 2, 4)

    def fused(x, weights):
        return rnn.lstm(x, state, state, weights, lengths, 3, 4, 1, 0.0, False)

    def plain(x, weights):
        return rnn.lstm_ref(
            x, state, state, *rnn.unpack_lstm_weights(weights, **sizes), lengths, dropout=0, **sizes
        )

    def with_gradient(lstm):
        return lambda *arguments: jax.value_and_grad(lambda *a: (lstm(*a)[0] ** 2).sum(), (0, 1))(*arguments)

    arguments = normal(2, 5, 3), normal(rnn.get_num_params_in_lstm(**sizes))
    assert_same(
        exported(tmp_path, with_gradient(fused), *arguments)(*arguments),
        jax.jit(with_gradient(plain))(*arguments),
        1e-2,
    )
