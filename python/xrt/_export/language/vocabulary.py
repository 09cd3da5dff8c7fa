"""Writes tokenizer.bin, which text/vocabulary.c reads."""

import functools
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from xrt._export.language.stages import Json, flatten, list_stages

_MAGIC = b"xrt-tok1"
_NO_TOKEN = -1
_IS_CONTROL, _STRIPS_BEFORE, _STRIPS_AFTER = 1, 2, 4
_UNKNOWN_PENALTY = 10.0


@functools.cache
def _letter_bytes() -> dict[str, int]:
    """A byte-level vocabulary spells visible bytes in Latin-1, and the others from U+0100 on."""
    hidden = [byte for byte in range(256) if byte == ord(" ") or not chr(byte).isprintable()]
    return {chr(256 + hidden.index(byte) if byte in hidden else byte): byte for byte in range(256)}


def _integers(values: Any) -> bytes:
    return np.asarray(values, "<i4").tobytes()


def _strings(strings: Sequence[bytes]) -> list[bytes]:
    return [_integers(np.cumsum([0, *map(len, strings)])), b"".join(strings)]


class Vocabulary:
    """A tokenizer's tables. Its special tokens, and the added tokens in `control`, never come from text."""

    def __init__(self, tokenizer: Tokenizer, control: Iterable[int]) -> None:
        description = json.loads(tokenizer.to_str())
        self._model: Json = description["model"]
        self._check_model()
        self._stages = list_stages(description)
        self._tokenizer = tokenizer
        self._added = {entry["id"]: entry for entry in description["added_tokens"]}
        if any(entry["single_word"] for entry in self._added.values()):
            raise ValueError("xrt cannot reproduce an added token that has single_word")
        self._is_byte_level = any(
            each["type"] == "ByteLevel" for each in flatten(description["pre_tokenizer"])
        )
        self._decodes_bytes = any(each["type"] == "ByteFallback" for each in flatten(description["decoder"]))
        self._ids: dict[str, int] = tokenizer.get_vocab(with_added_tokens=False)
        self._names = {token: name for name, token in self._ids.items()}

        self.control = {*control, *(token for token, entry in self._added.items() if entry["special"])}
        self.size: int = max(*self._names, *self._added) + 1
        self.unknown = self._ids.get(self._model.get("unk_token", ""), self._model.get("unk_id"))
        self.texts = [self._text(token) for token in range(self.size)]
        """What each token adds to an answer."""
        self.skips_space = not self._is_byte_level and self._decode("\u2581a") == "a"
        """Whether decoding drops the space that the first token begins with."""

    def _check_model(self) -> None:
        if self._model["type"] not in ("BPE", "Unigram"):
            raise ValueError(f"xrt reads BPE and Unigram tokenizers, but this one is {self._model['type']}")
        for setting in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
            if self._model.get(setting):
                raise ValueError(f"xrt cannot reproduce the tokenizer's {setting}")

    def _decode(self, *names: str) -> str:
        decoder = self._tokenizer.decoder
        return str(decoder.decode(list(names))) if decoder else " ".join(names)

    def _word(self, token: int) -> bytes:
        """What the tokenizer's model takes it to stand for; nothing if the model never gives it."""
        name, letters = self._names.get(token, ""), _letter_bytes()
        if not self._is_byte_level:
            return name.encode()
        return bytes(map(letters.__getitem__, name)) if letters.keys() >= set(name) else b""

    def _spelling(self, token: int) -> bytes:
        if token not in self._added:
            return self._word(token)
        content, normalizer = self._added[token]["content"], self._tokenizer.normalizer
        is_normalized = normalizer and self._added[token]["normalized"]
        return str(normalizer.normalize_str(content) if is_normalized else content).encode()

    def _text(self, token: int) -> bytes:
        entry = self._added.get(token, {})
        name: str = entry.get("content") or self._names.get(token, "")
        if entry.get("special") or not name:
            return b""
        if self._is_byte_level:
            return name.encode() if entry else self._word(token)
        if self._decodes_bytes and re.fullmatch(r"<0x[0-9A-Fa-f]{2}>", name):
            return bytes([int(name[3:5], 16)])
        return self._decode("a", name)[1:].encode()

    def _flags(self, token: int) -> int:
        entry = self._added.get(token, {"lstrip": False, "rstrip": False})
        strips: int = _STRIPS_BEFORE * entry["lstrip"] + _STRIPS_AFTER * entry["rstrip"]
        return strips + _IS_CONTROL * (token in self.control)

    def _byte_tokens(self) -> list[int]:
        names = {byte: f"<0x{byte:02X}>" for byte in range(256) if self._model["byte_fallback"]}
        if self._is_byte_level:
            names = {byte: letter for letter, byte in _letter_bytes().items()}
        return [self._ids.get(names[byte], _NO_TOKEN) if names else _NO_TOKEN for byte in range(256)]

    def _merges(self) -> list[bytes]:
        ids = self._ids
        rules = [
            (ids[left], ids[right], rank, ids[left + right])
            for rank, (left, right) in enumerate(self._model.get("merges", []))
        ]
        table = np.array(sorted(rule for rule in rules if rule[3] not in self.control)).reshape(-1, 4)
        return [_integers(np.searchsorted(table[:, 0], np.arange(self.size + 1))), _integers(table[:, 1:])]

    def to_bytes(self) -> bytes:
        spellings = [self._spelling(token) for token in range(self.size)]

        def lexicon(tokens: Iterable[int]) -> bytes:
            by_spelling = {spellings[token]: token for token in tokens if spellings[token]}
            return _integers([by_spelling[spelling] for spelling in sorted(by_spelling)])

        is_unigram = self._model["type"] == "Unigram"
        scores = [score for _, score in self._model["vocab"]] if is_unigram else []
        settings = {
            "stages": self._stages,
            "byte_level": self._is_byte_level,
            "whole_words": self._model.get("ignore_merges", False),
            "fuses_unknown": self._model.get("fuse_unk", True),
            "unknown": _NO_TOKEN if self.unknown is None else self.unknown,
            "unknown_score": min(scores, default=0) - _UNKNOWN_PENALTY,
        }
        words = self._names.keys() - self.control
        sections = [
            json.dumps(settings, ensure_ascii=False).encode(),
            bytes(map(self._flags, range(self.size))),
            *_strings(spellings),
            *_strings(self.texts),
            lexicon(
                token for token in words if token not in self._added or self._word(token) == spellings[token]
            ),
            lexicon(token for token, entry in self._added.items() if not entry["normalized"]),
            lexicon(token for token, entry in self._added.items() if entry["normalized"]),
            _integers(self._byte_tokens()),
            *self._merges(),
            np.pad(np.array(scores, "<f8"), (0, self.size - len(scores))).tobytes() if is_unigram else b"",
        ]
        return _MAGIC + b"".join(
            len(each).to_bytes(8, "little") + each + bytes(-len(each) % 8) for each in sections
        )
