"""Write FOLDER/wrappers, one program in each file format, and FOLDER/refuse, real files that cannot run.

Needs a CUDA build of JAX 0.9.2 or 0.10.2, and libsnappy.
"""

import argparse
import ctypes
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import empty_pb2, unknown_fields
from jax.experimental import serialize_executable

from tests.corpus import compiler
from tests.corpus.generate import corpus_program
from tests.gpu.programs import program_named
from tests.support.protos import raw_field

_BLOCK, _BLOCK_HEADER, _CHUNK_HEADER = 65536, 24, 40
_ASM_TEXT, _BINARY = 3, 4


def _take_varint(data: bytes) -> tuple[int, bytes]:
    length = next(index for index, byte in enumerate(data) if byte < 0x80) + 1
    return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(data[:length])), data[length:]


def _decompress(block: bytes) -> bytes:
    size, packed = _take_varint(block)
    plain, room = ctypes.create_string_buffer(size), ctypes.c_size_t(size)
    snappy = ctypes.CDLL("libsnappy.so.1")
    if snappy.snappy_uncompress(packed, ctypes.c_size_t(len(packed)), plain, ctypes.byref(room)):
        raise ValueError("a Riegeli chunk is not Snappy data")
    return plain.raw


def _riegeli_records(file: bytes) -> Iterator[bytes]:
    rest = b"".join(file[start + _BLOCK_HEADER : start + _BLOCK] for start in range(0, len(file), _BLOCK))
    while rest:
        end = _CHUNK_HEADER + int.from_bytes(rest[8:16], "little")
        if rest[24:25] == b"r":
            length, blocks = _take_varint(rest[_CHUNK_HEADER + 1 : end])
            sizes, values = _decompress(blocks[:length]), _decompress(blocks[length:])
            while sizes:
                size, sizes = _take_varint(sizes)
                yield values[:size]
                values = values[size:]
        rest = rest[end:]


def _wrappers(compiled: Any) -> dict[str, bytes]:
    whole = compiler.serialize(compiled)
    header_size, rest = _take_varint(whole)
    pjrt = rest[header_size:]
    split = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(pjrt))[0].data
    _manifest, asm_text, binary, *parts = _riegeli_records(split)
    return {
        "pickle": serialize_executable.serialize(compiled)[0],
        "cache_entry": zlib.compress(bytes(4) + whole),
        "pjrt": pjrt,
        "bare_proto": b"".join(parts) + raw_field(_ASM_TEXT, asm_text) + raw_field(_BINARY, binary),
    }


def _refused() -> dict[str, Any]:
    mlp, h100 = corpus_program("mlp"), compiler.absent_h100s(1)
    return {
        "cpu_executable": compiler.compile_for_cpu(mlp),
        "legacy_no_thunks": compiler.compile_for(
            mlp, h100, {"xla_gpu_experimental_aot_compiled_thunks": False}
        ),
        "no_ptx": compiler.compile_for(mlp, h100, {"xla_gpu_generate_line_info": False}),
        "built_for_sm100": compiler.compile_for(mlp, compiler.absent_h100s(1, major=10)),
        "cudnn_graph_missing": compiler.compile_for(program_named("cudnn_attention", small=False), h100),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.corpus.other_forms", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    compiler.use_only_the_cpu()
    mlp = corpus_program("mlp")
    for name, model in _wrappers(compiler.compile_for(mlp, compiler.absent_h100s(1))).items():
        compiler.write_case(folder / "wrappers" / name, name, mlp, model, compiler.run_on_cpu(mlp))
    (folder / "refuse").mkdir(exist_ok=True)
    for name, compiled in _refused().items():
        (folder / "refuse" / f"{name}.xla").write_bytes(compiler.serialize(compiled))


if __name__ == "__main__":
    main()
