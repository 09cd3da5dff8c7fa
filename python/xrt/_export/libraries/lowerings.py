"""Other lowerings for the primitives that JAX would hand to a library routine which xrt does not call."""

import contextlib
import dataclasses
import functools
from typing import Any
from unittest import mock

import jax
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
    return jax.vjp(lambda *inputs: tuple(_lstm(*inputs, lengths, **settings)), *inputs)[1](cotangents)


def substitute(changes: contextlib.ExitStack) -> None:
    rules = changes.enter_context(mock.patch.dict(mlir._platform_specific_lowerings["cuda"]))
    for primitive in _PORTABLE:
        rules.pop(primitive, None)
    convolution = rules[jax.lax.conv_general_dilated_p]
    rules[jax.lax.conv_general_dilated_p] = dataclasses.replace(
        convolution, rule=functools.partial(_convolve, convolution.rule)
    )
    if rnn.gpu_rnn:
        # Tracing would ask cuDNN, on a GPU, how much it keeps for the backward pass.
        sizes = mock.patch.object(rnn.gpu_rnn, "compute_rnn_workspace_reserve_space_sizes", lambda *_: (0, 1))
        changes.enter_context(sizes)
        mlir.register_lowering(rnn.rnn_fwd_p, mlir.lower_fun(_lstm_forward), platform="cuda")
        mlir.register_lowering(rnn.rnn_bwd_p, mlir.lower_fun(_lstm_backward), platform="cuda")
