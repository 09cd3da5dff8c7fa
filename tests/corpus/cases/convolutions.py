"""Convolutions and normalisation through cuDNN."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from tests.corpus.layers import convolve
from tests.corpus.program import TF32, Draw, Program


def layer_norm_cudnn(draw: Draw) -> Program:
    """Layer normalisation through cuDNN."""

    def function(x: Array, gain: Array, bias: Array) -> Array:
        mean = x.mean(-1, keepdims=True)
        variance = jnp.square(x).mean(-1, keepdims=True) - mean * mean
        return (x - mean) * lax.rsqrt(variance + 1e-5) * gain + bias

    arguments = [draw.normal(2, 4, 6, 64), draw.normal(64), draw.normal(64)]
    return Program(function, arguments, 1e-4, {"xla_gpu_enable_cudnn_layer_norm": True})


def conv_forward(draw: Draw) -> Program:
    """Strided, dilated, grouped and bias-ReLU convolutions."""

    def function(image: Array, kernel: Array, grouped: Array, bias: Array) -> tuple[Array, ...]:
        return (
            convolve(image, kernel, 2),
            convolve(image, kernel, rhs_dilation=(2, 2)),
            convolve(image, grouped, feature_group_count=4),
            jax.nn.relu(convolve(image, kernel) + bias),
        )

    shapes = [(2, 14, 14, 8), (3, 3, 8, 16), (3, 3, 2, 8), (16,)]
    return Program(function, [draw.normal(*shape) for shape in shapes], TF32)


def conv_backward(draw: Draw) -> Program:
    """Gradients for the input and the filter."""
    gradients = jax.grad(lambda image, kernel: (convolve(image, kernel) ** 2).sum(), (0, 1))
    return Program(gradients, [draw.normal(2, 10, 10, 8), draw.normal(3, 3, 8, 16)], TF32)


def conv_engine_named(draw: Draw) -> Program:
    """Convolutions that name cuDNN engine 0, which a given cuDNN may or may not accept."""

    def loss(image: Array, kernel: Array, bias: Array) -> Array:
        return (jax.nn.relu(convolve(image, kernel, 2) + bias) ** 2).sum()

    arguments = [draw.normal(2, 12, 12, 8), draw.normal(3, 3, 8, 16), draw.normal(16)]
    return Program(jax.value_and_grad(loss, (0, 1)), arguments, 2e-2, {"xla_gpu_autotune_level": 0})


def resnet_block(draw: Draw) -> Program:
    """Convolutions, pooling and a classifier."""

    def function(image: Array, stem: Array, first: Array, second: Array, head: Array) -> Array:
        x = jax.nn.relu(convolve(image, stem, 2))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        x = jax.nn.relu(x + convolve(jax.nn.relu(convolve(x, first)), second))
        return x.mean((1, 2)) @ head

    image = draw.normal(2, 32, 32, 3)
    kernels = [draw.normal(*shape, scale=0.1) for shape in [(7, 7, 3, 16), (3, 3, 16, 16), (3, 3, 16, 16)]]
    return Program(function, [image, *kernels, draw.normal(16, 10)], TF32)
