"""Compile a program with this machine's JAX and GPU, autotuned, and write it to FOLDER as a case.

The expected outputs are JAX's on the CPU; with --time, those of the same executable under JAX.
"""

import argparse
from pathlib import Path
from typing import Any

import jax
import numpy as np

from tests.corpus import compiler
from tests.corpus.program import Program
from tests.gpu.programs import program_named
from tests.gpu.timing import TUNED, print_median_microseconds
from tests.support.tensors import Tensor


def _upload(program: Program, compiled: Any) -> list[Any]:
    return list(jax.block_until_ready(jax.device_put(tuple(program.arguments), compiled.input_shardings[0])))


def _outputs(program: Program, compiled: Any) -> list[Tensor]:
    return [np.asarray(leaf) for leaf in jax.tree.leaves(compiled(*_upload(program, compiled)))]


def _time(program: Program, compiled: Any) -> None:
    """A call and the wait for its first output. A donated input is replaced by the output of its index."""
    arguments = _upload(program, compiled)

    def call() -> None:
        results = compiled(*arguments)
        (results[0] if isinstance(results, tuple) else results).block_until_ready()
        for index in program.donated:
            arguments[index] = results[index]

    print_median_microseconds(call)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.gpu.compile", description=__doc__)
    parser.add_argument("name", help="a program of tests/gpu/programs.py or of the corpus")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time", action="store_true", help="print JAX's microseconds: default, then tuned")
    parser.add_argument("--rehearse", action="store_true", help="compile for an absent H100; run on the CPU")
    arguments = parser.parse_args()

    if arguments.rehearse:
        compiler.use_only_the_cpu()
    program = program_named(arguments.name, small=arguments.rehearse)
    devices = compiler.absent_h100s(1) if arguments.rehearse else jax.devices("cuda")

    def runnable(compiled: Any) -> Any:
        return compiler.compile_for_cpu(program) if arguments.rehearse else compiled

    compiled = compiler.compile_for(program, devices)
    expected = _outputs(program, runnable(compiled)) if arguments.time else compiler.run_on_cpu(program)
    about = f"{arguments.name}, compiled by JAX {jax.__version__} "
    about += "with no GPU." if arguments.rehearse else f"on an {devices[0].device_kind}."
    compiler.write_case(arguments.folder, about, program, compiler.serialize(compiled), expected)
    if arguments.time:
        _time(program, runnable(compiled))
        _time(program, runnable(compiler.compile_for(program, devices, TUNED)))


if __name__ == "__main__":
    main()
