"""Small tokenizers, trained here, with the pipelines that well-known families of models have."""

import json
import random
import struct
from pathlib import Path

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

SPACE = "\u2581"
CHAT_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
SPECIAL = ["<unk>", "<s>", "</s>", "<|start|>", "<|end|>"]
WORDS = """
    the quick brown fox jumps over a lazy dog and it's what we'll see user assistant system Hello there
    café naïve 日本語 中文 Привет 🙂 12 345 6789 ... , . ! ? < > | </ s> aaaa
"""
WORD_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CASED_PATTERN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*|\p{{N}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def corpus():
    chance = random.Random(0)
    gaps = [" "] * 8 + ["  ", "\n", "\n\n", ""]
    return ["".join(chance.choice(WORDS.split()) + chance.choice(gaps) for _ in range(8)) for _ in range(300)]


def byte_level(*splitters, size=500, normalizer=None, **settings):
    tokenizer = Tokenizer(models.BPE(**settings))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(list(splitters))
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(corpus(), trainer)
    return tokenizer


def by_pattern(pattern, **settings):
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return byte_level(pre_tokenizers.Split(Regex(pattern), "isolated"), last, **settings)


def sentence_piece(normalizer, splitter, is_unigram=False, has_bytes=True):
    tokenizer = Tokenizer(models.Unigram() if is_unigram else models.BPE(unk_token="<unk>", fuse_unk=True))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    settings = {"special_tokens": SPECIAL, "show_progress": False}
    tokenizer.train_from_iterator(
        corpus(),
        trainers.UnigramTrainer(vocab_size=100, unk_token="<unk>", **settings)
        if is_unigram
        else trainers.BpeTrainer(vocab_size=300, **settings),
    )
    description = json.loads(tokenizer.to_str())
    model = description["model"]
    model["byte_fallback"] = has_bytes
    for name in (f"<0x{byte:02X}>" for byte in range(256 * has_bytes)):
        if is_unigram:
            model["vocab"].append([name, -100.0])
        else:
            model["vocab"][name] = len(model["vocab"])
    tokenizer = Tokenizer.from_str(json.dumps(description))
    steps = [
        decoders.Replace(SPACE, " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1, 0),
    ]
    tokenizer.decoder = decoders.Sequence(steps) if has_bytes else decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer


def precompiled(rules):
    """SentencePiece's form of normalizing rules: a double-array trie, here with a block for each node."""
    units, strings, blocks = [256 << 10, *[0] * 511], b"", {b"": 256}
    for key, value in sorted((key.encode(), value.encode()) for key, value in rules.items()):
        for end, byte in enumerate(key, 1):
            node = blocks[key[: end - 1]] ^ byte
            if key[:end] not in blocks:
                blocks[key[:end]] = len(units)
                units[node] = (node ^ len(units)) << 10 | byte
                units += [0] * 256
        units[node] |= 0x100
        units[blocks[key]] = 1 << 31 | len(strings)
        strings += value + b"\0"
    return normalizers.Precompiled(struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + strings)


def with_added_tokens():
    tokenizer = byte_level(pre_tokenizers.ByteLevel(add_prefix_space=True), normalizer=normalizers.NFKC())
    tokenizer.add_tokens(["  ", "    ", "ﬁne", AddedToken("<tool>", normalized=False)])
    tokenizer.add_tokens([AddedToken("<left>", lstrip=True), AddedToken("<right>", rstrip=True)])
    tokenizer.add_special_tokens([AddedToken("<|end|>", lstrip=True, rstrip=True, normalized=False)])
    return tokenizer


FAMILIES = {
    "gpt2": lambda: byte_level(pre_tokenizers.ByteLevel(add_prefix_space=False)),
    "smollm": lambda: byte_level(
        pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)
    ),
    "llama3": lambda: by_pattern(WORD_PATTERN, ignore_merges=True),
    "qwen": lambda: by_pattern(WORD_PATTERN, normalizer=normalizers.NFC()),
    "tekken": lambda: by_pattern(CASED_PATTERN, ignore_merges=True),
    "added": with_added_tokens,
    "llama2": lambda: sentence_piece(
        normalizers.Sequence([normalizers.Prepend(SPACE), normalizers.Replace(" ", SPACE)]), None
    ),
    "mistral": lambda: sentence_piece(None, pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
    "gemma": lambda: sentence_piece(
        normalizers.Replace(" ", SPACE), pre_tokenizers.Split(" ", "merged_with_previous")
    ),
    "unigram": lambda: sentence_piece(
        normalizers.Sequence([normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), " ")]),
        pre_tokenizers.Metaspace(),
        is_unigram=True,
        has_bytes=False,
    ),
    "t5": lambda: sentence_piece(
        precompiled({"\n": " ", "\r": " ", "\x04": "", "\xa0": " ", "ﬁ": "fi", "e\u0301": "é", "²": "2"}),
        pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]),
        is_unigram=True,
        has_bytes=False,
    ),
    "unigram with bytes": lambda: sentence_piece(None, pre_tokenizers.Metaspace(), is_unigram=True),
}


def save(tokenizer, folder: Path, template=CHAT_TEMPLATE) -> Path:
    """Writes the files that a checkpoint has."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    settings = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder
