"""Exports the folders in tests/fixtures/models, which stand for version 1 of the format.

Keep them when the format grows, and add others: they show that released folders still load.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

import xrt
from tests.model.models import MODELS, SCALE, codes, layer


def linear(params: Any, x: Any) -> Any:
    return x @ params["w"] + params["b"]


def predict(params: Any, x: Any) -> Any:
    logits = linear(params, x)
    return {"label": logits.argmax(1), "logits": logits}


def start(params: Any, x: Any) -> Any:
    return {"total": x * params["b"], "count": jnp.int32(1)}


def step(params: Any, state: Any, x: Any, unused: Any) -> Any:
    total = state["total"] + x * params["b"] * SCALE + params["codes"].astype(jnp.float32)
    return total.sum(), {"total": total, "count": state["count"] + 1}


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    x = np.zeros((1, 4), np.float32)
    xrt.export(
        predict, layer(), x, path=MODELS / "classifier", target="h100", weights="params", batch_sizes=(1, 4)
    )

    xrt.export(linear, layer(), x[0], path=MODELS / "linear", target="h100", weights="params")

    params, row = {**layer(), "codes": codes()}, np.zeros(6, np.float32)
    state = jax.eval_shape(start, params, row)
    functions = {
        "start": xrt.Function(start, params, row, weights="params"),
        "step": xrt.Function(step, params, state, row, 0, weights="params", donate="state"),
    }
    xrt.export(functions, path=MODELS / "accumulator", target="h100")

    xrt.export(
        lambda params, x: jnp.square(x[:, :, None] * params["w"]).sum(1),
        layer(),
        np.zeros((2, 4), np.float32),
        path=MODELS / "sharded",
        target="h100",
        weights="params",
        mesh={"model": 2},
        in_shardings={"params.w": PartitionSpec("model"), "x": PartitionSpec(None, "model")},
        out_shardings=PartitionSpec("model"),
    )


if __name__ == "__main__":
    main()
