"""Where in the user's source an equation comes from."""

import os
import sysconfig
from typing import Any

import jax

from xrt._export import jaxprs

_JAX = os.path.dirname(jax.__file__) + os.sep
_XRT = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


def is_jax_function(jaxpr: Any) -> bool:
    return f" at {_JAX}" in (jaxprs.opened(jaxpr).debug_info.func_src_info or "")


def _is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file or file.startswith(_STANDARD_LIBRARY)


def location(equation: Any) -> str | None:
    """Such as "model.py:3". Clients of a server see it, so it has no folder."""
    frames = []
    for frame in getattr(equation.source_info.traceback, "frames", ()):
        if frame.file_name.startswith(_XRT):
            break
        if not frame.file_name.startswith(_JAX):
            frames.append(frame)
    # The line that calls a library's layer says more to its user than a line inside the library.
    frames.sort(key=lambda frame: _is_installed(frame.file_name))
    return f"{os.path.basename(frames[0].file_name)}:{frames[0].line_num}" if frames else None
