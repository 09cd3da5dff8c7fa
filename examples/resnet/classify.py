"""Asks xrt-serve what some pictures show."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.http as triton
from huggingface_hub import hf_hub_download
from PIL import Image

SIDE = 224
RESIZED_SIDE = 235
"""The model was evaluated on the middle 95% of the shorter side."""


def crop(image: Image.Image) -> Any:
    width, height = (RESIZED_SIDE * side // min(image.size) for side in image.size)
    left, top = round((width - SIDE) / 2), round((height - SIDE) / 2)
    resized = image.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(resized.crop((left, top, left + SIDE, top + SIDE)))


def logits_of(address: str, images: Sequence[Image.Image]) -> Any:
    pixels = np.stack([crop(image) for image in images])
    tensor = triton.InferInput("images", list(pixels.shape), "UINT8").set_data_from_numpy(pixels)
    with triton.InferenceServerClient(address, network_timeout=600) as client:
        return client.infer("resnet", [tensor]).as_numpy("logits")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, nargs="+", help="up to 8 files")
    parser.add_argument("--server", default="localhost:8000")
    arguments = parser.parse_args()

    # timm's folder has no names for ImageNet's classes.
    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]
    batch = logits_of(arguments.server, [Image.open(path) for path in arguments.pictures])
    for path, logits in zip(arguments.pictures, batch, strict=True):
        odds = np.exp(logits - logits.max())
        print(f"{path.name}: {labels[str(logits.argmax())]} ({1 / odds.sum():.0%})")


if __name__ == "__main__":
    main()
