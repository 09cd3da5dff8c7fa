"""NVIDIA's libraries as pip installs them, where the dynamic loader does not look."""

import importlib.util
import os


def library_path() -> str:
    """Where libxrt is to look: the user's own folders, and then those of the wheels."""
    package = importlib.util.find_spec("nvidia")
    wheels = (package and package.submodule_search_locations) or ()
    return ":".join(filter(None, [os.environ.get("XRT_LIBRARY_PATH"), *wheels]))
