"""From traced functions to XLA's executables, and to what the runtime must be told about them."""

from xrt._export.compile.compiler import Compiled, compile_model
from xrt._export.compile.refusals import check_model
from xrt._export.compile.trace import Job

__all__ = ["Compiled", "Job", "check_model", "compile_model"]
