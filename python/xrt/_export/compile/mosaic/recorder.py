"""A script that runs a Mosaic GPU kernel's host code on made-up addresses, and writes the launch as JSON.

The code has just been compiled by JAX for this CPU. It calls out for each tensor map, and to launch.
"""

import ctypes
import json
import mmap
import platform
import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from ctypes import CFUNCTYPE, POINTER, c_int32, c_int64, c_uint32, c_void_p
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xrt._export.compile.mosaic.elf import Elf
else:
    from elf import Elf

_X86_64, _ABSOLUTE_64 = 62, 1
_MAP_BYTES = 128
_BUFFER_SPACING = 1 << 42
_MARKER = b"tensor map %08d"
# Mosaic's number for a type: CUDA's type, and the bits of an element.
_TYPES = {
    0: ("u8", 4),
    1: ("u8", 8),
    2: ("u16", 16),
    3: ("u32", 32),
    4: ("u64", 64),
    5: ("f16", 16),
    6: ("f32", 32),
    7: ("bf16", 16),
    8: ("u8", 2),
    9: ("s32", 32),
    10: ("s64", 64),
}
_NUMBERS = POINTER(c_int64)
_GEOMETRY = (c_uint32,) * 10
_InitializeMap = CFUNCTYPE(None, c_void_p, c_void_p, c_int64, c_int64, _NUMBERS, _NUMBERS, c_int64, _NUMBERS)
_BuildSpec = CFUNCTYPE(None, c_void_p, *_GEOMETRY, c_int32, c_int32, POINTER(c_void_p), c_void_p)
_LaunchKernel = CFUNCTYPE(None, c_void_p, *_GEOMETRY, c_int32, c_void_p, POINTER(c_void_p))


