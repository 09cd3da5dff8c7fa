"""Write what the GPU bundle's script runs: its own cases, cases.txt and rules.txt."""

import argparse
import json
import re
from pathlib import Path

from tests.gpu.own_cases import write_cases
from tests.support.cases import Case, find_cases
from tests.support.command import PROJECT, Xrt

# What sets these apart lies inside a kernel or a library, where `xrt inspect` does not look.
_ALWAYS_FIRST = re.compile(
    r"own/|libraries/|0\.10\.2/(tiles_|pallas_kernel|gemm_fp8|mlp_cublas|conv_(for|back)ward|fft|transformer_generate)"
)
# These tests describe the emulator itself, need two GPUs with peer access, or can crash a real driver.
_NOT_FOR_A_GPU = re.compile(r"poisoned|needs_a_node|peer_memory|the_context_of_its_stream|a_cubin_must_fit")


def _kinds(xrt: Xrt, case: Case) -> set[str] | None:
    """Its kinds of thunk and targets of custom calls; None if an H100 cannot run it with no handlers."""
    result = xrt("inspect", case.model, "--json")
    if result.returncode or not (described := json.loads(result.stdout))["target"].startswith("sm_90"):
        return None
    return {
        thunk["detail"].split()[0] if thunk["kind"] == "custom_call" else thunk["kind"]
        for thunk in described["thunks"]
    }


def _one_of_each_kind(kinds: dict[str, set[str]]) -> set[str]:
    """Few cases that have every kind between them, of later releases where there is a choice."""
    chosen = {name for name in kinds if _ALWAYS_FIRST.match(name)}
    while lacking := set().union(*kinds.values()).difference(*(kinds[name] for name in chosen)):
        chosen.add(max(kinds, key=lambda name: (len(kinds[name] & lacking), name.startswith("0.1"), name)))
    return chosen


def _list_cases(xrt: Xrt, fixtures: Path) -> str:
    """A line for each: its name, its devices, and its group."""
    cases = {
        str(case.folder.relative_to(fixtures)): case
        for case in find_cases(fixtures)
        if (case.folder / "expected.safetensors").exists()
    }
    kinds = {name: found for name, case in cases.items() if (found := _kinds(xrt, case)) is not None}
    alone = {name: kinds[name] for name in kinds if cases[name].devices == 1 and not name.startswith("nccl/")}
    groups = dict.fromkeys(kinds, "collectives") | dict.fromkeys(alone, "fixtures")
    groups |= dict.fromkeys(_one_of_each_kind(alone), "kinds")
    in_order = sorted(kinds, key=lambda name: (not name.startswith("nccl/"), name))
    return "".join(f"{name} {cases[name].devices} {groups[name]}\n" for name in in_order)


def _list_rules(modules: Path) -> str:
    """A line for each test of tests/driver: its subject and its name."""
    subjects = sorted(module.stem.removeprefix("librules_") for module in modules.glob("librules_*.so"))
    return "".join(
        f"{subject} {name}\n"
        for subject in subjects
        for name in re.findall(r"\bTEST\((\w+)\)", (PROJECT / f"tests/driver/test_{subject}.c").read_text())
        if not _NOT_FOR_A_GPU.search(name)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.gpu.pack", description=__doc__)
    parser.add_argument("bundle", type=Path)
    bundle = parser.parse_args().bundle
    write_cases(bundle / "fixtures")
    (bundle / "cases.txt").write_text(_list_cases(Xrt(), bundle / "fixtures"))
    (bundle / "rules.txt").write_text(_list_rules(bundle / "lib"))


if __name__ == "__main__":
    main()
