"""Writes a folder beside its place, and swaps it in when it is whole."""

import contextlib
import ctypes
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

MANIFEST = "model.json"
FORMAT = "xrt-model"

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _own_files(path: Path) -> set[str]:
    """The files of the model that is there. Refuses to replace anything else."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return set()
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads((path / MANIFEST).read_bytes())
        if manifest["format"] == FORMAT:
            variants = [variant for function in manifest["functions"] for variant in function["variants"]]
            return {MANIFEST, *manifest["weights"], *(variant["executable"] for variant in variants)}
    raise FileExistsError(f"{path} exists and is not a model folder; remove it, or choose another path")


def _carry_over(old: Path, own: set[str], new: Path) -> None:
    """Keeps what the user has put beside the model, such as a tokenizer."""
    for entry in old.iterdir():
        if entry.name in own:
            continue
        if (new / entry.name).exists():
            raise FileExistsError(f"{entry} is not part of the model there, and would be replaced; move it")
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, new / entry.name, symlinks=True)
        else:
            shutil.copy2(entry, new / entry.name, follow_symlinks=False)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _exchange(new: Path, path: Path) -> None:
    if ctypes.CDLL(None).renameat2(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(path), _RENAME_EXCHANGE) == 0:
        return
    # Some file systems, such as NFS, cannot exchange. There the path is missing for a moment.
    old = path.rename(new.with_name("old"))
    try:
        new.rename(path)
    except BaseException:
        old.rename(path)
        raise


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields an empty folder, which takes the place of `path` if nothing is raised."""
    path = path.resolve()
    _own_files(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".xrt-export-", dir=path.parent) as scratch:
        new = Path(scratch) / "new"
        new.mkdir()
        yield new
        for written in (*new.iterdir(), new):
            _flush(written)
        if path.exists():
            _carry_over(path, _own_files(path), new)
            _exchange(new, path)
        else:
            new.rename(path)
        _flush(path.parent)
