"""NVIDIA's libraries as pip installs them, where the dynamic loader does not look."""

import contextlib
import ctypes
import importlib.util
from collections.abc import Iterable
from pathlib import Path

from xrt._library import lib, text


def open_from_wheels(programs: Iterable[int]) -> None:
    """Opens those that the programs need, so that libxrt finds them by name."""
    infos = (lib.program_get_info(program).contents for program in programs)
    wanted = {f"lib{text(name).lower()}" for info in infos for name in info.libraries[: info.library_count]}
    package = importlib.util.find_spec("nvidia") if wanted else None
    for folder in (package and package.submodule_search_locations) or ():
        for path in Path(folder).glob("*/lib/lib*.so.*"):
            if path.name.partition(".")[0].lower() in wanted:
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(path))
