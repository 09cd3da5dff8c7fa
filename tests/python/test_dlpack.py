"""Arrays that are on the GPU, from a stand-in for a framework that keeps them in the emulator's memory."""

import ctypes
import math

import numpy as np
import pytest

import xrt as package
from tests.cli.models import squares
from tests.model.models import MODELS, accumulate, classify, rows, sharded
from tests.support.tensors import assert_close
from xrt import _library

CUDA, EMULATOR = 2, 1


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


class GpuArray:
    """NumPy makes its capsules, so that they come from another implementation of DLPack."""

    def __init__(self, view, memory, device=0):
        self.view, self.memory, self.device, self.shape = view, memory, device, view.shape
        self.streams = []

    @staticmethod
    def empty(shape, dtype, device=0):
        lib, size = _library.lib, math.prod(shape) * np.dtype(dtype).itemsize
        options = _library.device_options(backend=EMULATOR, ordinal=device)
        gpu, buffer = _library.create(lib.device_open, lib.device_destroy, options), Buffer()
        assert (
            _library._open().xrt_buffer_allocate(gpu, 0, ctypes.c_size_t(size), ctypes.byref(buffer), None)
            == 0
        )
        memory = _library.Handle(buffer, lambda buffer: _library._open().xrt_buffer_free(gpu, buffer))
        view = np.frombuffer((ctypes.c_char * size).from_address(memory.value.data), dtype).reshape(shape)
        return GpuArray(view, memory, device)

    def __array_namespace__(self):
        return GpuArray

    def __dlpack_device__(self):
        return CUDA, self.device

    def __dlpack__(self, stream):
        self.streams.append(stream)
        return self.view.__dlpack__()

    def __array__(self, *_, **__):
        raise AssertionError("the array was copied")

    def fetch(self):
        return self.view.copy()

    def part(self, view):
        return GpuArray(view, self.memory)


def on_gpu(array, device=0):
    placed = GpuArray.empty(np.shape(array), array.dtype, device)
    placed.view[...] = array
    return placed


def load(name, **options):
    return package.load(MODELS / name, device="emulator", **options)


@pytest.mark.parametrize("gpu", [0, 3])
def test_results_stay_on_the_gpu(mode, gpu):
    model, inputs = (
        load("classifier", mode=mode, gpus=gpu),
        [on_gpu(rows(4) + index, gpu) for index in range(3)],
    )
    for x, result in [(x, model(x)) for x in inputs]:
        assert_close({name: array.view for name, array in result.items()}, classify(x.view))
        assert x.streams == result["logits"].streams and x.streams[0] > 2
        assert result["logits"].device == gpu


def test_a_donated_array_is_updated_in_place(mode):
    step = load("accumulator", mode=mode)["step"]
    expected, x = rows(2, 6)
    total = on_gpu(expected)
    state = {"count": 1, "total": total}
    for _ in range(3):
        _, state = step(state, x, 0)
        expected = accumulate(expected, x)
    assert state["total"] is total
    assert_close(
        {name: array.view for name, array in state.items()}, {"count": np.int32(4), "total": expected}
    )


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: on_gpu(rows(4), 1), ValueError, "x is on GPU 1, and the model on GPU 0"),
        (lambda: on_gpu(rows(4).astype(np.float64)), TypeError, r"but got float64\[4, 4\]; convert it"),
        (lambda: on_gpu(rows(4, 2)), ValueError, r"but got float32\[4, 2\]"),
        (lambda: (x := on_gpu(rows(4))).part(x.view.T), ValueError, "not contiguous"),
        (lambda: GpuArray(rows(1), None), package.Error, "must be in device memory"),
    ],
)
def test_an_array_that_cannot_be_used_where_it_lies(make, kind, message):
    with pytest.raises(kind, match=message):
        load("classifier")(make())


def test_an_array_that_is_not_aligned():
    x = on_gpu(rows(1, 5))
    logits = load("classifier")(x.part(x.view[:, 1:]))["logits"]
    np.testing.assert_array_equal(logits.fetch(), classify(x.view[:, 1:])["logits"])


def test_a_sharded_model_splits_an_array_on_its_first_gpu():
    np.testing.assert_array_equal(load("sharded")(on_gpu(rows(2))).fetch(), sharded(rows(2)))


def test_an_array_on_the_gpu_is_padded_there(tmp_path):
    model = package.load(
        squares(tmp_path, independent=["batch"], padding={"length": "zero"}), device="emulator"
    )
    np.testing.assert_array_equal(model(on_gpu(rows(3, 5))).fetch(), rows(3, 5) ** 2)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyOldDLPack(OnlyDLPack):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.parametrize("wrap", [OnlyDLPack, OnlyOldDLPack])
@pytest.mark.parametrize("x", [rows(4), rows(4).T, rows(8, 8)[::-2, 1::2], rows(1).astype(np.float64)])
def test_a_host_array_that_offers_only_dlpack(wrap, x):
    assert_close(load("classifier")(wrap(x)), classify(x.astype(np.float32)))


def test_a_gpu_array_that_offers_only_dlpack_gives_numpy_results():
    assert_close(load("classifier")(OnlyDLPack(on_gpu(rows(4)))), classify(rows(4)))
