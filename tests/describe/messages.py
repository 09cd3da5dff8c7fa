"""Runs a command with --proto, and reads the message back."""

import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import message_factory

from tests.support.command import Word, Xrt
from tests.support.protos import pool


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(pool().FindMessageTypeByName(name))


def described(xrt: Xrt, kind: Any, *words: Word) -> tuple[str, Any]:
    """The text, and the message of that class or name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "description.pb"
        text = xrt.output(*words, "--proto", path)
        return text, (message_class(kind) if isinstance(kind, str) else kind).FromString(path.read_bytes())
