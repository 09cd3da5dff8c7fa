"""The benchmark's peer: JAX in Triton's Python backend, with the same batch sizes as xrt."""

from typing import Any

import numpy as np
import triton_python_backend_utils as triton  # type: ignore[import-not-found]

from tests.server.benchmark import BATCH_SIZES
from tests.server.peer import compiled


class TritonPythonModel:
    def initialize(self, arguments: Any) -> None:
        self.run = compiled(BATCH_SIZES)

    def execute(self, requests: list[Any]) -> list[Any]:
        parts = [triton.get_input_tensor_by_name(request, "x").as_numpy() for request in requests]
        ends = np.cumsum([len(part) for part in parts])
        size = next(size for size in BATCH_SIZES if size >= ends[-1])
        y = self.run(np.concatenate([*parts, np.zeros((size - ends[-1], parts[0].shape[1]), np.float32)]))
        return [triton.InferenceResponse([triton.Tensor("y", rows)]) for rows in np.split(y, ends)[:-1]]
