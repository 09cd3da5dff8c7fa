"""Copy generated cases into tests/fixtures, where releases share one copy of what they agree on."""

import argparse
import os
import shutil
from pathlib import Path

from tests.support.cases import FIXTURES, Case
from tests.support.tensors import difference, read_tensors


def _interchangeable(name: str, case: Case, shared: Case) -> bool:
    if name == "case.json":
        return bool(case.description == shared.description)
    # Releases round a little differently on the CPU; either result is as good a reference.
    tolerance = case.tolerance / 10 if name == "expected.safetensors" else 0
    return not difference(read_tensors(case.folder / name), read_tensors(shared.folder / name), tolerance)


def store(case: Case, shared_name: str | None = None) -> None:
    target = FIXTURES / str(case)
    shared = Case(FIXTURES / "common" / (shared_name or case.folder.name))
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    shared.folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(case.model, Case(target).model)
    for name in ("case.json", "inputs.safetensors", "expected.safetensors"):
        if not (shared.folder / name).exists():
            shutil.copyfile(case.folder / name, shared.folder / name)
        if _interchangeable(name, case, shared):
            (target / name).symlink_to(os.path.relpath(shared.folder / name, target))
        else:
            shutil.copyfile(case.folder / name, target / name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.corpus.store", description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders such as build/corpus/0.10.2/mlp")
    parser.add_argument("--same-as", metavar="CASE", help="share this case's tensors, whatever the name")
    arguments = parser.parse_args()
    for folder in arguments.cases:
        store(Case(folder.resolve()), arguments.same_as)


if __name__ == "__main__":
    main()
