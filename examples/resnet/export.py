"""ResNet-18 in plain JAX, exported for several batch sizes. classify.py calls it through xrt-serve."""

import argparse
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from huggingface_hub import hf_hub_download

import xrt

NAME = "timm/resnet18.a1_in1k"
BATCH_SIZES = [1, 4, 8]
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

Params = dict[str, Any]


def fold_batch_norms(stored: Params) -> Params:
    """Makes one kernel and one bias of each convolution and its batch norm, with the channels last."""
    params = {"fc": {"kernel": stored["fc.weight"].T, "bias": stored["fc.bias"]}}
    for name in (key.removesuffix(".weight") for key, value in stored.items() if value.ndim == 4):
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        scale = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + 1e-5)
        params[name] = {
            "kernel": stored[f"{name}.weight"].transpose(0, 2, 3, 1) * scale[:, None, None, None],
            "bias": stored[f"{norm}.bias"] - stored[f"{norm}.running_mean"] * scale,
        }
    return params


def convolve(layer: Params, x: Any, stride: int) -> Any:
    margin = layer["kernel"].shape[1] // 2
    y = jax.lax.conv_general_dilated(
        x, layer["kernel"], [stride] * 2, [(margin, margin)] * 2, dimension_numbers=("NHWC", "OHWI", "NHWC")
    )
    return y + layer["bias"]


def block(params: Params, name: str, x: Any) -> Any:
    downsample = params.get(f"{name}.downsample.0")
    y = jax.nn.relu(convolve(params[f"{name}.conv1"], x, 2 if downsample else 1))
    y = convolve(params[f"{name}.conv2"], y, 1)
    return jax.nn.relu(y + (convolve(downsample, x, 2) if downsample else x))


def classify(params: Params, images: Any) -> dict[str, Any]:
    """Takes RGB bytes, which are a quarter of the size of floats on the wire."""
    x = jax.nn.relu(convolve(params["conv1"], (images / 255 - MEAN) / DEVIATION, 2))
    x = jax.lax.reduce_window(
        x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)]
    )
    for stage in range(1, 5):
        x = block(params, f"layer{stage}.1", block(params, f"layer{stage}.0", x))
    return {"logits": x.mean((1, 2)) @ params["fc"]["kernel"] + params["fc"]["bias"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Exports {NAME} as a model folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", help="a GPU such as h100 (default: this machine's)")
    arguments = parser.parse_args()

    params = fold_batch_norms(safetensors.numpy.load_file(hf_hub_download(NAME, "model.safetensors")))
    images = jax.ShapeDtypeStruct([1, 224, 224, 3], jnp.uint8)
    function = xrt.Function(classify, params, images, weights="params", batch_sizes=BATCH_SIZES)
    with jax.default_matmul_precision("highest"):
        xrt.export(function, path=arguments.folder, target=arguments.target)


if __name__ == "__main__":
    main()
