"""Packs an installed tree as two wheels: xrt_runtime, and the emulator's parts that need OpenBLAS."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).parent.parent
NATIVE = "xrt/_native"
# A wheel cannot hold links, so a library gets the name that programs ask for.
RENAMED = {"lib/libxrt.so.0"}
LEFT_OUT = ("include/", "lib/cmake/", "lib/pkgconfig/", "lib/triton/", "lib/libxrt.a", "lib/libxrt.so.0.")
MATH = ("math_", "blas", "dnn", "solver", "sparse")


def run(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *words], check=True, stdout=subprocess.DEVNULL)


def unpack_python_package(scratch: Path) -> Path:
    """The project's own build backend writes the package and its metadata."""
    run(
        "pip",
        "wheel",
        "--no-deps",
        "--no-build-isolation",
        "--config-settings=wheel.cmake=false",
        "-w",
        scratch,
        PROJECT,
    )
    run("wheel", "unpack", "--dest", scratch, next(scratch.glob("*.whl")))
    return next(path for path in scratch.iterdir() if path.is_dir())


def start_emulator_wheel(scratch: Path, version: str) -> Path:
    folder = scratch / "emulator"
    info = folder / f"xrt_runtime_emulator-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: xrt-runtime-emulator\nVersion: {version}\n"
        f"Summary: cuBLAS, cuDNN and cuSOLVER for xrt's emulator\nRequires-Dist: xrt-runtime=={version}\n"
    )
    return folder


def add_files(tree: Path, runtime: Path, emulator: Path) -> None:
    for path in tree.rglob("*"):
        name = path.relative_to(tree).as_posix()
        if path.is_dir() or name.startswith(LEFT_OUT) or (path.is_symlink() and name not in RENAMED):
            continue
        is_math = path.name.removeprefix("libxrt_emulator_").startswith(MATH) and name.startswith("lib/")
        copy = (emulator if is_math else runtime) / NATIVE / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def pack(folder: Path, platform: str, destination: Path) -> None:
    info = next(folder.glob("*.dist-info"))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{platform}\n")
    run("wheel", "pack", "--dest-dir", destination, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("platform", help="the wheels' platform tag")
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runtime = unpack_python_package(Path(scratch))
        emulator = start_emulator_wheel(Path(scratch), runtime.name.rpartition("-")[2])
        add_files(arguments.tree, runtime, emulator)
        for folder in (runtime, emulator):
            pack(folder, arguments.platform, arguments.destination)


if __name__ == "__main__":
    main()
