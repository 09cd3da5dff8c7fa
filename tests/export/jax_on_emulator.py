"""JAX's CUDA backend and xrt in one process, with the emulator as their driver."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import hardware_utils

import xrt


def main() -> None:
    hardware_utils.has_visible_nvidia_gpu = lambda: True  # JAX looks for /dev/nvidia0
    weight, cache, x = jnp.arange(4.0), jnp.zeros((2, 4)), jnp.ones(4)
    assert x.device.platform == "gpu"
    xrt.export(lambda cache, x: (cache + x * weight, -x), cache, x, path=sys.argv[1], donate="cache")
    model = xrt.load(sys.argv[1], device="gpu")

    address, first = cache.unsafe_buffer_pointer(), cache
    for _ in range(3):
        cache, negated = model(cache, x)
    assert cache.unsafe_buffer_pointer() == address and first.is_deleted()
    assert isinstance(negated, jax.Array) and negated.device == x.device
    np.testing.assert_array_equal(cache, [[0, 3, 6, 9]] * 2)
    np.testing.assert_array_equal(negated + x, 0)


if __name__ == "__main__":
    main()
