"""A tokenizer's normalizer and pre-tokenizer, as the stages that text/tokenizer.c runs."""

import base64
import struct
from collections.abc import Iterator
from typing import Any

from xrt._export.language import patterns

Json = dict[str, Any]

_LONGEST_RULE = 5
_BYTE_LEVEL_WORD = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def flatten(component: Json | None) -> list[Json]:
    """The members of a sequence of normalizers, pre-tokenizers or decoders."""
    if component is None:
        return []
    if component["type"] != "Sequence":
        return [component]
    (members,) = (value for key, value in component.items() if key != "type")
    return [each for member in members for each in flatten(member)]


def _pattern(entry: Json) -> str:
    ((kind, text),) = entry["pattern"].items()
    return patterns.literal(text) if kind == "String" else patterns.translate(text)


def _character_map(encoded: str) -> dict[str, str]:
    """SentencePiece's rules are a double-array trie of UTF-8, whose leaves point into a list of strings."""
    blob = base64.b64decode(encoded)
    size = int.from_bytes(blob[:4], "little")
    units, strings = struct.unpack_from(f"<{size // 4}I", blob, 4), blob[4 + size :]

    def children_of(node: int) -> int:
        return int(node ^ (units[node] >> 10 << (units[node] >> 6 & 8)))

    def walk(node: int, key: bytes) -> Iterator[tuple[str, str]]:
        children = children_of(node)
        # The reference uses only the shortest rule that fits.
        if key and units[node] & 0x100:
            start = units[children] & 0x7FFFFFFF
            yield key.decode(), strings[start : strings.index(0, start)].decode()
        elif len(key) < _LONGEST_RULE:
            for byte in range(1, 256):
                if units[children ^ byte] & 0x800000FF == byte:
                    yield from walk(children ^ byte, key + bytes([byte]))

    return dict(walk(0, b"")) if units else {}


def _normalizer(entry: Json) -> Iterator[Json]:
    match entry["type"]:
        case "NFC" | "NFKC":
            is_compatible = entry["type"] == "NFKC"
            pattern = patterns.composable(is_compatible)
            yield {"kind": "compose", "pattern": pattern, "compatible": is_compatible}
        case "Precompiled":
            yield {"kind": "map", "pattern": "(?s).+", "table": _character_map(entry["precompiled_charsmap"])}
        case "Prepend":
            yield {"kind": "prepend", "text": entry["prepend"]}
        case "Replace":
            yield {"kind": "replace", "pattern": _pattern(entry), "text": entry["content"]}
        case "Strip":
            for side, pattern in (("strip_left", r"\A\s+"), ("strip_right", r"(?<!\s)\s+\z")):
                if entry[side]:
                    yield {"kind": "replace", "pattern": patterns.translate(pattern), "text": ""}
        case other:
            raise ValueError(f"xrt cannot reproduce the tokenizer's {other} normalizer")


def _split(entry: Json) -> Json:
    pattern, behavior, is_inverted = _pattern(entry), entry["behavior"], entry["invert"]
    is_character = len(entry["pattern"].get("String", "")) == 1 and not is_inverted
    if behavior == "Isolated":
        return {"kind": "split", "pattern": pattern}
    if behavior == "Removed":
        return {"kind": "split", "pattern": pattern, "drops_gaps" if is_inverted else "drops_matches": True}
    if behavior == "MergedWithNext" and is_character:
        return {"kind": "split", "pattern": f"{pattern}[^{pattern}]*"}
    if behavior == "MergedWithPrevious" and is_character:
        return {"kind": "split", "pattern": f"[^{pattern}]*{pattern}?"}
    raise ValueError(f"xrt cannot reproduce the tokenizer's Split pre-tokenizer with {behavior}")


def _metaspace(entry: Json) -> Iterator[Json]:
    space, scheme = entry["replacement"], entry["prepend_scheme"]
    yield {"kind": "replace", "pattern": " ", "text": space}
    if scheme != "never":
        yield {"kind": "prepend", "text": space, "only_if_missing": True, "only_if_first": scheme == "first"}
    if entry["split"]:
        yield _split({"pattern": {"String": space}, "behavior": "MergedWithNext", "invert": False})


def _pre_tokenizer(entry: Json, is_last: bool) -> Iterator[Json]:
    match entry["type"]:
        case "ByteLevel" if not is_last:
            raise ValueError("xrt cannot reproduce a pre-tokenizer that comes after ByteLevel")
        case "ByteLevel":
            if entry["add_prefix_space"]:
                yield {"kind": "prepend", "text": " ", "only_if_missing": True}
            if entry["use_regex"]:
                yield {"kind": "split", "pattern": patterns.translate(_BYTE_LEVEL_WORD)}
        case "Digits":
            yield {
                "kind": "split",
                "pattern": patterns.digits() + ("" if entry["individual_digits"] else "+"),
            }
        case "Metaspace":
            yield from _metaspace(entry)
        case "Split":
            yield _split(entry)
        case "WhitespaceSplit":
            yield {"kind": "split", "pattern": patterns.translate(r"\s+"), "drops_matches": True}
        case other:
            raise ValueError(f"xrt cannot reproduce the tokenizer's {other} pre-tokenizer")


def list_stages(description: Json) -> list[Json]:
    """From the contents of tokenizer.json."""
    splitters = flatten(description["pre_tokenizer"])
    return [
        {"kind": "added"},
        *(stage for entry in flatten(description["normalizer"]) for stage in _normalizer(entry)),
        {"kind": "added", "normalized": True},
        *(stage for entry in splitters for stage in _pre_tokenizer(entry, entry is splitters[-1])),
    ]
