"""Tuning at load, and its cache."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.cases import FIXTURES, fixture
from tests.thunks.arrays import Arrays, draw, wide
from tests.thunks.convolutions import add_forward, with_precision
from tests.thunks.products import matmul


def program_of(*sizes):
    program = Arrays()
    for size in sizes:
        a = draw("f32", 1, size, size)
        program.add(matmul(program.given(a), program.given(a), program.expect("f32", wide(a) @ a)))
    return program


def entries(cache):
    """Those of the libraries."""
    sections = json.loads(cache.read_text())["winners"]
    sections = {section: problems for section, problems in sections.items() if ", xrt " not in section}
    return [(section, entry) for section, problems in sections.items() for entry in problems.values()]


def test_winners_are_measured_once_and_then_read(xrt, mode, tmp_path):
    cache = tmp_path / "tuning é.json"
    program = program_of(8, 8, 16)
    add_forward(program)
    add_forward(program)
    program.check(xrt, mode, "--tuning-cache", cache)
    assert sorted("cuDNN" in section for section, _ in entries(cache)) == [False, False, True]
    before = cache.stat().st_ino
    assert len(program.calls(xrt, "cublasLtMatmul", "--tuning-cache", cache)) == 3
    assert cache.stat().st_ino == before


def test_the_cached_winners_run(xrt, tmp_path):
    cache = tmp_path / "tuning.json"
    products, convolution = program_of(16), with_precision(0)
    add_forward(convolution)
    for program in (products, convolution):
        program.errors(xrt, "--tuning-cache", cache)
    content = json.loads(cache.read_text())
    for problems in content["winners"].values():
        for entry in problems.values():
            entry["candidate"] = 1
    cache.write_text(json.dumps(content))
    (product,) = products.calls(xrt, "cublasLtMatmul", "--tuning-cache", cache)
    assert product["algo_rank"] == 1
    # The emulator's first deterministic engine that keeps its inputs is 5, which cannot run; the second is 1.
    (call,) = convolution.calls(xrt, "cudnnBackendExecute", "--tuning-cache", cache)
    assert call["plan"]["401"]["300"]["1301"] == 1


def test_processes_keep_each_others_entries(xrt, tmp_path):
    cache = tmp_path / "tuning.json"
    other = {"problem": {"candidate": 0, "of": 1, "microseconds": 1.5}}
    cache.write_text(json.dumps({"xrt_tuning_cache": 1, "winners": {"another GPU": other}}))
    programs = [program_of(*range(first, first + 5)) for first in range(1, 21, 5)]
    with ThreadPoolExecutor(len(programs)) as pool:
        list(pool.map(lambda program: program.check(xrt, "stream", "--tuning-cache", cache), programs))
    assert len(entries(cache)) == 21
    assert json.loads(cache.read_text())["winners"]["another GPU"] == other


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"xrt_tuning_cache": 1, "winn', "delete it"),
        ('{"name": "some other file"}', "not a tuning cache"),
        ('{"xrt_tuning_cache": 2}', "has version 2"),
        (
            '{"xrt_tuning_cache": 1, "winners": {"a": {"b": {"candidate": 1, "of": 1}}}}',
            "an entry is invalid",
        ),
    ],
)
def test_a_damaged_cache_is_named_and_left_alone(xrt, tmp_path, content, words):
    cache = tmp_path / "tuning.json"
    cache.write_text(content)
    message = program_of(8).refused(xrt, "--tuning-cache", cache)
    assert words in message
    assert str(cache) in message
    assert cache.read_text() == content


def test_a_read_only_cache_serves_a_program_that_it_lacks(xrt, tmp_path):
    cache = tmp_path / "tuning.json"
    program_of(8).check(xrt, "stream", "--tuning-cache", cache)
    (tmp_path / "tuning.json.lock").unlink()
    before = cache.read_text()
    tmp_path.chmod(0o555)
    # Root may write anywhere, unless it gives that right up.
    launcher = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    try:
        program_of(8, 16).check(replace(xrt, launcher=launcher), "stream", "--tuning-cache", cache)
    finally:
        tmp_path.chmod(0o755)
    assert cache.read_text() == before


def test_a_cache_of_the_first_release_is_used_whole(xrt, tmp_path):
    stored, cache = FIXTURES / "libraries" / "tuning_version_1.json", tmp_path / "tuning.json"
    cache.write_bytes(stored.read_bytes())
    for name in ("0.10.2/conv_forward", "0.12.1/layer_norm_cudnn", "0.12.1/gemm_types_cublaslt"):
        assert xrt.fault(fixture(name), "--tuning-cache", cache) is None
    assert entries(cache) == entries(stored)


def test_a_cache_that_cannot_be_written_is_an_error(xrt, tmp_path):
    assert "must exist" in program_of(8).refused(xrt, "--tuning-cache", tmp_path / "absent" / "tuning.json")
