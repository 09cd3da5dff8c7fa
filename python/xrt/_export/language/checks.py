"""Runs xrt's own tokenizer and chat template beside the reference, so that export can refuse a difference."""

import json
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from xrt._export.language.template import Template
from xrt._export.language.vocabulary import Vocabulary
from xrt._library import PREFIX

_WORDS = """
    The quick brown fox jumps over the lazy dog I'm WE'LL it\u2019s '\u017f camelCase HTTPServer snake_case
    https://a.b/c?d=e x+=1; ... 0 42 1234567 3.14 ² ½ ٣٤ Ⅷ <0x41> < | > <| |> \u2581 Ġ
    café cafe\u0301 a\u0323\u0307\u0301 Å \u212b ﬁ 한국어 \u1112\u1161\u11ab ß İ
    日本語 中文。 Привет مرحبا नमस्ते ไทย 🙂 👨\u200d👩\u200d👧 \U0001e5d0 \ufffd
"""
_FRAGMENTS = [
    *_WORDS.split(),
    *"     \t\n\r\0\x04\x0b\x1c\x7f\x85\xa0\xad\u180e\u2003\u200b\u2028\u3000\ufeff",
    *("  ", "    ", "\n\n", "\r\n", " \n"),
]
_CHAT_TEXTS = ["Hello there.", " Spaces around \n", "\nA new line first", "é 日本語 🙂 1234", "word"]


def _command() -> str:
    """The xrt command that belongs with the library in use."""
    library = os.environ.get("XRT_LIBRARY")
    prefix = Path(library).parent.parent if library else PREFIX
    found = shutil.which("xrt", path=prefix / "bin") or shutil.which("xrt")
    if not found:
        raise FileNotFoundError(
            f"the xrt command checks the tokenizer, but is not in {prefix / 'bin'} or on PATH"
        )
    return found


def tokenize(folder: Path, prompts: Sequence[Any]) -> list[Any]:
    """For each text or list of messages, its tokens or {"error": MESSAGE}."""
    lines = "".join(json.dumps(prompt) + "\n" for prompt in prompts).encode()
    result = subprocess.run([_command(), "tokenize", "--json", folder], input=lines, capture_output=True)
    if result.returncode:
        reason = result.stderr.decode(errors="replace").replace(f"{folder}: ", "").strip()
        raise ValueError(f"xrt cannot load the tokenizer: {reason}")
    return [json.loads(line) for line in result.stdout.splitlines()]


def sample_texts(tokenizer: Tokenizer, vocabulary: Vocabulary, count: int, seed: int = 0) -> Iterator[str]:
    """Mixes of awkward fragments, the tokenizer's own tokens and arbitrary characters."""
    chance = random.Random(seed)
    added = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
    sources: list[Callable[[], str]] = [
        lambda: chance.choice(_FRAGMENTS),
        lambda: chance.choice(vocabulary.texts).decode(errors="ignore"),
        lambda: chr(chance.choice([chance.randrange(0xD800), chance.randrange(0xE000, 0x20000)])),
        lambda: chance.choice(added or _FRAGMENTS),
    ]
    yield from [
        "",
        *_FRAGMENTS,
        *(f"a {each} b{each}c" for each in added),
        *(each * 100 for each in "a 1\n!"),
    ]
    for _ in range(count):
        yield "".join(source() for source in chance.choices(sources, [20, 20, 4, 1], k=chance.randint(1, 40)))


def _reading_text_as_text(tokenizer: Tokenizer, vocabulary: Vocabulary) -> Tokenizer:
    description = json.loads(tokenizer.to_str())
    for entry in description["added_tokens"]:
        entry["special"] = entry["id"] in vocabulary.control
    reference = Tokenizer.from_str(json.dumps(description))
    reference.encode_special_tokens = True
    return reference


def _compare(what: str, prompt: Any, found: Any, expected: Any) -> None:
    if found != expected:
        raise ValueError(
            f"xrt cannot reproduce the {what}: for {prompt!r} it gives {found!r}, "
            f"and the reference {expected!r}"
        )


def check_tokenizer(folder: Path, tokenizer: Tokenizer, vocabulary: Vocabulary, texts: Sequence[str]) -> None:
    reference = _reading_text_as_text(tokenizer, vocabulary)
    added = tokenizer.get_added_tokens_decoder()
    for text, found in zip(texts, tokenize(folder, texts), strict=True):
        bare = reference.encode(text, add_special_tokens=False).ids
        # Some models can build a control token from its letters. xrt never does, so there it must differ.
        built = vocabulary.control.intersection([*bare, vocabulary.unknown])
        if any(added[token].content in text for token in built):
            continue
        _compare("tokenizer", text, found, reference.encode(text).ids)
        if added.keys().isdisjoint(bare):
            decoded = b"".join(vocabulary.texts[token] for token in bare).decode(errors="replace")
            # Decoders differ in how many spaces they drop at the start.
            _compare("tokenizer's decoder", bare, decoded.lstrip(" "), tokenizer.decode(bare).lstrip(" "))


def check_template(folder: Path, tokenizer: Tokenizer, template: Template) -> None:
    chance = random.Random(0)
    chats = [(roles, chance.choices(_CHAT_TEXTS, k=len(roles))) for roles in [*template.conversations(4)] * 4]
    prompts = [[{"role": role, "content": text} for role, text in zip(*chat, strict=True)] for chat in chats]
    for chat, prompt, found in zip(chats, prompts, tokenize(folder, prompts), strict=True):
        expected = tokenizer.encode(template.render(*chat), add_special_tokens=False).ids
        _compare("chat template", prompt, found, expected)
