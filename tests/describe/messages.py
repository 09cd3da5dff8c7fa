"""Runs a command with --proto, and reads the message back."""

import tempfile
from pathlib import Path

from google.protobuf import descriptor_pool, message_factory

from tests.support.protos import descriptors


def message_class(name):
    pool = descriptor_pool.DescriptorPool()
    for file in descriptors():
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def described(xrt, kind, *words):
    """The text, and the message of that class or name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "description.pb"
        text = xrt.output(*words, "--proto", path)
        return text, (message_class(kind) if isinstance(kind, str) else kind).FromString(path.read_bytes())
