"""The benchmark's models, and its peer: JAX in Triton's Python backend, with the same batch sizes as xrt.

usage: python -m tests.triton.peer FOLDER    exports the models
"""

import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

import xrt
from examples.minilm import export as minilm
from tests.server import peer as perceptron
from tests.server.benchmark import BATCH_SIZES
from tests.triton.benchmark import MODELS


def _encoder_weights(width: int) -> dict[str, Any]:
    """Zeros, in the shapes of MiniLM's checkpoint."""
    tables = {"word": 30522, "position": 512, "token_type": 2}
    shapes: dict[str, tuple[int, ...]] = {
        f"embeddings.{name}_embeddings.weight": (rows, width) for name, rows in tables.items()
    }
    square = [f"attention.{part}" for part in ("self.query", "self.key", "self.value", "output.dense")]
    layer: dict[str, tuple[int, ...]] = dict.fromkeys(square, (width, width))
    layer |= {"intermediate.dense": (4 * width, width), "output.dense": (width, 4 * width)}
    layer |= {"attention.output.LayerNorm": (width,), "output.LayerNorm": (width,)}
    parts = {
        f"encoder.layer.{i}.{name}": shape for i in range(minilm.LAYERS) for name, shape in layer.items()
    }
    for name, shape in (parts | {"embeddings.LayerNorm": (width,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def _encode(params: Any, x: Any) -> Any:
    return {"y": minilm.embed(params, x, x != 0)["embedding"]}


def _model(name: str) -> tuple[Any, Any, Any]:
    """Its function, its weights and one row of its input."""
    shape = MODELS[name]
    row = np.zeros((1, shape.width), shape.type)
    if name == "encoder":
        return _encode, _encoder_weights(shape.result_width), row
    return perceptron.predict, perceptron.weights(), row


class TritonPythonModel:
    def initialize(self, arguments: Any) -> None:
        self.run = perceptron.compiled(*_model(arguments["model_name"].removeprefix("jax_")), BATCH_SIZES)

    def execute(self, requests: list[Any]) -> list[Any]:
        triton = sys.modules["triton_python_backend_utils"]
        parts = [triton.get_input_tensor_by_name(request, "x").as_numpy() for request in requests]
        ends = np.cumsum([len(part) for part in parts])
        size = next(size for size in BATCH_SIZES if size >= ends[-1])
        y = self.run(np.concatenate([*parts, np.zeros((size - ends[-1], parts[0].shape[1]), parts[0].dtype)]))
        return [triton.InferenceResponse([triton.Tensor("y", rows)]) for rows in np.split(y, ends)[:-1]]


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    for each in MODELS:
        path = Path(sys.argv[1], f"xrt_{each}", "1")
        path.mkdir(parents=True)
        xrt.export(
            *_model(each), path=path, target="h100", weights="params", batch_sizes=BATCH_SIZES, sample=None
        )
