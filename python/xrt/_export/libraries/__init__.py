"""Lets JAX use NVIDIA's libraries for a GPU that is not here, and only in the ways that xrt runs."""

import contextlib
from collections.abc import Iterator

from xrt._export.libraries import cudnn, lowerings
from xrt._export.libraries.cudnn import compiler_options

__all__ = ["compiler_options", "for_gpu"]


@contextlib.contextmanager
def for_gpu(description: str | None) -> Iterator[None]:
    """Surrounds tracing, lowering and compiling. The description is a target's text; None for a local GPU."""
    with contextlib.ExitStack() as changes:
        lowerings.substitute(changes)
        if description is not None:
            cudnn.answer_checks(changes, description)
        yield
