"""Prints, errors and Python functions, from Python and from C."""

import ctypes
import json
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback
from jax.sharding import PartitionSpec as P

import xrt as package
from tests.export.support import assert_same, exported, manifest, normal
from xrt._run import callbacks

X = np.float32([1, 2.5, -3, 0.1])


def next_line():
    return f"test_callbacks.py:{sys._getframe(1).f_lineno + 1}"


def command_stderr(xrt, path, x=X):
    np.save(path / "x.npy", x)
    return xrt("run", path, "--inputs", path / "x.npy", "--device", "emulator").stderr


@pytest.fixture
def new_process(monkeypatch):
    """Call it to forget the functions that this process has exported."""
    return lambda: monkeypatch.setattr(callbacks, "_exported", {})


def prints(x):
    jax.debug.print(
        "x={} {{braces}} %s $0 {y[1]:+08.3f}|{n:>4d}|{s}", x, y=x, n=x.argmin(), s="é", ordered=True
    )

    def step(total, each):
        jax.debug.print("{tree}, of {each.shape}", tree={"total": total > 1}, each=each, ordered=True)
        return total + each, None

    total = jax.lax.scan(step, 0.0, x[:3])[0]
    jax.debug.print("{}\n{}", total * 200, jnp.arange(2000).reshape(2, -1) % 10, ordered=True)
    return x * 2


PRINTED = """x={} {{braces}} %s $0 +002.500|   2|é
{{'total': False}}, of ()
{{'total': False}}, of ()
{{'total': True}}, of ()
100.0
[[0 1 2 ... 7 8 9]
 [0 1 2 ... 7 8 9]]
"""


def test_prints_come_in_order_from_python_and_from_c(tmp_path, xrt, capsys):
    model = exported(tmp_path, prints, X)
    capsys.readouterr()
    assert_same(model(X), X * 2)
    assert capsys.readouterr().out == PRINTED.format(X)
    assert PRINTED.format("[1. 2.5 -3. 0.1]") in command_stderr(xrt, tmp_path)


def test_a_print_on_each_device(tmp_path, capsys):
    @jax.shard_map(in_specs=P("d"), out_specs=P("d"))
    def part(x):
        jax.debug.print("part {}", x[0])
        return -x

    model = exported(tmp_path, part, X, mesh={"d": 2}, in_shardings={0: P("d")})
    capsys.readouterr()
    assert_same(model(X), -X)
    assert sorted(capsys.readouterr().out.splitlines()) == ["part -3.0", "part 1.0"]


def test_an_ordered_print_on_several_devices_is_refused_as_by_jax(tmp_path):
    with pytest.raises(ValueError, match=r"test_callbacks.py:\d+.*ordered=False"):
        exported(tmp_path, prints, X, mesh={"d": 2})


def combine(pair, *, scale):
    return {"sum": (pair["a"] + pair["b"][0]) * scale, "count": np.int32(len(pair))}


def calls(x):
    shapes = {"sum": x, "count": jax.ShapeDtypeStruct((), "int32")}
    result = jax.pure_callback(combine, shapes, {"a": x, "b": [x * 2]}, scale=x[1])
    return jax.pure_callback(np.sin, x, result["sum"]) * result["count"]


def test_python_functions_are_this_processs_own_or_given_by_name(tmp_path, xrt, new_process):
    assert_same(exported(tmp_path, calls, X)(X), calls(X))
    new_process()
    with pytest.raises(package.Error, match=r'combine at test_callbacks.py:\d+.*callbacks={"combine"'):
        package.load(tmp_path, device="emulator")
    with pytest.raises(ValueError, match="no callback 'merge'; it has combine, sin"):
        package.load(tmp_path, device="emulator", callbacks={"merge": combine})
    assert_same(package.load(tmp_path, device="emulator", callbacks={"combine": combine})(X), calls(X))
    assert "callback.combine=SYMBOL" in command_stderr(xrt, tmp_path)


@pytest.mark.parametrize("name", ["os.system", "numpy.load", "numpy.ctypeslib.load_library", "this.s"])
def test_a_folder_cannot_name_code_to_run(tmp_path, name):
    exported(tmp_path, lambda x: jax.pure_callback(np.sin, x, x), X)
    described = manifest(tmp_path)
    described["functions"][0]["variants"][0]["callbacks"][0]["ufunc"] = name
    (tmp_path / "model.json").write_text(json.dumps(described))
    with pytest.raises(package.Error, match="holds no code"):
        package.load(tmp_path, device="emulator")
    assert "this" not in sys.modules


