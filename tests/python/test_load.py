"""xrt.load on host arrays."""

import gc
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import xrt as package
from tests.cli.models import squares
from tests.cli.support import identity
from tests.ffi.calls import PLAIN, call
from tests.model.models import MODELS, accumulate, classify, layer, rows, sharded
from tests.support.cases import FIXTURES, Case
from tests.support.command import BUILD, PROJECT
from tests.support.encode import Executable
from tests.support.tensors import assert_close, numbered


def load(name, **options):
    return package.load(MODELS / name, device="emulator", **options)


@pytest.fixture(scope="module")
def classifier():
    return load("classifier")


@pytest.fixture(scope="module")
def accumulator():
    return load("accumulator")


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_inputs_pick_the_batch_size(mode, batch_size):
    assert_close(load("classifier", mode=mode)(rows(batch_size)), classify(rows(batch_size)))


def test_the_signature(classifier):
    (function,) = classifier.values()
    assert function.batch_sizes == (1, 4)
    assert function.inputs == (package.Tensor("x", np.dtype("float32"), (None, 4)),)
    assert repr(function) == "predict(x: float32[batch, 4]) -> label: int32[batch], logits: float32[batch, 6]"


def test_state_goes_round_and_the_callers_arrays_stay(accumulator):
    x = rows(1, 6)[0]
    state, expected = accumulator["start"](x), x * layer()["b"]
    for _ in range(3):
        before = state["total"]
        total, state = accumulator["step"](state, unused=0, x=x)
        np.testing.assert_array_equal(before, expected)
        expected = accumulate(expected, x)
    assert_close(state, {"count": np.int32(4), "total": expected})
    assert total == expected.sum()


@pytest.mark.parametrize("gpus", [0, (5, 2)])
def test_a_sharded_model_takes_whole_arrays(gpus):
    model = load("sharded", gpus=gpus)
    for x in (rows(2), -2 * rows(2)):
        np.testing.assert_array_equal(model(x), sharded(x))


def test_a_single_executable():
    case = Case(FIXTURES / "0.10.2" / "add")
    result = package.load(case.model, device="emulator")(*(case.inputs[name] for name in sorted(case.inputs)))
    assert_close(numbered("out", [result]), case.expected, case.tolerance)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.float64,
        np.asfortranarray,
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda x: x.astype(">f4"),
    ],
)
def test_other_forms_of_an_array(classifier, convert):
    assert_close(classifier(convert(rows(4))), classify(rows(4)))


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ([rows(3)], ValueError, "no batch size 3, only 1, 4, and padding could"),
        ([rows(4, 5)], ValueError, r"x: float32\[batch, 4\], but got float32\[4, 5\]"),
        ([rows(1)[0]], ValueError, r"but got float32\[4\]"),
        ([rows(1).astype(np.int32)], TypeError, "convert it to float32"),
        ([None], ValueError, "but got object"),
        ([], TypeError, r"takes the arguments \(x\)"),
        ([layer(), rows(1)], TypeError, r"takes the arguments \(x\), but got 2"),
    ],
)
def test_wrong_arrays_are_named(classifier, arguments, kind, message):
    with pytest.raises(kind, match=message):
        classifier(*arguments)
    assert_close(classifier(rows(1)), classify(rows(1)))


def test_wrong_trees_and_numbers_are_named(accumulator):
    x, step = rows(1, 6)[0], accumulator["step"]
    with pytest.raises(
        TypeError, match=r"state must have the keys \['count', 'total'\], but has the keys \['total'\]"
    ):
        step({"total": x}, x, 0)
    with pytest.raises(OverflowError, match=r"state\.count"):
        step({"total": x, "count": 2**31}, x, 0)
    with pytest.raises(TypeError, match="convert it to int32"):
        step({"total": x, "count": 1.5}, x, 0)
    with pytest.raises(TypeError, match="one of start, step"):
        accumulator(x)
    with pytest.raises(KeyError, match="it has start, step"):
        accumulator["stop"]


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("s4", -8, 7),
        ("u4", 0, 15),
        ("s2", -2, 1),
        ("u8", 0, 255),
        ("s32", -(2**31), 2**31 - 1),
        ("u32", 0, 2**32 - 1),
    ],
)
def test_numbers_never_wrap(tmp_path, name, least, most):
    model = package.load(identity(tmp_path, f"{name}[2]"), device="emulator")
    result = model([least, most])
    assert result.astype(np.int64).tolist() == [least, most]
    assert model(np.array([least, most], result.dtype)).tolist() == result.tolist()
    for wrong in ([least - 1, 0], [0, most + 1]):
        with pytest.raises(OverflowError, match="do not fit"):
            model(wrong)


def test_a_byte_that_is_no_boolean_is_refused(tmp_path):
    with pytest.raises(ValueError, match="element 1"):
        package.load(identity(tmp_path, "pred[2]"), device="emulator")(np.uint8([1, 2]).view(bool))


