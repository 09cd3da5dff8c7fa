"""Exports a PyTorch module through torchax, and checks xrt's answer against PyTorch's.

pip install "torch==2.9.1" "torchax==0.0.13"
python examples/torch/export.py model --target h100
"""

import argparse
from typing import Any

import numpy as np
import torch
import torchax
from torch import nn

import xrt


def classifier() -> nn.Module:
    """Any module will do. This one is small enough for the emulator."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(8 * 7 * 7, 10)).eval()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder")
    parser.add_argument("--target", help="a GPU such as h100; by default, this machine's")
    options = parser.parse_args()

    module, images = classifier(), torch.randn(4, 3, 16, 16)
    with torch.no_grad():
        expected = module(images).numpy()

    # The parameters and buffers keep their names from the module's state_dict.
    params, call = torchax.extract_jax(module)

    def classify(params: Any, images: Any) -> Any:
        return {"logits": call(params, (images,))}

    xrt.export(
        classify,
        params,
        images.numpy(),
        path=options.folder,
        target=options.target,
        weights="params",
        batch_sizes=[1, 4],
    )
    logits = xrt.load(options.folder)(images.numpy())["logits"]
    # A GPU multiplies float32 with 10 bits of mantissa, unless JAX is told otherwise.
    np.testing.assert_allclose(logits, expected, atol=1e-2)
    print(f"The largest difference from PyTorch is {abs(logits - expected).max():.1e}.")


if __name__ == "__main__":
    main()
