"""Talks to Triton through NVIDIA's clients."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import np_to_triton_dtype

from tests.server.harness import PATIENCE
from tests.triton.programs import Tritonserver


class Client:
    """tritonclient over one protocol, with NumPy arrays."""

    def __init__(self, module: Any, address: str, **options: Any) -> None:
        self.module = module
        self.raw = module.InferenceServerClient(address, **options)

    def tensors(self, arrays: Mapping[str, Any]) -> list[Any]:
        """Lists are INT32."""
        typed = {name: np.asarray(data, getattr(data, "dtype", np.int32)) for name, data in arrays.items()}
        return [
            self.module.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
                array
            )
            for name, array in typed.items()
        ]

    def infer(self, model: str, arrays: Mapping[str, Any], **options: Any) -> Any:
        return self.raw.infer(model, self.tensors(arrays), **options)

    def y(self, model: str, x: Any, **options: Any) -> Any:
        return self.infer(model, {"x": x}, **options).as_numpy("y").tolist()


class Triton(Tritonserver):
    @functools.cached_property
    def http(self) -> Client:
        return self.connect("http")

    def __exit__(self, *_: object) -> None:
        self.http.raw.close()
        super().__exit__()

    def connect(self, protocol: str) -> Client:
        if protocol == "http":
            return Client(tritonclient.http, self.addresses["http"], network_timeout=PATIENCE)
        return Client(tritonclient.grpc, self.addresses["grpc"], channel_args=[("grpc.enable_http_proxy", 0)])

    def folder(self, name: str) -> Path:
        """Where a model's files belong."""
        return self.repository / name / "1"

    def load(self, name: str, config: str = "", backend: str = 'backend: "xrt"') -> None:
        self.folder(name).mkdir(parents=True, exist_ok=True)
        (self.repository / name / "config.pbtxt").write_text(f"{backend}\n{config}\n")
        self.http.raw.load_model(name)
