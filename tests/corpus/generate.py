"""Compile the corpus for an H100, with no GPU, into FOLDER/<JAX version>/<case>/.

Needs a CUDA build of JAX, and ptxas on PATH.
"""

import argparse
import functools
import sys
from pathlib import Path

import jax

from tests.corpus.cases import recipes
from tests.corpus.compiler import build_case
from tests.corpus.program import Draw, Program
from tests.corpus.worker import attempt_each


def corpus_program(name: str) -> Program:
    """The program of a case. Its inputs depend only on its name, so releases can share them."""
    return recipes()[name](Draw(sum(name.encode())))


def _build(release: Path, name: str) -> None:
    build_case(release / name, recipes()[name].__doc__ or name, corpus_program(name))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.corpus.generate", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help="which cases to compile (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - recipes().keys():
        parser.error(f"tests/corpus/cases has no {', '.join(sorted(unknown))}")

    failed = False
    build = functools.partial(_build, arguments.folder / jax.__version__)
    for name, failure in attempt_each(build, arguments.cases or recipes()):
        print(f"{name}: {failure or 'written'}", flush=True)
        failed |= failure is not None
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
