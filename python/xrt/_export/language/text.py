"""Reads a tokenizer and a chat template from Hugging Face's files, and gives what a model folder stores."""

import itertools
import json
import operator
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from xrt._export.language import checks
from xrt._export.language.stages import Json
from xrt._export.language.template import Template
from xrt._export.language.vocabulary import Vocabulary

FILE = "tokenizer.bin"
_VERSION = 1
_SAMPLE_COUNT = 2000


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def _settings(path: Path) -> Json:
    try:
        return dict(json.loads(_read(path))) if path.exists() else {}
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a JSON object: {error}") from None


def _load_tokenizer(path: Path) -> Tokenizer:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; in transformers, tokenizer.save_pretrained writes it")
    try:
        tokenizer = Tokenizer.from_str(_read(path))
    except Exception as error:  # The library raises nothing narrower.
        raise ValueError(f"{path} is not a tokenizer: {error}") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _stored_template(folder: Path, settings: Json) -> str:
    if (path := folder / "chat_template.jinja").exists():
        return _read(path)
    stored = settings.get("chat_template") or ""
    if isinstance(stored, list):
        return str({each["name"]: each["template"] for each in stored}.get("default", ""))
    return str(stored)


class Text:
    """The tokenizer, chat template and stop tokens of a checkpoint's folder."""

    def __init__(self, folder: Path, chat_template: str | None, stop_tokens: Iterable[int] | None) -> None:
        settings = _settings(folder / "special_tokens_map.json") | _settings(folder / "tokenizer_config.json")
        self._names = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token") and isinstance(value, str | dict)
        }
        self.tokenizer = _load_tokenizer(folder / "tokenizer.json")
        self._model_settings = _settings(folder / "config.json") | _settings(
            folder / "generation_config.json"
        )
        source = _stored_template(folder, settings) if chat_template is None else chat_template
        self.template = Template(source, self._names) if source else None
        self._stop_tokens = set(self._find("eos_token") if stop_tokens is None else map(int, stop_tokens))

        # Some models mark roles with added tokens that they do not call special.
        added = {token: each.content for token, each in self.tokenizer.get_added_tokens_decoder().items()}
        marking = "\0".join(
            [source, *self._names.values(), *(self.template.own_texts if self.template else [])]
        )
        control = {token for token, name in added.items() if len(name.strip()) > 2 and name in marking}
        self.vocabulary = Vocabulary(self.tokenizer, control | (self._stop_tokens & added.keys()))
        self._control = {added[token]: token for token in self.vocabulary.control}
        if wrong := [token for token in self._stop_tokens if not 0 <= token < self.vocabulary.size]:
            raise ValueError(f"the stop token {wrong[0]} is not among the {self.vocabulary.size} tokens")
        self.file = self.vocabulary.to_bytes()

    def _find(self, name: str) -> list[int]:
        """The tokens that the model's and the tokenizer's settings give a name such as "eos_token"."""
        numbers = self._model_settings.get(f"{name}_id")
        named = self.tokenizer.token_to_id(self._names.get(name, ""))
        found = [*(numbers if isinstance(numbers, list) else [numbers]), named]
        return [token for token in found if token is not None]

    def _count_omitted(self, template: Template) -> int:
        """How many tokens at the end of a prompt, such as <think>, the next turn's prompt lacks."""
        first, second = (
            self.tokenizer.encode(
                template.render(roles, ["a"] * len(roles), str), add_special_tokens=False
            ).ids
            for roles in (["user"], ["user", "assistant", "user"])
        )
        common = itertools.takewhile(bool, map(operator.eq, first, second))
        return len(first) - sum(common)

    def describe(self, context: int, reuses_cache: bool) -> Json:
        """The manifest's "language"."""
        example = self.tokenizer.encode("a b")
        own = [index for index, sequence in enumerate(example.sequence_ids) if sequence is not None]
        stop_tokens = set(self._stop_tokens)
        optional: dict[str, Any] = {}
        if starts := self._find("bos_token") or self._find("eos_token"):
            optional["empty_prompt"] = starts[0]
        if self.template:
            optional["chat"] = self.template.describe(self._control)
            if omitted := self._count_omitted(self.template):
                optional["chat"]["omitted_tokens"] = omitted
            # Many checkpoints list only the end of a document, and not the end of a turn.
            after_answer = optional["chat"]["joints"]["assistant user"]["parts"][:1]
            stop_tokens.update(part for part in after_answer if isinstance(part, int))
        return {
            "version": _VERSION,
            "context": context,
            "reuses_cache": reuses_cache,
            "tokenizer": FILE,
            "crc32": zlib.crc32(self.file),
            "skips_space": self.vocabulary.skips_space,
            "stop_tokens": sorted(stop_tokens),
            "prefix": example.ids[: own[0]] if own else [],
            "suffix": example.ids[own[-1] + 1 :] if own else [],
            **optional,
        }

    def write(self, folder: Path, description: Json) -> None:
        """Writes as much of a model folder as `xrt tokenize` reads."""
        (folder / FILE).write_bytes(self.file)
        (folder / "model.json").write_text(json.dumps({"language": description}))

    def check(self, description: Json) -> None:
        """Raises ValueError unless xrt gives the reference's tokens."""
        with tempfile.TemporaryDirectory() as scratch:
            self.write(Path(scratch), description)
            texts = list(checks.sample_texts(self.tokenizer, self.vocabulary, _SAMPLE_COUNT))
            checks.check_tokenizer(Path(scratch), self.tokenizer, self.vocabulary, texts)
            if self.template:
                checks.check_template(Path(scratch), self.tokenizer, self.template)
