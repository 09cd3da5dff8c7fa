"""Timeouts, Ctrl-C and forks."""

import contextlib
import gc
import multiprocessing
import random
import signal
import subprocess
import sys
import threading
import weakref

import pytest

import xrt as package
from tests.cli.models import FAULTY, custom_call, doubler
from tests.cli.support import identity
from tests.support.command import PROJECT


@pytest.fixture
def path(tmp_path):
    return doubler().write(tmp_path / "model.xla")


def status_of(call, *arguments):
    with pytest.raises(package.Error) as caught:
        call(*arguments)
    return caught.value.status


@pytest.fixture
def interrupt_soon():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, previous)


def test_a_timeout_ends_a_loop_and_the_model_goes_on(path, mode):
    (function,) = package.load(path, device="emulator", mode=mode, timeout=0.2).values()
    assert status_of(function, 0) == "XRT_TIMEOUT"
    assert function.with_timeout(None)(3) == 1536
    with pytest.raises(ValueError, match="positive number"):
        function.with_timeout(float("nan"))


def test_ctrl_c_ends_a_loop_and_the_model_goes_on(path, mode, interrupt_soon):
    model = package.load(path, device="emulator", mode=mode)
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        model(0)
    assert model(3) == 1536


@pytest.mark.parametrize("has_loop", [False, True])
def test_ctrl_c_at_any_moment_leaves_the_model_working(tmp_path, path, has_loop):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = package.load(path if has_loop else identity(tmp_path, "s32[]"), device="emulator", timeout=60)
    previous, delays = signal.signal(signal.SIGALRM, interrupt), random.Random(1)
    try:
        for _ in range(100):
            assert model(1000) == 1000
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-5, 1e-3))
                # Python drops an exception that is raised inside a finalizer, so the interrupt may be lost.
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    model(1001)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_memory_is_freed_as_soon_as_the_model_is_dropped(path):
    model = package.load(path, device="emulator", max_loop_iterations=3)
    assert status_of(model, 0) == "XRT_ABORTED" and model(1000) == 1000
    gc.collect()
    runner = weakref.ref(model._runner.handle)
    del model
    assert runner() is None


def test_ctrl_c_ends_a_check(tmp_path, interrupt_soon):
    program = doubler(starts_at_zero=True)
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        package.check(program.write(tmp_path / "model.xla"), device="emulator", max_loop_iterations=2**60)


def test_a_handler_that_never_returns_holds_up_neither_the_caller_nor_the_exit(tmp_path):
    script = f"""if True:
        import sys, xrt
        model = xrt.load(sys.argv[1], device="emulator", timeout=0.1, ffi="{FAULTY}:target=never_return")
        for _ in range(2):
            try: model()
            except xrt.Error as error: print(error)
    """
    words = [sys.executable, "-c", script, custom_call().write(tmp_path / "model.xla")]
    printed = subprocess.check_output(words, cwd=PROJECT / "python", text=True, timeout=120)
    assert "does not return" in printed and "before it could start" in printed


def _call_in_child(model, path, pipe):
    messages = []
    for attempt in (lambda: model(3), lambda: package.load(path, device="emulator")):
        try:
            attempt()
        except package.Error as error:
            messages.append(str(error))
    pipe.send(messages)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fails_at_once_and_the_parent_goes_on(path):
    model, (ours, theirs) = package.load(path, device="emulator"), multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(
        target=_call_in_child, args=(model, path, theirs), daemon=True
    )
    child.start()
    assert ours.poll(60)
    assert ["fork" in message for message in ours.recv()] == [True, True]
    child.join(60)
    assert (child.exitcode, model(3)) == (0, 1536)
