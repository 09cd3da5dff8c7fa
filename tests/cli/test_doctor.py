"""xrt doctor, with the emulator as the machine's driver."""

import dataclasses
import re
import subprocess

import pytest

from tests.support.command import BUILD

EMULATED = BUILD / "lib" / "xrt-emulator"


def doctor(xrt, *options, status=0, **settings):
    environment = {"LD_LIBRARY_PATH": str(EMULATED), "XRT_LIBRARY_PATH": "", **settings}
    result = dataclasses.replace(xrt, environment=environment)("doctor", *options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def features(text):
    return dict(re.findall(r"^  (\S.*?)  +(\w+)", text.split("Features")[1], re.MULTILINE))


def test_a_sound_machine(xrt):
    text = doctor(xrt, "--device", "emulator", "--ordinal", 1, XRT_EMULATOR_DEVICES="2", SECRET="hidden")
    assert "This is the emulator" in text and "tried on GPU 1" in text
    assert "XRT_EMULATOR_DEVICES=2" in text and "hidden" not in text
    assert len(re.findall(r"sm_90, \d+ MiB", text)) == 2
    for library in ("cuBLAS", "cuBLASLt", "cuDNN", "cuFFT", "cuSOLVER", "NCCL"):
        assert re.search(rf"^  {library} +[1-9]\d*\.\d+\.\d+ +/.*libxrt_emulator", text, re.MULTILINE)
    assert set(features(text).values()) == {"works"} and len(features(text)) == 11


@pytest.mark.parametrize(
    ("settings", "lacking"),
    [
        ({"XRT_EMULATOR_REFUSE": "cuGraphExecMemsetNodeSetParams"}, ["updating memsets"]),
        ({"XRT_EMULATOR_REFUSE": "cuStreamBeginCapture_v2"}, ["captured calls", "updating captured calls"]),
        ({"XRT_EMULATOR_DRIVER_VERSION": "12040"}, ["switches"]),
        ({"XRT_EMULATOR_CAPABILITY": "80"}, ["programmatic edges"]),
    ],
)
def test_features_are_tried(xrt, settings, lacking):
    found = features(doctor(xrt, "--device", "emulator", **settings))
    assert {name: found[name] for name in found if found[name] != "works"} == dict.fromkeys(
        lacking, "UNAVAILABLE"
    )


def test_a_device_that_computes_wrongly_fails(xrt):
    text = doctor(xrt, "--device", "emulator", status=1, XRT_EMULATOR_COMPUTE="copies")
    assert "BROKEN: it computed 0 instead of 7" in text


def stand_in(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path, f"-Wl,-soname,{path.name}"]
    subprocess.run(command, input=source, text=True, check=True)


def test_wheels_are_searched_and_nvrtc_gets_its_builtins(xrt, tmp_path):
    """Like NVIDIA's, this cuDNN opens NVRTC and its builtins by name. Its version tells whether it could."""
    wheels = tmp_path / "nvidia"
    stand_in(wheels / "cu13/lib/libnvrtc-builtins.so.13.7", "int builtins;")
    stand_in(
        wheels / "cu13/lib/libnvrtc.so.13", "int nvrtcVersion(int *a, int *b) { *a = 13; *b = 7; return 0; }"
    )
    stand_in(
        wheels / "cudnn/lib/libcudnn.so.9",
        """#include <dlfcn.h>
        int cudnnGetProperty(int part, int *value) {
          const char *file = part == 1 ? "libnvrtc.so.13" : "libnvrtc-builtins.so.13.7";
          *value = part == 0 ? 9 : !!dlopen(file, RTLD_NOW);
          return 0;
        }""",
    )
    text = doctor(xrt, "--device", "gpu", XRT_LIBRARY_PATH=f":{tmp_path}/absent:{wheels}")
    assert re.search(rf"cuDNN +9\.1\.1 +{wheels}/cudnn/lib/libcudnn\.so\.9\n +TOO OLD", text)
    assert re.search(rf"NVRTC +13\.7\.0 +{wheels}/cu13", text)
    assert "pip install" in text

    text = doctor(xrt, "--device", "gpu", status=1, XRT_LIBRARY_PATH=str(wheels), XRT_EMULATOR_DEVICES="0")
    assert "NO GPU" in text and "nvidia-smi" in text and "NVRTC     13.7.0" in text and "Features" not in text
