"""Exports JAX functions as model folders, and runs those without JAX.

xrt.export(predict, params, x, path="model", target="h100", weights="params")
xrt.load("model")(x)
"""

from xrt._export import Deferred, Function, declare, export, read_checkpoint
from xrt._library import Error
from xrt._run.check import CheckReport, check
from xrt._run.function import LoadedFunction
from xrt._run.model import Model, load
from xrt._run.state import State
from xrt._signature import Tensor

__all__ = [
    "CheckReport",
    "Deferred",
    "Error",
    "Function",
    "LoadedFunction",
    "Model",
    "State",
    "Tensor",
    "check",
    "declare",
    "export",
    "load",
    "read_checkpoint",
]
