"""One batch size of a function, ready to run."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from xrt._library import DEVICE_MEMORY, FOREVER, Handle, create, lib
from xrt._run import dlpack
from xrt._run.arrays import host_array, refuse
from xrt._run.lanes import Lane, Port, Rank, TeamLane
from xrt._signature import Tensor

_PEER_TIMEOUT_MS = 60_000
# Collectives that run at once on the same GPUs can deadlock, whichever model they are of.
_team_lock = threading.Lock()


@dataclasses.dataclass
class Placement:
    """Where and how a model runs."""

    model: Handle
    devices: Sequence[Handle]
    executable_options: Any
    context_options: Any


def rank_count(program: int) -> int:
    info = lib.program_get_info(program).contents
    return int(info.replica_count * info.partition_count)


class Variant:
    def __init__(self, placement: Placement, program: int, batch_size: int) -> None:
        info = lib.program_get_info(program).contents
        self._placement, self._batch_size = placement, batch_size
        self._devices = placement.devices[: rank_count(program)]
        self._ordinal = lib.device_get_info(self._devices[0]).contents.ordinal
        self.inputs = [Port(lib.program_get_input_sharding(program, i)) for i in range(info.input_count)]
        self.outputs = [Port(lib.program_get_output_sharding(program, i)) for i in range(info.output_count)]
        self._idle: list[Lane] = []
        self._team: TeamLane | None = None
        options = placement.executable_options
        if len(self._devices) > 1:
            self._team = TeamLane(self._new_ranks(), program, options, placement.context_options)
        else:
            self._executable = create(
                lib.executable_create, lib.executable_destroy, self._devices[0], program, options
            )

    def _new_ranks(self) -> list[Rank]:
        return [Rank(device, self.inputs, self.outputs) for device in self._devices]

    @contextlib.contextmanager
    def _lane(self) -> Iterator[Lane]:
        if self._team:
            with _team_lock:
                yield self._team
            return
        try:
            lane = self._idle.pop()
        except IndexError:
            options = self._placement.context_options
            lane = Lane(
                self._new_ranks(), create(lib.context_create, lib.context_destroy, self._executable, options)
            )
        try:
            yield lane
        finally:
            lane.ranks[0].borrowed.clear()
            self._idle.append(lane)

    def _is_shared(self, value: Any, tensor: Tensor) -> bool:
        gpu = dlpack.gpu_of(value)
        if gpu is not None and self._team:
            raise ValueError(
                f"{tensor.name} is on one GPU, and the function runs on several; pass a NumPy array"
            )
        if gpu not in (None, self._ordinal):
            raise ValueError(f"{tensor.name} is on GPU {gpu}, and the model on GPU {self._ordinal}; move one")
        return gpu is not None

    def _borrow(self, array: Any, port: Port, tensor: Tensor, rank: Rank) -> Any:
        if not port.part.is_plain or port.part.memory != DEVICE_MEMORY:
            raise ValueError(f"{tensor.name} is packed, reordered or on the host; pass NumPy arrays")
        borrowed = dlpack.Borrowed(array, rank.stream.value.value)
        if borrowed.type != port.dtype.name or borrowed.shape != port.shape:
            raise refuse(tensor, borrowed.type, borrowed.shape, self._batch_size)
        if not borrowed.is_row_major:
            raise ValueError(f"{tensor.name} is not contiguous in row-major order; pass a contiguous copy")
        # JAX would copy a donated array that is still lent.
        if port.part.alias < 0:
            rank.borrowed.append(borrowed)
        return borrowed.buffer

    def _bind_inputs(self, lane: Lane, values: Sequence[Any], tensors: Sequence[Tensor]) -> dict[int, Any]:
        """Returns the arrays that are used where they lie, by input."""
        first, shared = lane.ranks[0], {}
        for index, (value, port, tensor) in enumerate(zip(values, self.inputs, tensors, strict=True)):
            if self._is_shared(value, tensor):
                first.input_buffers[index] = self._borrow(value, port, tensor, first)
                shared[index] = value
                continue
            array = host_array(value, tensor, self._batch_size)
            for number, rank in enumerate(lane.ranks):
                rank.upload(index, port.encode(array, number))
        return shared

    def _run_on_host_arrays(self, lane: Lane) -> list[Any]:
        for rank in lane.ranks:
            for index, port in enumerate(self.outputs):
                alias = port.part.alias
                rank.output_buffers[index] = (
                    rank.input_buffers[alias] if alias >= 0 else rank.own_buffer(port)
                )
        lane.run(_PEER_TIMEOUT_MS if self._team else FOREVER)
        return [lane.download(index) for index in range(len(self.outputs))]

    def _run_in_place(self, lane: Lane, shared: dict[int, Any], tensors: Sequence[Tensor]) -> list[Any]:
        rank, example = lane.ranks[0], next(iter(shared.values()))
        results = [
            None if port.part.alias in shared else dlpack.empty_like(example, port.shape, port.dtype)
            for port in self.outputs
        ]
        for index, (port, tensor) in enumerate(zip(self.outputs, tensors, strict=True)):
            is_donated = results[index] is None
            if is_donated:
                results[index] = dlpack.take_over(shared[port.part.alias])
            rank.output_buffers[index] = self._borrow(results[index], port, tensor, rank)
            if is_donated:
                rank.input_buffers[port.part.alias] = rank.output_buffers[index]
        lane.run(FOREVER)
        return results

    def run(self, values: Sequence[Any], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Any]:
        with self._lane() as lane:
            shared = self._bind_inputs(lane, values, inputs)
            return self._run_in_place(lane, shared, outputs) if shared else self._run_on_host_arrays(lane)