def test_handlers_and_the_legacy_status(tmp_path):
    program = Executable()
    program.add(call("target", [], [program.output("u32[1]")], version=2, opaque=b"no luck"))
    path = program.write(tmp_path / "model.xla")
    with pytest.raises(package.Error, match="target failed: no luck"):
        package.load(path, device="emulator", ffi=[f"{PLAIN}:target=fail_with_host_status"])()


def test_check(tmp_path):
    x = rows(2, 3)
    for y, passes in [(x * x, True), (x, False)]:
        report = package.check(
            squares(tmp_path, {"square/input/x": x, "square/output/y": y}), device="emulator"
        )
        assert bool(report) == report.passed == passes
        assert ("y is off by" in str(report)) != passes
    with pytest.raises(package.Error, match="it has square"):
        package.check(tmp_path, function="cube", device="emulator")


def test_the_runtimes_errors_keep_their_status(tmp_path):
    with pytest.raises(package.Error, match=r"no model\.json") as caught:
        package.load(tmp_path)
    assert pickle.loads(pickle.dumps(caught.value)).status == "XRT_IO_ERROR"
    with pytest.raises(ValueError, match="mode must be one of"):
        load("classifier", mode="fast")
    with pytest.raises(ValueError, match="rewrite must be one of"):
        load("classifier", rewrite="all")
    with pytest.raises(ValueError, match="gpus lists 1, and the model needs 2"):
        load("sharded", gpus=[0])


@pytest.mark.parametrize("key", ["arguments", "result"])
@pytest.mark.parametrize("tree", [7, None, "leaf", {"kind": "dict"}, {"keys": [], "children": []}])
def test_a_damaged_tree_is_refused(tmp_path, key, tree):
    folder = shutil.copytree(MODELS / "classifier", tmp_path / "model")
    manifest = json.loads((folder / "model.json").read_text())
    manifest["functions"][0][key] = tree
    (folder / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(package.Error, match=f'"{key}" is not a tree'):
        package.load(folder, device="emulator")


def test_threads_get_their_own_results(classifier):
    inputs = [rows(1 + index % 2 * 3) + index for index in range(64)]
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(inputs, pool.map(classifier, inputs), strict=True):
            assert_close(result, classify(x))


def test_other_threads_run_during_a_call(classifier):
    """With no switch on a timer, the other thread gets a turn only if a call lets go of the GIL."""
    turns, ended, interval = [], threading.Event(), sys.getswitchinterval()

    def take_turns():
        while not ended.wait(0.0001):
            turns.append(None)

    x, other = rows(1), threading.Thread(target=take_turns)
    sys.setswitchinterval(1000)
    try:
        other.start()
        turns.clear()
        deadline = time.monotonic() + 20
        while not turns and time.monotonic() < deadline:
            classifier(x)
        assert turns
    finally:
        ended.set()
        other.join()
        sys.setswitchinterval(interval)


def test_a_function_outlives_its_model():
    function = load("classifier")["predict"]
    gc.collect()
    assert_close(function(rows(4)), classify(rows(4)))


def test_nvidias_libraries_are_found_in_their_wheels(tmp_path):
    """The emulator's libraries stand in for NVIDIA's, and only the driver is on the loader's path."""
    wheel = tmp_path / "nvidia" / "cu13" / "lib"
    wheel.mkdir(parents=True)
    (tmp_path / "libcuda.so.1").symlink_to(BUILD / "lib" / "libxrt_emulator.so")
    for file, emulated in [("libcufft.so.12", "fft"), ("libcublas.so.13", "blas")]:
        # Like NVIDIA's file, it has the name that is asked for as its own.
        link = ["cc", "-shared", "-o", wheel / file, f"-Wl,-soname,{file},--no-as-needed,-rpath,{BUILD}/lib"]
        subprocess.run([*link, f"-L{BUILD}/lib", f"-lxrt_emulator_{emulated}"], check=True)
    model = FIXTURES / "0.10.2" / "fft" / "model.xla"
    script = f"import xrt; xrt.load({str(model)!r}, device='gpu'); print(open('/proc/self/maps').read())"
    environment = {
        **os.environ,
        "LD_LIBRARY_PATH": str(tmp_path),
        "PYTHONPATH": f"{tmp_path}:{PROJECT}/python",
    }
    assert str(wheel) in subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)

    command = (
        f"import xrt.__main__ as wheel, pathlib; wheel.PREFIX = pathlib.Path({str(BUILD)!r}); wheel.command()"
    )
    words = ["run", model, "--inputs", model.with_name("inputs.safetensors"), "--device", "gpu"]
    subprocess.run([sys.executable, "-c", command, *words], env=environment, check=True)


def test_it_needs_no_jax():
    script = (
        "import sys; sys.modules['jax'] = None; import xrt;"
        f"print(xrt.load({str(MODELS / 'classifier')!r}, device='emulator')([[1, 2, 3, 4]])['label'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT / "python", text=True)
    assert printed == f"{classify(np.float32([[1, 2, 3, 4]]))['label']}\n"
