"""What one request at a time needs: a context, or a team of them, with streams and buffers."""

import contextlib
import ctypes
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xrt._library import Buffer, Error, Handle, TeamRequest, allocate, create, create_stream, lib
from xrt._signature import dtype_named


class Port:
    """An input or output of one program, from its `xrt_sharding`."""

    def __init__(self, sharding: Any) -> None:
        self._pointer, self._sharding = sharding, sharding.contents
        self.part, whole = self._sharding.part.contents, self._sharding.whole.contents
        self.dtype = dtype_named(lib.type_name(whole.type).decode())
        self.shape: tuple[int, ...] = tuple(whole.dimensions[: whole.rank])

    def _empty_part(self) -> NDArray[Any]:
        return np.empty(self.part.element_count, self.dtype)

    def encode(self, array: NDArray[Any], rank: int) -> NDArray[Any]:
        """The bytes of a rank's buffer."""
        if self._sharding.tile_count > 1:
            whole, array = array, self._empty_part()
            lib.sharding_split(self._pointer, rank, whole.ctypes.data, array.ctypes.data)
        if self.part.is_plain:
            return array
        packed = np.empty(self.part.size, np.uint8)
        lib.tensor_pack(self._sharding.part, array.ctypes.data, packed.ctypes.data)
        return packed

    def download(self, sources: Sequence[tuple[Handle, Any, Handle]]) -> NDArray[Any]:
        """From each rank's device, buffer and stream."""
        whole = np.empty(self.shape, self.dtype)
        part = self._empty_part() if self._sharding.tile_count > 1 else whole
        packed = part if self.part.is_plain else np.empty(self.part.size, np.uint8)
        for rank in self._sharding.holders[: self._sharding.tile_count]:
            device, buffer, stream = sources[rank]
            lib.buffer_read(device, buffer, packed.ctypes.data, self.part.size, stream)
            if packed is not part:
                lib.tensor_unpack(self._sharding.part, packed.ctypes.data, part.ctypes.data)
            if part is not whole:
                lib.sharding_join(self._pointer, rank, part.ctypes.data, whole.ctypes.data)
        return whole


@dataclasses.dataclass
class Rank:
    """The buffers of one device. Its own are made when a host array first needs them."""

    device: Handle
    inputs: Sequence[Port]
    outputs: Sequence[Port]

    def __post_init__(self) -> None:
        self.stream = create_stream(self.device)
        self._own: dict[Port, Handle] = {}
        self.borrowed: list[object] = []
        self.input_buffers = (Buffer * len(self.inputs))()
        self.output_buffers = (Buffer * len(self.outputs))()
        self.request = TeamRequest(
            self.input_buffers, len(self.inputs), self.output_buffers, len(self.outputs), self.stream.value
        )

    def own_buffer(self, port: Port) -> Any:
        if port not in self._own:
            self._own[port] = allocate(self.device, port.part.memory, port.part.size)
        return self._own[port].value

    def upload(self, index: int, encoded: NDArray[Any]) -> None:
        buffer = self.input_buffers[index] = self.own_buffer(self.inputs[index])
        lib.buffer_write(self.device, buffer, encoded.ctypes.data, buffer.size, self.stream)


class Lane:
    """For a program on one device."""

    def __init__(self, ranks: Sequence[Rank], handle: Handle) -> None:
        self.ranks, self.handle = ranks, handle

    def run(self, timeout_ms: int) -> None:
        request = self.ranks[0].request
        buffers = request.inputs, request.input_count, request.outputs, request.output_count
        try:
            lib.execute(self.handle, *buffers, request.stream)
            lib.wait(self.handle, timeout_ms)
        except BaseException:
            # The caller's arrays may be freed next, so what was enqueued must end first.
            with contextlib.suppress(Error):
                lib.wait(self.handle, timeout_ms)
            raise

    def download(self, index: int) -> NDArray[Any]:
        sources = [(rank.device, rank.output_buffers[index], rank.stream) for rank in self.ranks]
        return self.ranks[0].outputs[index].download(sources)


class TeamLane(Lane):
    """For a program on several."""

    def __init__(
        self, ranks: Sequence[Rank], program: int, executable_options: Any, context_options: Any
    ) -> None:
        devices = (ctypes.c_void_p * len(ranks))(*(rank.device.value for rank in ranks))
        arguments = (devices, len(ranks), program, executable_options, context_options)
        super().__init__(ranks, create(lib.team_create, lib.team_destroy, *arguments))
        self._requests = (TeamRequest * len(ranks))(*(rank.request for rank in ranks))
        self._has_failed = False

    def run(self, timeout_ms: int) -> None:
        if self._has_failed:
            lib.team_reconnect(self.handle, None)
        self._has_failed = True
        lib.team_execute(self.handle, self._requests, len(self.ranks))
        lib.team_wait(self.handle, timeout_ms)
        self._has_failed = False
