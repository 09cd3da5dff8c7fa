"""The GPU bundle, rehearsed on the emulator. `make gpu-rehearsal` adds the groups that need JAX."""

import collections
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.cli.models import doubler
from tests.support.command import BUILD, PROJECT, is_sanitized
from tests.support.tensors import write_tensors

pytestmark = pytest.mark.skipif(is_sanitized(), reason="the bundle is made from a release build")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a bundle") / "bundle"
    subprocess.run([PROJECT / "scripts/gpu_bundle.sh", BUILD, folder], check=True)
    return folder


def rehearse(bundle, results, groups, *options, **settings):
    """Gives the exit status, and each check's outcome and reason by group and name."""
    words = [
        "--rehearse",
        BUILD / "lib/xrt-emulator",
        "--results",
        results,
        "--only",
        groups,
        "--minutes",
        "60",
    ]
    environment = os.environ | {"PYTHON": sys.executable} | settings
    done = subprocess.run(
        [bundle / "run.sh", *words, "--limit", "120", *options], env=environment, check=False
    )
    found = collections.defaultdict(dict)
    for line in (results / "results.tsv").read_text().splitlines():
        group, outcome, name, reason = line.split("\t")
        found[group][name] = outcome, reason
    return done.returncode, found


def with_cases(bundle, folder, *lines):
    copy = shutil.copytree(bundle, folder / "bundle", copy_function=os.link)
    (copy / "cases.txt").unlink()
    (copy / "cases.txt").write_text("".join(f"{line}\n" for line in lines))
    return copy


def test_a_rehearsal_passes(bundle, tmp_path):
    groups = ["doctor", "rules", "kinds", "updates", "features", "frameworks"]
    status, found = rehearse(bundle, tmp_path, ",".join(reversed(groups)))
    assert status == 0
    assert list(found) == groups
    passed = {group: [name for name in found[group] if found[group][name][0] == "pass"] for group in groups}
    assert len(passed["rules"]) > 40 and "arrays of numpy" in passed["frameworks"]
    assert all(len(passed[group]) == len(found[group]) for group in ("kinds", "updates", "features"))
    assert {"own/scan graph", "libraries/kernels_sort graph"} <= set(passed["kinds"])
    assert not (tmp_path / "logs/updates-0.10.2-transformer_generate").read_text().startswith("0 nodes")
    assert "Nothing above is a GPU result" in (tmp_path / "summary.txt").read_text()


def test_a_refusing_driver_is_reported_and_the_rest_goes_on(bundle, tmp_path):
    cases = ["0.10.2/mlp 1 kinds", "0.10.2/while_dynamic 1 kinds", "nccl/permute_to_self 1 collectives"]
    status, found = rehearse(
        with_cases(bundle, tmp_path, *cases),
        tmp_path,
        "doctor,kinds,updates,collectives",
        XRT_EMULATOR_REFUSE="cuGraphExecKernelNodeSetParams_v2,cuGraphConditionalHandleCreate",
    )
    assert status == 1
    assert found["doctor"]["every feature and library"][0] == "fail"
    assert found["kinds"]["0.10.2/mlp graph"][0] == found["kinds"]["0.10.2/while_dynamic stream"][0] == "pass"
    assert "refused" in found["kinds"]["0.10.2/while_dynamic graph"][1]
    assert "refused" in found["updates"]["0.10.2/mlp"][1]
    assert found["collectives"]["nccl/permute_to_self graph"][0] == "pass"


def test_a_hang_costs_only_its_limit_and_earlier_results_are_kept(bundle, tmp_path):
    copy = with_cases(bundle, tmp_path, "endless 1 kinds")
    case = shutil.copytree(copy / "fixtures/own/scan", copy / "fixtures/endless")
    doubler().write(case / "model.xla")
    write_tensors(case / "inputs.safetensors", {"arg0": np.int32(0)})
    (tmp_path / "results.tsv").write_text("earlier")
    status, found = rehearse(copy, tmp_path, "kinds", "--limit", "1")
    assert status == 1
    assert [reason.split(": ")[:2] for _, reason in found["kinds"].values()] == [["exit 124", "stopped"]] * 2
    assert [path.read_text() for path in tmp_path.glob("earlier-*/results.tsv")] == ["earlier"]


def test_the_emulator_does_not_pass_for_a_gpu(bundle, tmp_path):
    environment = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "lib/xrt-emulator")}
    words = [bundle / "run.sh", "--results", tmp_path]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "is the emulator, not a GPU" in done.stderr
