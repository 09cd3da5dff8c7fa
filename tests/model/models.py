"""The weights of the stored model folders, and what those compute."""

import ml_dtypes
import numpy as np

from tests.support.cases import FIXTURES
from tests.support.tensors import Tensor

MODELS = FIXTURES / "models"
SCALE = np.arange(6, dtype=np.float32) / 2


# Small multiples of a quarter, so that every order of summing, and TF32, give the same results.
def layer() -> dict[str, Tensor]:
    return {"w": (np.arange(24, dtype=np.float32).reshape(4, 6) * 7 % 11 - 5) / 4, "b": SCALE[::-1] - 1}


def codes() -> Tensor:
    return np.array([-8, -1, 0, 1, 5, 7], ml_dtypes.int4)


def rows(count: int, width: int = 4) -> Tensor:
    return np.arange(count * width, dtype=np.float32).reshape(count, width) * 5 % 7 - 3


def classify(x: Tensor) -> dict[str, Tensor]:
    logits = x @ layer()["w"] + layer()["b"]
    return {"label": logits.argmax(1).astype(np.int32), "logits": logits}


def accumulate(total: Tensor, x: Tensor) -> Tensor:
    return np.asarray(total + x * layer()["b"] * SCALE + codes().astype(np.float32))


def sharded(x: Tensor) -> Tensor:
    return np.asarray(np.square(x) @ np.square(layer()["w"]))
