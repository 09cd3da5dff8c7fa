"""What a process needs for XLA's plugin to find the emulator in place of CUDA."""

import os

from tests.support.command import BUILD


def on_the_emulator(**settings: str) -> dict[str, str]:
    """This process's environment, with one device and the given XRT_EMULATOR_ settings."""
    return {
        **os.environ,
        "LD_LIBRARY_PATH": str(BUILD / "lib" / "xrt-emulator"),
        "OPENBLAS_NUM_THREADS": "1",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        **{f"XRT_EMULATOR_{name}": value for name, value in {"DEVICES": "1", **settings}.items()},
    }
