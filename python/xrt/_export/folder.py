"""Puts a model's files in place, so that model.json names one whole model at every moment.

A new folder is written beside its place and renamed. In a folder that exists, only the model's files change.
"""

import contextlib
import fcntl
import json
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

MANIFEST = "model.json"
FORMAT = "xrt-model"
VERSION = 2

_STAGE_PREFIX = ".xrt-export-"
_LOCK = f"{_STAGE_PREFIX}lock"
# A manifest cannot name a file that starts with a dot.
_INTERIM_NAME = re.compile(r"xrt-export-[0-9a-f]{16}\.\d+")
_ACL = "system.posix_acl_access"

Manifest = dict[str, Any]


def read_manifest(path: Path) -> Manifest | None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        manifest = json.loads((path / MANIFEST).read_bytes())
        if isinstance(manifest, dict) and manifest.get("format") == FORMAT:
            return manifest
    return None


def write_manifest(file: Path, manifest: Manifest) -> None:
    file.write_text(json.dumps(manifest, indent=1) + "\n")


def _named_files(manifest: Manifest) -> set[str]:
    variants = [variant for function in manifest["functions"] for variant in function["variants"]]
    names = [
        *manifest.get("weights", ()),
        *(variant["executable"] for variant in variants),
        *manifest.get("files", ()),
        manifest.get("state", {}).get("file"),
        manifest.get("sample"),
    ]
    return {name for name in names if name and "/" not in name and not name.startswith(".")}


def _own_files(path: Path) -> set[str]:
    """The files of the model that is there. Refuses to replace anything else."""
    if manifest := read_manifest(path):
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            return _named_files(manifest)
    elif not path.exists() or (
        path.is_dir()
        and all(name.startswith(_STAGE_PREFIX) or _INTERIM_NAME.fullmatch(name) for name in os.listdir(path))
    ):
        return set()
    raise FileExistsError(f"{path} exists and is not a model folder; remove it, or choose another path")


