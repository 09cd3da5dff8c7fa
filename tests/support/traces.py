"""Compare the launches and library calls of xrt's stream mode with those of XLA's runtime.

TRACES/<release>/<case>.jsonl holds XLA's calls for CASES/<release>/<case>/model.xla.
"""

import argparse
import dataclasses
import itertools
import json
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tests.support.cases import FIXTURES, Case
from tests.support.command import BUILD, CommandError, Word, Xrt

Call = dict[str, Any]

TRACES = FIXTURES / "traces"
# What loop and branch conditions read, in a cycle, here and when XLA was traced. Kernels compute nothing.
_SCALARS = "1,1,0"
_RAW_POINTER = re.compile(r"([ah]\d+)\+(\d+)")
_POINTER = re.compile(r"((?:arg|out|tmp)\d+(?:@\d+)?|g:.+)\+(\d+)")
# How work is ordered is each runtime's own affair; the emulator's race check tests xrt's.
_NOT_WORK = {"alloc", "free", "label", "host_func", "event_record", "event_wait", "event_sync", "stream_sync"}


def _read(path: Path) -> list[Call]:
    return [json.loads(line) for line in path.read_text().splitlines()]


class _Names:
    """Renames allocations to arg0, out0, tmp0 and pinned, with "@DEVICE" if there are several devices."""

    def __init__(self, records: Iterable[Call], several: bool) -> None:
        self.several = several
        self.devices: dict[str, int] = {}
        self.labels: dict[str, list[tuple[range, str]]] = {}
        self.temporaries: dict[int, list[str]] = {}
        for record in records:
            if record["op"] in ("alloc", "label") and (pointer := _RAW_POINTER.fullmatch(record["ptr"])):
                block, start = pointer[1], int(pointer[2])
                if record["op"] == "alloc":
                    self.devices[block] = record["dev"]
                else:
                    span = range(start, start + record["bytes"])
                    self.labels.setdefault(block, []).append((span, record["name"]))

    def device_of(self, pointer: str) -> int:
        return self.devices[pointer.partition("+")[0]]

    def _pointer(self, block: str, offset: int) -> str:
        device = self.devices[block]
        where = f"@{device}" if self.several else ""
        # A donated buffer has two labels, and goes by the first.
        for span, name in self.labels.get(block, []):
            if offset in span:
                return f"{name}{where}+{offset - span.start}"
        if block.startswith("h"):
            return "pinned"
        seen = self.temporaries.setdefault(device, [])
        seen += [block] * (block not in seen)
        return f"tmp{seen.index(block)}{where}+{offset}"

    def rename(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.rename(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.rename(item) for item in value]
        pointer = _RAW_POINTER.fullmatch(value) if isinstance(value, str) else None
        return self._pointer(pointer[1], int(pointer[2])) if pointer else value


def normalise(records: list[Call], several: bool) -> list[Call]:
    """What each device in turn did within `xrt_execute`, in names that do not depend on earlier calls."""
    names, executing, calls = _Names(records, several), set(), []
    for record in records:
        if record["op"] == "label" and record["name"] == "begin":
            executing.add(names.device_of(record["ptr"]))
        elif record["op"] == "label" and record["name"] == "end":
            executing.discard(names.device_of(record["ptr"]))
        elif record.get("dev") in executing:
            calls.append(record)
    return [names.rename(call) for call in sorted(calls, key=lambda call: call["dev"])]


def record(xrt: Xrt, case: Case, *options: Word) -> list[Call]:
    """The calls of one request in stream mode."""
    with tempfile.NamedTemporaryFile() as trace:
        settings = {
            "XRT_EMULATOR_TRACE": trace.name,
            "XRT_EMULATOR_COMPUTE": "copies",
            "XRT_EMULATOR_SCALARS": _SCALARS,
        }
        traced = dataclasses.replace(
            xrt, program=BUILD / "bin" / "xrt_labelled", environment={**xrt.environment, **settings}
        )
        traced.run(case.model, case.inputs_file, "--mode", "stream", *options)
        return normalise(_read(Path(trace.name)), case.devices > 1)


class _Matcher:
    """Inputs and outputs must be the same buffers. XLA allocates each temporary apart and xrt packs them, so
    those, constants and streams need only correspond in one way throughout."""

    def __init__(self) -> None:
        self.bound: dict[Any, Any] = {}

    def _corresponds(self, theirs: Any, ours: Any) -> bool:
        return bool(self.bound.setdefault(theirs, ours) == ours)

    def _same_value(self, ours: Any, theirs: Any, device: int) -> bool:
        our_pointer, their_pointer = (_POINTER.fullmatch(str(value)) for value in (ours, theirs))
        if not our_pointer or not their_pointer or {ours[:3], theirs[:3]} & {"arg", "out"}:
            return bool(ours == theirs)
        shift = int(our_pointer[2]) - int(their_pointer[2])
        return self._corresponds((device, their_pointer[1]), (our_pointer[1], shift))

    def faults(self, ours: Any, theirs: Any, device: int, path: str = "") -> Iterator[str]:
        if isinstance(ours, dict) and isinstance(theirs, dict):
            for key in {**theirs, **ours}:
                yield from self.faults(ours.get(key), theirs.get(key), device, f"{path}.{key}")
        elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            for index, (our_item, their_item) in enumerate(zip(ours, theirs, strict=True)):
                yield from self.faults(our_item, their_item, device, f"{path}[{index}]")
        elif path == ".stream":
            if not self._corresponds((device, theirs), ours):
                yield f"it left the stream that XLA's stream {theirs} stood for"
        elif not self._same_value(ours, theirs, device):
            yield f"{path[1:]} is {json.dumps(ours)}, and XLA's {json.dumps(theirs)}"


def _work(calls: Iterable[Call]) -> list[Call]:
    """xrt makes no call to copy or fill zero bytes. Before a collective it notes its number in pinned
    memory, to name it after a timeout. It puts every NCCL call in a group, even a lone one."""
    work = [call for call in calls if call["op"] not in _NOT_WORK and call.get("bytes") != 0]
    work = [
        call for call in work if (call["op"], call.get("dst"), call.get("bytes")) != ("memset", "pinned", 4)
    ]
    return [call | {"grouped": 1} if call["op"] == "ncclAlltoAll" else call for call in work]


def _title(call: Call | None) -> str:
    return " ".join(str(call[key]) for key in ("op", "kind", "name") if key in call) if call else "nothing"


def differences(ours: list[Call], theirs: list[Call]) -> list[str]:
    matcher = _Matcher()
    found: list[str] = []
    for index, (our_call, their_call) in enumerate(itertools.zip_longest(_work(ours), _work(theirs))):
        if not our_call or not their_call or our_call["op"] != their_call["op"]:
            return [*found, f"call {index} is {_title(our_call)}, and XLA's {_title(their_call)}"]
        faults = matcher.faults(our_call, their_call, their_call["dev"])
        found += [f"call {index} ({_title(their_call)}): {fault}" for fault in faults]
    return found


def compare(xrt: Xrt, trace: Path, cases: Path = FIXTURES) -> list[str]:
    """How xrt's calls differ from a stored trace."""
    return differences(record(xrt, Case(cases / trace.parent.name / trace.stem)), _read(trace))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.support.traces", description=__doc__)
    parser.add_argument("traces", type=Path, nargs="+", help="trace files, or folders of them")
    parser.add_argument("--cases", type=Path, default=FIXTURES, help="default: the fixtures")
    arguments = parser.parse_args()

    files = [file for path in arguments.traces for file in sorted(path.rglob("*.jsonl")) or [path]]
    agreeing = 0
    for file in files:
        try:
            found = compare(Xrt(), file, arguments.cases)
        except (CommandError, OSError) as error:
            found = [str(error)]
        agreeing += not found
        for line in found[:8]:
            print(f"{file.parent.name}/{file.stem}: {line}")
    print(f"{agreeing} of {len(files)} traces agree")
    return int(agreeing < len(files))


if __name__ == "__main__":
    sys.exit(main())
