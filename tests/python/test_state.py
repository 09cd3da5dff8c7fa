"""State and named sizes."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import xrt as package
from tests.cli.models import START, memory, squares
from tests.model.models import MODELS, rows

X = np.array([1, 0, -1, 2], np.float32)


@pytest.fixture
def model(tmp_path):
    return package.load(memory(tmp_path), device="emulator", instances=2)


def test_functions_share_a_state_and_states_are_apart(tmp_path, mode):
    model = package.load(memory(tmp_path), device="emulator", mode=mode)
    one, other = model.new_state(), model.new_state()
    for count in (1, 2):
        assert_array_equal(one["add"](X), START + count * X)
    assert_array_equal(other["add"](x=-X), START - X)
    assert_array_equal(one["look"](), START + 2 * X)
    one.reset()
    assert_array_equal(one["look"](), START)
    assert one != other and len({one, other}) == 2


def test_reading_writing_and_copying(model):
    state = model.new_state()
    state["grow"](3)
    np.testing.assert_equal(state.read(), {"memory": {"count": 1536, "total": START}})
    state.write(memory={"count": 7, "total": X})
    forks = [state.copy(), copy.deepcopy(state)]
    state.write({"memory.total": [0, 0, 0, 1]})
    assert_array_equal(state["add"](X), [1, 0, -1, 3])
    for fork in forks:
        np.testing.assert_equal(fork.read("memory"), {"count": 7, "total": X})
    state.copy_from(forks[0])
    state.copy_from(state)
    assert_array_equal(state.read("memory.total"), X)


def test_mistakes_change_nothing(model, tmp_path):
    state = model.new_state()
    mistakes = [
        (lambda: model["add"](X), TypeError, r"new_state\(\)"),
        (lambda: state["add"](X[:3]), ValueError, r"but got float32\[3\]"),
        (lambda: state.read("cache"), KeyError, "it has memory"),
        (lambda: state.write(memory={"count": 5, "total": X[:3]}), ValueError, r"memory\.total"),
        (lambda: state.write(memory={"count": 5}), TypeError, "must have the keys"),
        (lambda: state.copy_from(package.load(tmp_path, device="emulator").new_state()), ValueError, "same"),
        (lambda: package.load(MODELS / "linear", device="emulator").new_state(), TypeError, "no state"),
    ]
    for mistake, kind, message in mistakes:
        with pytest.raises(kind, match=message):
            mistake()
    np.testing.assert_equal(state.read("memory"), {"count": 0, "total": START})


def test_a_call_that_was_cut_short_marks_only_its_own_state(model):
    state, other = model.new_state(), model.new_state()
    with pytest.raises(package.Error) as caught:
        state["grow"].with_timeout(0.5)(0)
    assert caught.value.status == "XRT_TIMEOUT"
    with pytest.raises(package.Error, match="reset"):
        state.read()
    assert_array_equal(other["look"](), START)
    state.reset()
    assert_array_equal(state["add"](X), START + X)


def test_threads_take_turns_on_a_state(model):
    states = [model.new_state(), model.new_state()]
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda index: states[index % 2]["add"](X)[0], range(40)))
    assert sorted(seen[::2]) == sorted(seen[1::2]) == list(range(2, 22))


def test_a_state_outlives_its_model(tmp_path):
    add = package.load(memory(tmp_path), device="emulator").new_state()["add"]
    gc.collect()
    assert_array_equal(add(X), START + X)


def test_named_sizes_are_padded_only_as_the_folder_allows(tmp_path):
    (square,) = package.load(squares(tmp_path, independent=["batch"]), device="emulator").values()
    assert repr(square) == "square(x: float32[batch, length]) -> y: float32[batch, length]"
    assert (square.batch_sizes, square.sizes[2]) == ((2, 4), {"batch": 4, "length": 8})
    for shape in [(1, 3), (3, 3), (1, 8), (4, 8)]:
        assert_array_equal(square(rows(*shape)), rows(*shape) ** 2)
    for shape, sizes in [((2, 5), "only 3, 8"), ((5, 3), "only 2, 4")]:
        with pytest.raises(ValueError, match=sizes):
            square(rows(*shape))