def _renamed(manifest: Manifest, names: Mapping[str, str]) -> Manifest:
    def rename(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key == "tree" else rename(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(rename, value))
        return names.get(value, value) if isinstance(value, str) else value

    functions = [
        each | {"variants": [one | {"executable": names[one["executable"]]} for one in each["variants"]]}
        for each in manifest["functions"]
    ]
    return {key: functions if key == "functions" else rename(value) for key, value in manifest.items()}


@contextlib.contextmanager
def _opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _flush(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextlib.contextmanager
def _holding(lock: Path, wait: bool = True) -> Iterator[None]:
    """Locks a file, which only its holder may remove. The system lets go when a process dies."""
    while True:
        with _opened(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW) as descriptor:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except OSError:
                # Some cluster file systems have no locks. There, exports to one folder must not overlap.
                if not wait:
                    raise
            try:
                if not os.path.samestat(os.fstat(descriptor), lock.stat()):
                    continue
            except FileNotFoundError:
                continue
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)
            return


def _remove_abandoned_stages(parent: Path) -> None:
    for stage in parent.glob(f"{_STAGE_PREFIX}*"):
        if not stage.is_symlink():
            with contextlib.suppress(OSError), _holding(stage / "lock", wait=False):
                shutil.rmtree(stage)


@contextlib.contextmanager
def _stage(parent: Path) -> Iterator[Path]:
    """A private folder for what is being written, locked for as long as it is in use."""
    while True:
        stage = Path(tempfile.mkdtemp(prefix=_STAGE_PREFIX, dir=parent))
        with contextlib.ExitStack() as stack:
            stack.callback(shutil.rmtree, stage, ignore_errors=True)
            try:
                stack.enter_context(_holding(stage / "lock"))
            except FileNotFoundError:
                # Another export took it for abandoned before it was locked.
                continue
            yield stage
            return


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    for owner in (status.st_uid, -1):
        with contextlib.suppress(OSError):
            os.chown(new, owner, status.st_gid)
            break
    with contextlib.suppress(OSError):
        os.setxattr(new, _ACL, os.getxattr(old, _ACL))
    # Another group gets no more than everybody had.
    lost = 0 if new.stat().st_gid == status.st_gid else stat.S_IRWXG & ~(status.st_mode << 3)
    new.chmod(stat.S_IMODE(status.st_mode) & ~lost)


def _inherit_access(new: Path, path: Path, own: set[str]) -> None:
    """A file with no predecessor is as private as the most private of the old model's."""
    old = [path / name for name in sorted({MANIFEST, *own}) if (path / name).is_file()]
    strictest = min(old, key=lambda file: file.stat().st_mode & 0o077, default=None)
    for file in new.iterdir():
        if (like := path / file.name if path / file.name in old else strictest) is not None:
            _copy_access(like, file)


def _swap_manifest(stage: Path, path: Path, manifest: Manifest, like: Path) -> None:
    write_manifest(stage / MANIFEST, manifest)
    _flush(stage / MANIFEST)
    _copy_access(like, stage / MANIFEST)
    # The files that it names must reach the disk before it does.
    _flush(path)
    (stage / MANIFEST).replace(path / MANIFEST)
    _flush(path)


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        # Some file systems have no hard links.
        shutil.copy2(source, target)
        _flush(target)


def _remove_interim_files(path: Path) -> None:
    for name in set(filter(_INTERIM_NAME.fullmatch, os.listdir(path))) - _own_files(path):
        (path / name).unlink(missing_ok=True)


def _replace_in_place(stage: Path, new: Path, path: Path) -> None:
    manifest, own = json.loads((new / MANIFEST).read_bytes()), _own_files(path)
    names = sorted(_named_files(manifest))
    for name in set(names) - own:
        if os.path.lexists(path / name):
            raise FileExistsError(f"{path / name} is not part of the model there, and would be replaced")
    _inherit_access(new, path, own)
    token = secrets.token_hex(8)
    interim = {name: f"xrt-export-{token}.{index}" for index, name in enumerate(names)}
    try:
        for name in names:
            _link(new / name, path / interim[name])
        # While the usual names change hands, the model lives under others. If the process is killed now,
        # "files" tells the next export which of the usual names are the model's.
        renamed = _renamed(manifest, interim)
        renamed["files"] = [*renamed.get("files", ()), *sorted(own | set(names))]
        _swap_manifest(stage, path, renamed, new / MANIFEST)
        for name in names:
            (new / name).replace(path / name)
        for name in own - set(names):
            (path / name).unlink(missing_ok=True)
        _swap_manifest(stage, path, manifest, new / MANIFEST)
    finally:
        _remove_interim_files(path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields an empty folder. If nothing is raised, the model in it takes the place of that at `path`."""
    path = path.resolve()
    if path.is_dir():
        with _holding(path / _LOCK):
            _own_files(path)
    else:
        _own_files(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    for parent in (path.parent, path):
        _remove_abandoned_stages(parent)
    with _stage(path if path.exists() else path.parent) as stage:
        new = stage / "new"
        new.mkdir()
        yield new
        for written in (*new.iterdir(), new):
            _flush(written)
        if not path.exists():
            try:
                new.rename(path)
            except OSError:
                # Another export may have got there first.
                if not path.is_dir():
                    raise
            else:
                _flush(path.parent)
                return
        with _holding(path / _LOCK):
            _replace_in_place(stage, new, path)


@contextlib.contextmanager
def editing(path: Path) -> Iterator[Manifest]:
    """Yields a stored model's manifest, and stores it again in one step if nothing is raised."""
    if (found := read_manifest(path)) is None:
        raise FileNotFoundError(f"{path} is not a model folder: it has no {MANIFEST} of xrt's")
    if (version := found.get("version")) not in range(1, VERSION + 1):
        raise ValueError(f"{path} is of version {version}, and this xrt knows up to {VERSION}; upgrade it")
    with _stage(path) as stage, _holding(path / _LOCK):
        manifest = json.loads((path / MANIFEST).read_bytes())
        yield manifest
        _swap_manifest(stage, path, manifest, path / MANIFEST)
