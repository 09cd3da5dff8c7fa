"""Has TensorFlow's own classes read every description of the fixtures.

It needs tensorflow-cpu and safetensors: `python -m tests.describe.read_with_tensorflow`.
"""

from typing import Any

from tensorflow.core.example.feature_pb2 import BytesList
from tensorflow.core.framework.device_attributes_pb2 import DeviceAttributes
from tensorflow.core.protobuf.control_flow_pb2 import ControlFlowContextDef
from tensorflow.dtensor.proto.layout_pb2 import LayoutProto, MeshProto
from tensorflow.dtensor.python.layout import Layout, Mesh
from tensorflow.python.framework.device_spec import DeviceSpecV2

from tests.describe.messages import described
from tests.support.cases import FIXTURES, fixture
from tests.support.command import Word, Xrt


def wholly_known(message: Any) -> Any:
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size, f"TensorFlow does not know all of {message}"
    return message


def listed(kind: Any, *words: Word) -> list[Any]:
    return [wholly_known(kind.FromString(item)) for item in described(Xrt(), BytesList, *words)[1].value]


def main() -> None:
    devices = listed(DeviceAttributes, "devices", "--device", "emulator")
    assert [DeviceSpecV2.from_string(device.name).device_index for device in devices] == list(range(8))

    case = fixture("0.12.1/mesh_2x2")
    run = ("run", case.model, "-i", case.inputs_file, "--device", "emulator", "--mesh")
    assert Mesh.from_proto(wholly_known(described(Xrt(), MeshProto, *run)[1])).shape() == [1, 4]
    square = Layout.from_proto(listed(LayoutProto, "inspect", "--layouts", case.model)[0])
    assert (square.sharding_specs, square.num_shards(0), square.num_shards(1)) == (["x", "y"], 2, 2)

    models = sorted(FIXTURES.glob("0.*/*/model.xla"))
    layouts: list[Any] = []
    for model in models:
        layouts += map(Layout.from_proto, listed(LayoutProto, "inspect", "--layouts", model))
        root = wholly_known(described(Xrt(), ControlFlowContextDef, "inspect", "--control-flow", model)[1])
        assert root.WhichOneof("ctxt") == "cond_ctxt"
    print(f"TensorFlow read {len(devices)} devices, a mesh, {len(layouts)} layouts and {len(models)} nests")


if __name__ == "__main__":
    main()
