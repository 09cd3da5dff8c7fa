"""Other lowerings for the primitives that JAX would hand to a library routine which xrt does not call."""

import contextlib
import dataclasses
import functools
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax._src.lib.mlir.dialects import hlo
from jax.experimental import rnn, sparse

# JAX has a lowering to XLA's own operations for each of these, which it uses on other platforms.
_PORTABLE = (
    *(
        getattr(sparse, f"{form}_{operation}_p")
        for form in ("coo", "csr")
        for operation in ("fromdense", "matmat", "matvec", "todense")
    ),
    sparse.bcoo_dot_general_p,
    sparse.bcsr_dot_general_p,
    linalg.symmetric_product_p,
)


def _stays_forward_int8(ctx: Any, kernel: Any, settings: dict[str, Any]) -> bool:
    """cuDNN has integer kernels only for forward int8 convolutions in two dimensions. XLA treats a
    convolution as a gradient if its window is larger than its output, dilated or reversed."""
    _, kernel_order, output_order = settings["dimension_numbers"]
    window = [ctx.avals_in[1].shape[axis] for axis in kernel_order[2:]]
    output = [ctx.avals_out[0].shape[axis] for axis in output_order[2:]]
    if ctx.avals_in[0].dtype != np.int8 or not 1 <= len(window) <= 2 or settings["batch_group_count"] > 1:
        return False
    if settings["feature_group_count"] > 1 or max(settings["window_strides"]) > 1:
        return True
    return (
        max(*settings["lhs_dilation"], *settings["rhs_dilation"]) == 1
        and getattr(kernel.owner, "name", None) != "stablehlo.reverse"
        and all(size <= room for size, room in zip(window, output, strict=True))
    )


def _convolve(original: Any, ctx: Any, image: Any, kernel: Any, **settings: Any) -> Any:
    """Sums of products of narrow integers are exact in f64, where cuDNN has every form of convolution."""
    dtype, (result,) = ctx.avals_in[0].dtype, ctx.avals_out
    if dtype.kind not in "iu" or dtype.itemsize > 2 or _stays_forward_int8(ctx, kernel, settings):
        return original(ctx, image, kernel, **settings)

    def convert(value: Any, to: Any) -> Any:
        element = mlir.dtype_to_ir_type(np.dtype(to))
        return hlo.convert(mlir.ir.RankedTensorType.get(value.type.shape, element), value)

    wide = ctx.replace(
        avals_in=[aval.update(dtype=np.dtype(np.float64)) for aval in ctx.avals_in],
        avals_out=[result.update(dtype=np.dtype(np.float64))],
    )
    (sums,) = original(wide, convert(image, np.float64), convert(kernel, np.float64), **settings)
    # Engines that work in the frequency domain come close to the integer without hitting it.
    return [convert(convert(hlo.round_nearest_even(sums), np.int64), result.dtype)]


def _update_cholesky(factor: Any, vector: Any) -> Any:
    """One Givens rotation for each row. JAX's portable lowering unrolls them, which does not scale."""

    def rotate(rest: Any, numbered_row: Any) -> Any:
        index, row = numbered_row
        length = jnp.hypot(row[index], rest[index])
        cosine = jnp.where(rest[index] == 0, 1, row[index] / length)
        sine = jnp.where(rest[index] == 0, 0, rest[index] / length)
        return cosine * rest - sine * row, cosine * row + sine * rest

    return jax.lax.scan(rotate, vector, (jnp.arange(len(vector)), factor))[1]


