"""The line of the user's source that an operation comes from."""

import os
import re
import sysconfig
from collections.abc import Callable, Iterator
from typing import Any

import jax

from xrt._export import jaxprs

UNKNOWN = "an unknown line"
_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_LIBRARY_FOLDER = re.compile(
    rf"[/\\](site|dist)-packages[/\\]|^<frozen |^{re.escape(sysconfig.get_path('stdlib'))}"
)
_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep

Frame = tuple[str, int]


def _frames(equation: Any) -> list[Frame]:
    traceback = equation.source_info.traceback
    return [(frame.file_name, frame.line_num) for frame in traceback.frames] if traceback else []


def _paths(jaxpr: Any, callers: tuple[Any, ...], seen: set[int]) -> Iterator[tuple[Any, ...]]:
    """Each equation, followed by those that it lies in."""
    seen.add(id(jaxpr))
    for equation in jaxprs.opened(jaxpr).eqns:
        yield equation, *callers
        for child in jaxprs.nested(equation):
            if id(child) not in seen:
                yield from _paths(child, (equation, *callers), seen)


def _describe(path: tuple[Any, ...]) -> str:
    """The innermost frame that is in no installed package, or failing that, the innermost outside JAX."""
    frames = (each for equation in path for each in _frames(equation))
    outside = [(file, line) for file, line in frames if not file.startswith((_OWN_FOLDER, _JAX_FOLDER))]
    outside.sort(key=lambda frame: bool(_LIBRARY_FOLDER.search(frame[0])))
    return f"{os.path.basename(outside[0][0])}:{outside[0][1]}" if outside else UNKNOWN


def find_all(jaxpr: Any, is_wanted: Callable[[Any], bool]) -> Iterator[tuple[Any, str]]:
    """The equations that are wanted, each with its line."""
    return ((path[0], _describe(path)) for path in _paths(jaxpr, (), set()) if is_wanted(path[0]))


def find(jaxpr: Any, is_wanted: Callable[[Any], bool]) -> str:
    return next((line for _, line in find_all(jaxpr, is_wanted)), UNKNOWN)


def _table_entry(hlo: str, table: str, number: str) -> str:
    found = re.search(rf"^{table}\n(?:\d+ .*\n)*?{number} (.*)", hlo, re.MULTILINE)
    return found[1] if found else ""


def _field(text: str, name: str) -> str:
    found = re.search(rf'\b{name}="?([^"\s}}]+)', text)
    return found[1] if found else "none"


def _instruction_frame(hlo: str, instruction: str) -> Frame | None:
    file, line = _field(instruction, "source_file"), _field(instruction, "source_line")
    if frame := _table_entry(hlo, "StackFrames", _field(instruction, "stack_frame_id")):
        location = _table_entry(hlo, "FileLocations", _field(frame, "file_location_id"))
        file, line = (
            _table_entry(hlo, "FileNames", _field(location, "file_name_id")),
            _field(location, "line"),
        )
    return (os.path.basename(file.strip('"')), int(line)) if line.isdigit() else None


def of_instruction(jaxpr: Any, hlo: str, name: str) -> str:
    """For an instruction of the compiled module, or the target of a custom call in it."""
    quoted = re.escape(name)
    found = re.search(rf'^.*(%{quoted} = |custom_call_target="{quoted}").*', hlo, re.MULTILINE)
    frame = _instruction_frame(hlo, found[0]) if found else None
    if frame is None:
        return UNKNOWN

    # XLA knows only the innermost frames, which may all be in a library.
    def has_frame(equation: Any) -> bool:
        return any((os.path.basename(file), line) == frame for file, line in _frames(equation))

    line = find(jaxpr, has_frame)
    return f"{frame[0]}:{frame[1]}" if line == UNKNOWN else line
