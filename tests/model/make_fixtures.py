"""Exports the version 2 folders in tests/fixtures/models: those that are named, or all.

The others there, classifier, linear, accumulator and sharded, are of version 1 and are never exported again:
they show that released folders still load.
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

import xrt
from tests.model.models import MODELS, SCALE, layer


def predict(params: Any, x: Any) -> Any:
    logits = x @ params["w"] + params["b"]
    return {"label": logits.argmax(1), "logits": logits}


def center(x: Any) -> Any:
    return x - x.mean(0)


def doublings(x: Any) -> Any:
    """How often each number must be doubled to reach 1000. For a zero, the loop never ends."""
    return jax.vmap(
        lambda v: jax.lax.while_loop(lambda c: c[0] < 1000, lambda c: (c[0] * 2, c[1] + 1), (v, 0))[1]
    )(x)


def totals(x: Any) -> Any:
    return {"running": jnp.cumsum(x, 1), "total": x.sum(1)}


def means(x: Any) -> Any:
    return x.mean(1)


def add(params: Any, memory: Any, x: Any) -> Any:
    total = memory["total"] + x * params["b"]
    return {"count": memory["count"] + 1, "total": total}, total.sum()


def read(memory: Any) -> Any:
    return memory, {"count": memory["count"], "total": memory["total"]}


def spin(memory: Any, turns: Any) -> Any:
    """Adds 1 to the count `turns` times. For a negative number, the loop all but never ends."""
    count = jax.lax.while_loop(lambda c: c[0] != turns, lambda c: (c[0] + 1, c[1] + 1), (0, memory["count"]))[
        1
    ]
    return {**memory, "count": count}, count


def gather(memory: Any, x: Any) -> Any:
    return memory + x, (memory + x).sum(0)


def functions() -> dict[str, Any]:
    x, memory = np.zeros((1, 4), np.float32), {"count": np.int32(0), "total": SCALE}
    named: dict[str, Any] = {"sizes": {"batch": [1, 4], "length": [4, 8]}, "axes": {"x": ("batch", "length")}}
    spread = {"memory": PartitionSpec("model"), "x": PartitionSpec("model")}
    return {
        "independent": xrt.Function(predict, layer(), x, weights="params", batch_sizes=[1, 4]),
        "mixing": xrt.Function(center, x[:, :1], batch_sizes=[2, 4]),
        "doublings": xrt.Function(doublings, x[:, 0], batch_sizes=[1, 4]),
        "sequences": {
            "totals": xrt.Function(totals, x, **named, padding={"length": "zero"}),
            "means": xrt.Function(means, x, **named, sample=None),
        },
        "memory": {
            "add": xrt.Function(add, layer(), memory, SCALE, weights="params", state="memory"),
            "read": xrt.Function(read, memory, state="memory"),
            "spin": xrt.Function(spin, memory, np.int32(0), state="memory"),
        },
        "sharded_state": xrt.Function(
            gather,
            np.arange(8, dtype=np.float32).reshape(4, 2),
            np.zeros((4, 2), np.float32),
            state="memory",
            mesh={"model": 2},
            in_shardings=spread,
            out_shardings=(PartitionSpec("model"), PartitionSpec()),
        ),
    }


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    for name, each in functions().items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            xrt.export(each, path=MODELS / name, target="h100")


if __name__ == "__main__":
    main()