def test_functions_that_share_a_name_stay_apart_in_every_variant(tmp_path, new_process):
    def function(x):
        for factor in (2, 3):
            x = jax.pure_callback(lambda y, factor=factor: np.asarray(y) * factor + 1, x, x)
        return x

    assert_same(exported(tmp_path, function, X, batch_sizes=[2, 4], independent=False)(X), function(X))
    new_process()
    given = {"callback": lambda y: y + 1, "callback_2": lambda y: y * 10}
    model = package.load(tmp_path, device="emulator", callbacks=given)
    assert_same([model(X), model(X[:2])], [(X + 1) * 10, (X[:2] + 1) * 10])


def test_effects_happen_in_order_and_only_when_a_request_runs(tmp_path):
    seen = []

    def function(x):
        jax.lax.fori_loop(
            0, 3, lambda i, _: io_callback(lambda n: seen.append(int(n)), None, i, ordered=True), None
        )
        return x

    model = exported(tmp_path, function, X)
    assert seen == []
    model(X)
    assert seen == [0, 1, 2]


def test_a_debug_callback_that_is_not_bound_prints_its_arguments(tmp_path, xrt):
    def log(value, label):
        raise AssertionError

    exported(tmp_path, lambda x: jax.debug.callback(log, x[1], "loss") or x, X)
    assert "log: 2.5\n" in command_stderr(xrt, tmp_path)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: 1 // 0, "raised ZeroDivisionError"), (lambda x: x[:2], r"float32\[2\].*float32\[4\]")],
)
def test_a_failing_function_fails_its_request_alone(tmp_path, function, message):
    path = package.export(lambda x: jax.pure_callback(np.sin, x, x), X, path=tmp_path, target="h100")
    functions = [function, np.cos]
    model = package.load(path, device="emulator", callbacks={"sin": lambda x: functions.pop(0)(x)})
    with pytest.raises(package.Error, match=message):
        model(X)
    assert_same(model(X), np.cos(X))


def test_equinoxs_errors_need_no_python(tmp_path, xrt):
    equinox = pytest.importorskip("equinox")
    line = next_line()
    check = lambda x: equinox.branched_error_if(x, x.min() < 0, x.argmin(), ["first", "second", "50% %s"])  # noqa: E731
    model = exported(tmp_path, lambda x: jnp.sqrt(check(x)), abs(X))
    with pytest.raises(package.Error, match=f"the check at {line} failed: 50% %s"):
        model(X)
    assert_same(model(abs(X)), np.sqrt(abs(X)))
    assert "failed: second" in command_stderr(xrt, tmp_path, np.float32([1, -1, 1, 1]))


def own_call(name):
    jax.ffi.register_ffi_target(
        name, jax.ffi.pycapsule(ctypes.CDLL(None).abort), platform="CUDA", api_version=0
    )
    return jax.ffi.ffi_call(name, X, custom_call_api_version=2, legacy_backend_config="")


def test_the_applications_own_custom_call_exports(tmp_path, recwarn):
    call, line = own_call("own_kernel"), next_line()
    function = lambda x: call(x)  # noqa: E731
    package.export(function, X, path=tmp_path, target="h100", handlers=["own_kernel"])
    assert not [each for each in recwarn if "own_kernel" in str(each.message)]
    with pytest.warns(UserWarning, match=f"{line} makes the custom call own_kernel"):
        package.export(function, X, path=tmp_path, target="h100")


def test_one_of_jaxs_that_xrt_lacks_is_refused_with_its_line(tmp_path):
    buffer_callback = pytest.importorskip("jax.experimental.buffer_callback").buffer_callback
    call, line = buffer_callback(lambda *_: None, jax.ShapeDtypeStruct((4,), "f4")), next_line()
    function = lambda x: call(x)  # noqa: E731
    with pytest.raises(package.Error, match=f"{line} compiles to.*use jax.pure_callback"):
        package.export(function, normal(4), path=tmp_path / "model", target="h100")
    assert not (tmp_path / "model").exists()
