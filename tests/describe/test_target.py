"""`xrt target` and `xrt devices`."""

import dataclasses

import pytest
from google.protobuf import text_format

from tests.describe.messages import described
from tests.schema import table
from tests.support.command import PROJECT

TARGET = "xla.GpuTargetConfigProto"
CAPABILITIES = {
    "a100": (8, 0),
    "h100": (9, 0),
    "h200": (9, 0),
    "b200": (10, 0),
    "a10": (8, 6),
    "l4": (8, 9),
    "l40s": (8, 9),
    "rtx4090": (8, 9),
    "RTX 5090": (12, 0),
    "orin": (8, 7),
}


def emulating(xrt, **settings):
    return dataclasses.replace(
        xrt, environment={f"XRT_EMULATOR_{name}": str(value) for name, value in settings.items()}
    )


@pytest.mark.parametrize("preset", CAPABILITIES)
@pytest.mark.parametrize("release", [(), ("--jax", "0.12.1")])
def test_text_and_message_agree(xrt, preset, release):
    text, target = described(xrt, TARGET, "target", "--preset", preset, *release)
    assert text_format.Parse(text, type(target)()) == target
    capability = target.gpu_device_info.cuda_compute_capability
    assert (capability.major, capability.minor) == CAPABILITIES[preset]


def unknown_fields(message, definitions, name):
    for field, value in message.ListFields():
        theirs = definitions[name].fields.get(field.number)
        if not theirs or theirs.name != field.name:
            yield field.name
        elif field.message_type:
            yield from unknown_fields(value, definitions, theirs.type)


@pytest.mark.parametrize("release", table.releases())
@pytest.mark.parametrize("is_told", [False, True])
def test_each_release_knows_every_field(xrt, release, is_told):
    _, target = described(xrt, TARGET, "target", "--preset", "h100", *(("--jax", release) if is_told else ()))
    unknown = set(unknown_fields(target, table.load(release), "stream_executor.GpuTargetConfigProto"))
    # The releases that dropped this one reserve its name, so their parsers skip it.
    assert unknown <= {"dnn_version_info"}


@pytest.mark.parametrize(
    ("release", "links", "cub"), [("0.9.2", 0, ""), ("0.11.2", 18, ""), ("0.12", 18, "3.1.2")]
)
def test_additions_by_release(xrt, release, links, cub):
    info = described(xrt, TARGET, "target", "--preset", "h100", "--jax", release)[1].gpu_device_info
    assert (info.device_interconnect_info.active_links, info.cub_version) == (links, cub)


def test_the_corpus_is_compiled_for_the_h100_preset(xrt):
    _, target = described(xrt, TARGET, "target", "--preset", "h100")
    target.ClearField("runtime_version")
    assert text_format.Parse((PROJECT / "tests/corpus/h100.txtpb").read_text(), type(target)()) == target


def test_a_device_is_described_as_its_preset_is(xrt):
    preset, device = (
        described(xrt, TARGET, "target", "--jax", "0.12", *words)[1]
        for words in (("--preset", "h100"), ("--device", "emulator", "--ordinal", 1))
    )
    # That varies with the driver.
    device.gpu_device_info.device_memory_size = preset.gpu_device_info.device_memory_size
    assert device.SerializeToString() == preset.SerializeToString()


def test_another_device(xrt):
    other = emulating(xrt, CAPABILITY=80, MEMORY_MB=100)
    info = described(other, TARGET, "target", "--device", "emulator")[1].gpu_device_info
    assert (info.cuda_compute_capability.major, info.fpus_per_core) == (8, 64)
    assert (info.shared_memory_per_block_optin, info.device_memory_size) == (163 << 10, 100 << 20)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--preset", "v100"), "choose a100, h100"),
        (("--preset", "a1"), "no preset"),
        (("--preset", "a1000"), "no preset"),
        (("--preset", "h100", "--jax", "latest"), "no version of JAX"),
        (("--preset", "h100", "--ordinal", 0), "choose --preset or --ordinal"),
        (("--preset", "h100", "--proto", "/nonexistent/target.pb"), "/nonexistent"),
    ],
)
def test_refusals(xrt, words, message):
    result = xrt("target", *words)
    assert result.returncode in (1, 2)
    assert message in result.stderr
    assert not result.stdout


def test_devices(xrt):
    three = emulating(xrt, DEVICES=3, MEMORY_MB=64)
    words = ("devices", "--device", "emulator", "--first-id", 8)
    text, listed = described(three, "tensorflow.DeviceList", *words)
    assert len(text.splitlines()) == 4
    assert [device.xla_global_id for device in listed.devices] == [8, 9, 10]
    second = listed.devices[1]
    assert (second.name, second.device_type) == ("/job:localhost/replica:0/task:0/device:GPU:1", "GPU")
    assert second.memory_limit == 64 << 20
    assert second.locality.bus_id == second.locality.numa_node + 1
    assert [link.device_id for link in second.locality.links.link] == [0, 2]
    assert "pci bus id: 0000:E1:00.0, compute capability: 9.0" in second.physical_device_desc
    again = described(three, "tensorflow.DeviceList", *words)[1]
    assert len({0, *(device.incarnation for device in [*listed.devices, *again.devices])}) == 7