def _link(elf: Elf, imports: Mapping[str, int], entry: str) -> tuple[mmap.mmap, int]:
    """Returns the memory that holds the code, and the address of its entry."""
    if elf.machine != _X86_64 or platform.machine() != "x86_64":
        raise ValueError("its launch can be recorded only on x86-64")
    offsets, size = {}, 0
    for index, section in enumerate(elf.sections):
        if section.is_allocated:
            offsets[index] = size + -size % max(section.alignment, 1)
            size = offsets[index] + section.size
    memory = mmap.mmap(-1, size, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for index, offset in offsets.items():
        memory[offset : offset + elf.sections[index].size] = elf.contents(elf.sections[index])
    symbols = elf.symbols()
    if unknown := [
        each.name for each in symbols if each.name and not each.section and each.name not in imports
    ]:
        raise ValueError(f"its host code calls {unknown[0]}")
    addresses = [
        base + offsets.get(each.section, 0) + each.offset if each.section else imports.get(each.name, 0)
        for each in symbols
    ]
    for each in elf.relocations():
        # Only unwinding reads the tables that hold relative addresses.
        if each.type == _ABSOLUTE_64 and each.section in offsets:
            struct.pack_into(
                "<Q", memory, offsets[each.section] + each.offset, addresses[each.symbol] + each.addend
            )
        elif elf.sections[each.section].is_code:
            raise ValueError(f"its host code has a relocation of type {each.type}")
    return memory, next(
        address for each, address in zip(symbols, addresses, strict=True) if each.name == entry
    )


class _Recording:
    def __init__(self, buffers: Sequence[int], parameter_sizes: Sequence[int]) -> None:
        self._buffers, self._parameter_sizes = buffers, parameter_sizes
        self._maps: dict[bytes, dict[str, Any]] = {}
        self.launches: list[dict[str, Any]] = []

    def _address(self, address: int) -> dict[str, int]:
        for index, start in enumerate(self._buffers):
            if 0 <= address - start < _BUFFER_SPACING // 2:
                return {"buffer": index, "offset": address - start}
        raise ValueError("it takes a value that is not the address of one of its arrays")

    def initialize_map(self, place: int, base: int, kind: int, rank: int, *geometry: Any) -> None:
        """Mosaic counts in elements, major first. CUDA goes minor first, with strides in bytes."""
        sizes, strides, swizzle, window = geometry
        name, bits = _TYPES[kind]
        dimensions, box = sizes[:rank][::-1], window[:rank][::-1]
        if strides[rank - 1] != 1:
            raise ValueError("a tensor map's minor dimension is not contiguous")
        if bits < 8:
            dimensions[0], box[0] = dimensions[0] * bits // 8, box[0] * bits // 8
        marker = (_MARKER % len(self._maps)).ljust(_MAP_BYTES)
        ctypes.memmove(place, marker, _MAP_BYTES)
        self._maps[marker] = self._address(base) | {
            "type": name,
            "dimensions": dimensions,
            "strides": [stride * bits // 8 for stride in strides[: rank - 1][::-1]],
            "box": box,
            "swizzle": 0 if swizzle == 16 else swizzle,
        }

    def _parameter(self, value: bytes) -> Any:
        if len(value) == ctypes.sizeof(c_void_p):
            return self._address(int.from_bytes(value, "little"))
        markers = [value[at : at + _MAP_BYTES] for at in range(0, len(value), _MAP_BYTES)]
        if not all(marker in self._maps for marker in markers):
            raise ValueError("it takes a value that is neither an address nor tensor maps")
        return [self._maps[marker] for marker in markers]

    def _launch(self, geometry: Sequence[int], parameters: Any) -> None:
        values = [ctypes.string_at(parameters[i], size) for i, size in enumerate(self._parameter_sizes)]
        cluster = {"cluster": geometry[3:6]} if geometry[3] else {}
        self.launches.append(
            {"grid": geometry[:3], **cluster, "block": geometry[6:9], "shared_bytes": geometry[9]}
            | {"pdl": bool(geometry[10]), "parameters": list(map(self._parameter, values))}
        )

    def build_spec(self, _: int, *arguments: Any) -> None:
        *geometry, count, parameters, _ = arguments
        if count != len(self._parameter_sizes):
            raise ValueError("its host code and its cubin disagree on the parameters")
        self._launch(geometry, parameters)

    def launch_kernel(self, _: int, *arguments: Any) -> None:
        *geometry, _, parameters = arguments
        self._launch(geometry, parameters)


def _record(request: Mapping[str, Any], buffers: Sequence[int]) -> dict[str, Any]:
    recording, errors = _Recording(buffers, request["parameter_sizes"]), []

    def guarded(function: Callable[..., None]) -> Callable[..., None]:
        # ctypes would only print an exception.
        def call(*arguments: Any) -> None:
            try:
                function(*arguments)
            except Exception as error:
                errors.append(error)

        return call

    library = ctypes.CDLL(None)
    functions = {
        "mosaic_gpu_init_tma_desc": _InitializeMap(guarded(recording.initialize_map)),
        "mosaic_gpu_build_kernel_spec": _BuildSpec(guarded(recording.build_spec)),
        "mosaic_gpu_launch_kernel": _LaunchKernel(guarded(recording.launch_kernel)),
        **{name: library[name] for name in ("memcpy", "memmove", "memset")},
    }
    imports = {name: ctypes.cast(each, c_void_p).value or 0 for name, each in functions.items()}
    elf = Elf(bytes.fromhex(request["object"]))
    _memory, entry = _link(elf, imports, request["entry"])
    # Before JAX 0.12 the entry takes a function and a stream, and later a place for its answer.
    is_launching = any(each.name == "mosaic_gpu_launch_kernel" for each in elf.symbols())
    arguments = [None] * (2 if is_launching else 1) + [(c_void_p * len(buffers))(*buffers)]
    CFUNCTYPE(None, *[c_void_p] * len(arguments))(entry)(*arguments)
    if errors:
        raise errors[0]
    if len(recording.launches) != 1:
        raise ValueError(f"it launches {len(recording.launches)} kernels")
    return recording.launches[0]


def main() -> None:
    request = json.load(sys.stdin)
    count = request["buffer_count"]
    # Two sets of addresses, in opposite orders and with different alignments, show that nothing else varies.
    first = _record(request, [(1 << 56) + index * _BUFFER_SPACING for index in range(count)])
    second = _record(
        request, [(1 << 57) - index * _BUFFER_SPACING + 256 * (index + 1) for index in range(count)]
    )
    if first != second:
        raise ValueError("its launch depends on where its arrays lie")
    json.dump(first, sys.stdout)


if __name__ == "__main__":
    try:
        main()
    except ValueError as error:
        sys.exit(str(error))