def _solve_perturbed(lower: Any, diagonal: Any, upper: Any, sides: Any) -> Any:
    """Elimination with row pivoting that moves tiny pivots away from zero, as inverse iteration needs."""

    def eliminate(held: Any, below: Any) -> Any:
        # A row is its three entries from the pivot's column on, and then its right-hand sides.
        swaps = abs(below[0]) * abs(held[:3]).sum() > abs(held[0]) * abs(below[:3]).sum()
        swaps |= (held[0] == 0) & (below[0] != 0)
        pivot, other = jnp.where(swaps, below, held), jnp.where(swaps, held, below)
        other -= jnp.where(other[0] == 0, 0, other[0] / pivot[0]) * pivot
        return other.at[:3].set(jnp.append(other[1:3], 0)), pivot

    def substitute_back(later: Any, row: Any) -> Any:
        rest = row[3:] - row[1] * later[0] - row[2] * later[1]
        overflows = abs(row[0]) <= jnp.maximum(abs(rest).max(), 1) * limits.tiny
        solution = rest / jnp.where(overflows, row[0] + jnp.copysign(shift, row[0].real), row[0])
        return (solution, later[0]), solution

    limits = jnp.finfo(diagonal.dtype)
    rows = jnp.column_stack([lower, diagonal, upper.at[-1].set(0), sides])
    last, rows = jax.lax.scan(eliminate, rows[0].at[:3].set(jnp.append(rows[0, 1:3], 0)), rows[1:])
    rows = jnp.vstack([rows, last])
    shift = jnp.maximum(limits.eps * abs(rows[:, :3]).max(), limits.tiny)
    return jax.lax.scan(substitute_back, (jnp.zeros_like(sides[0]),) * 2, rows, reverse=True)[1]


def _solve_tridiagonal(original: Any, ctx: Any, *operands: Any, **settings: Any) -> Any:
    if not settings.get("perturb_singular"):
        return original(ctx, *operands, **settings)
    batched = jnp.vectorize(_solve_perturbed, signature="(m),(m),(m),(m,n)->(m,n)")
    return mlir.lower_fun(batched, multiple_results=False)(ctx, *operands)


def _lstm(x: Any, h: Any, c: Any, weights: Any, lengths: Any, *, cudnn_allow_tf32: bool, **sizes: Any) -> Any:
    dropout = sizes.pop("dropout")
    if dropout:
        raise ValueError("jax.experimental.rnn.lstm can be exported only with dropout=0")
    with jax.default_matmul_precision("default" if cudnn_allow_tf32 else "highest"):
        return rnn.lstm_ref(x, h, c, *rnn.unpack_lstm_weights(weights, **sizes), lengths, dropout=0, **sizes)


def _lstm_forward(*operands: Any, **settings: Any) -> Any:
    return (*_lstm(*operands, **settings), np.zeros(1, np.float32))


def _lstm_backward(*operands: Any, **settings: Any) -> Any:
    cotangents, inputs, lengths = operands[:3], operands[3:7], operands[-1]
    return jax.vjp(lambda x, h, c, w: tuple(_lstm(x, h, c, w, lengths, **settings)), *inputs)[1](cotangents)


def substitute(changes: contextlib.ExitStack) -> None:
    rules = changes.enter_context(mock.patch.dict(mlir._platform_specific_lowerings["cuda"]))
    for primitive in _PORTABLE:
        rules.pop(primitive, None)
    for primitive, wrapper in (
        (jax.lax.conv_general_dilated_p, _convolve),
        (linalg.tridiagonal_solve_p, _solve_tridiagonal),
    ):
        entry = rules[primitive]
        rules[primitive] = dataclasses.replace(entry, rule=functools.partial(wrapper, entry.rule))
    update = mlir.lower_fun(_update_cholesky, multiple_results=False)
    mlir.register_lowering(linalg.cholesky_update_p, update, platform="cuda")
    if rnn.gpu_rnn:
        # Tracing would ask cuDNN, on a GPU, how much it keeps for the backward pass.
        sizes = mock.patch.object(rnn.gpu_rnn, "compute_rnn_workspace_reserve_space_sizes", lambda *_: (0, 1))
        changes.enter_context(sizes)
        mlir.register_lowering(rnn.rnn_fwd_p, mlir.lower_fun(_lstm_forward), platform="cuda")
        mlir.register_lowering(rnn.rnn_bwd_p, mlir.lower_fun(_lstm_backward), platform="cuda")
