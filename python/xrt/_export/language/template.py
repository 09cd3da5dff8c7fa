"""Reduces a Jinja chat template to joints: what stands between one role's text and the next one's.

text/chat_template.c puts them together. They are found by rendering a few conversations, and
kept only if they reproduce the template on many others.
"""

import itertools
import json
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import jinja2
import jinja2.sandbox

Roles = Sequence[str]
Pair = tuple[str, str]

_SYSTEM, _USER, _ASSISTANT = "system", "user", "assistant"
_REQUIRED = [[_USER], [_USER, _ASSISTANT, _USER]]
_OPTIONAL = [
    [_SYSTEM, _USER],
    [_USER, _USER],
    [_USER, _ASSISTANT, _ASSISTANT, _USER],
    [_USER, _ASSISTANT, _SYSTEM, _USER],
    [_USER, _SYSTEM, _USER],
    [_SYSTEM, _SYSTEM, _USER],
    [_ASSISTANT, _USER],
    [_SYSTEM, _ASSISTANT, _USER],
    [_USER, _ASSISTANT],
    [_SYSTEM],
]
_AWKWARD_TEXTS = [
    " \t\nTwo  Lines,\r\n\n\nand a \"quote\" of 'it' \\ <b>&amp;</b> {{ 1 }} {% x %}\u3000\x1c\n",
    "é 日本語 🙂 12.50",
    "word " * 20_000,
]
_DATE = "\ue000date:{}\ue001"
_TAG = re.compile(r"<\|[^|\s]+\|>|\[/?[A-Z_]+\]|<</?\w+>>")
_SHORTEST_RESERVED = 4


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _placeholders(roles: Roles) -> list[str]:
    return [f"\ue000Text{index}\ue001" for index in range(len(roles))]


def _pairs(roles: Roles) -> list[Pair]:
    return list(itertools.pairwise(["start", *roles, "end"]))


@dataclass(frozen=True)
class _Joint:
    text: str
    # The rest are about the message that follows.
    strips_start: bool = False
    strips_end: bool = False
    needs_text: bool = False
    keeps_after: str = ""
    """All up to the last of these is dropped, as templates do with an earlier answer's reasoning."""
    drops_new_lines: bool = False
    """And so are the new lines that then come first."""

    def followed_by(self, text: str) -> str:
        if self.keeps_after and self.keeps_after in text:
            text = text.rpartition(self.keeps_after)[2].lstrip("\n" * self.drops_new_lines)
        text = text.lstrip() if self.strips_start else text
        return self.text + (text.rstrip() if self.strips_end else text)


class Template:
    """`variables` has the names of the special tokens, such as "bos_token"."""

    def __init__(self, source: str, variables: Mapping[str, str]) -> None:
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda value, **how: json.dumps(
            value, **{"ensure_ascii": False} | how
        )
        # This tag of transformers only marks the assistant's text, for training.
        source = re.sub(r"(\{%-?\s*)generation\b", r"\1if true", source)
        source = re.sub(r"(\{%-?\s*)endgeneration\b", r"\1endif", source)
        try:
            self._template = environment.from_string(source, {**variables, "raise_exception": _raise})
        except jinja2.TemplateError as error:
            raise ValueError(f"the chat template is not valid Jinja: {error}") from None
        constants = environment.parse(source).find_all(jinja2.nodes.Const)
        self._literals = sorted({each.value for each in constants if isinstance(each.value, str)}, key=len)
        self._joints: dict[Pair, _Joint] = {}
        self._reserved: list[str] = []
        for roles in _REQUIRED:
            self._joints |= self._learn(roles)
        self._verify(self._joints)
        for roles in _OPTIONAL:
            self._try_to_add(roles)
        self._handle_literals()

    def render(self, roles: Roles, texts: Sequence[str], date: Callable[[str], str] = time.strftime) -> str:
        messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
        return str(
            self._template.render(
                messages=messages, add_generation_prompt=True, tools=None, documents=None, strftime_now=date
            )
        )

    def _try_render(self, roles: Roles, texts: Sequence[str]) -> str | None:
        try:
            return self.render(roles, texts, _DATE.format)
        except (jinja2.TemplateError, LookupError, TypeError):
            return None

    def _agrees(self, joints: Mapping[Pair, _Joint], roles: Roles, texts: Sequence[str]) -> bool:
        parts = (
            joints[pair].followed_by(text) for pair, text in zip(_pairs(roles), [*texts, ""], strict=True)
        )
        return "".join(parts) == self._try_render(roles, texts)

    def _learn(self, roles: Roles) -> dict[Pair, _Joint]:
        """The joints of this conversation that are not known yet."""
        marks, pairs = _placeholders(roles), _pairs(roles)
        between = re.split("|".join(marks), self._try_render(roles, marks) or "")
        if len(between) != len(pairs):
            raise ValueError(
                f"the chat template does not show each text of {', '.join(roles)} once, unchanged"
            )
        spaced = self._try_render(roles, [f"\t{mark}\t" for mark in marks]) or ""
        joints = {pairs[-1]: _Joint(between[-1])}
        for pair, text, mark in zip(pairs, between, marks, strict=False):
            joints[pair] = _Joint(text, f"\t{mark}" not in spaced, f"{mark}\t" not in spaced)
        for index, pair in enumerate(pairs[:-1]):
            blanked = ([*marks[:index], blank, *marks[index + 1 :]] for blank in ("", " \n"))
            if not all(self._agrees(joints, roles, texts) for texts in blanked):
                joints[pair] = replace(joints[pair], needs_text=True)
        return {pair: joint for pair, joint in joints.items() if pair not in self._joints}

    def conversations(self, longest: int, pairs: Iterable[Pair] = ()) -> Iterator[Roles]:
        """Every order of roles that the joints allow, up to a length."""
        allowed = set(pairs or self._joints)
        for count in range(1, longest + 1):
            orders = itertools.product([_SYSTEM, _USER, _ASSISTANT], repeat=count)
            yield from (roles for roles in orders if allowed.issuperset(_pairs(roles)))

    def _verify(self, joints: Mapping[Pair, _Joint]) -> None:
        for roles in [*self.conversations(5, joints), [_USER, _ASSISTANT] * 100 + [_USER]]:
            if not self._agrees(joints, roles, _placeholders(roles)):
                raise ValueError(
                    "xrt cannot reproduce the chat template, since what it puts between two messages depends "
                    f"on more than their roles, as in a conversation of {len(roles)}"
                )
        for roles, text in itertools.product(self.conversations(3, joints), _AWKWARD_TEXTS):
            if not self._agrees(joints, roles, [text] * len(roles)):
                raise ValueError(f"xrt cannot reproduce the chat template, which rewrites {text[:40]!r}")

    def _try_to_add(self, roles: Roles) -> None:
        """Servers refuse an order of roles that is left out."""
        try:
            joints = self._joints | self._learn(roles)
            self._verify(joints)
        except ValueError as error:
            if roles == [_SYSTEM, _USER] and self._try_render(roles, _placeholders(roles)):
                warnings.warn(f"the model will refuse system messages: {error}", stacklevel=2)
        else:
            self._joints = joints

    def _dropping_reasoning(self, marker: str) -> Iterator[dict[Pair, _Joint]]:
        if any(joint.keeps_after for joint in self._joints.values()):
            return
        # Reasoning is kept after the user's last message, so the user must have the last word.
        joints = {pair: joint for pair, joint in self._joints.items() if pair[1] != "end" or pair[0] == _USER}
        for drops_new_lines in (False, True):
            yield joints | {
                pair: replace(joint, keeps_after=marker, drops_new_lines=drops_new_lines)
                for pair, joint in joints.items()
                if pair[1] == _ASSISTANT
            }

    def _handle_literals(self) -> None:
        """Finds the texts that the template looks for in a message, and follows it or reserves them."""
        for text in self._literals:
            if any(each in text for each in self._reserved):
                continue
            forms = (f"a{text}b", f"{text}b", f"a{text}", f"a\n{text}\n\nb{text}\n\n c\n")
            for joints in itertools.chain([self._joints], self._dropping_reasoning(text)):
                orders = self.conversations(3, joints)
                if all(
                    self._agrees(joints, roles, [form] * len(roles)) for roles in orders for form in forms
                ):
                    self._joints = joints
                    break
            else:
                if len(text.strip()) < _SHORTEST_RESERVED:
                    raise ValueError(f"xrt cannot reproduce the chat template, which rewrites {text!r}")
                self._reserved.append(text)

    @property
    def own_texts(self) -> list[str]:
        """What it puts around messages. The source may build a marker from parts, such as the role."""
        return [joint.text for joint in self._joints.values()]

    def describe(self, control: Mapping[str, int]) -> dict[str, Any]:
        """The manifest's "chat". `control` has the control tokens by their spellings."""
        date = _DATE.format("(.*?)")
        spellings = [re.escape(each) for each in sorted(control, key=len, reverse=True)]
        special = re.compile(f"({'|'.join([_DATE.format('.*?'), *spellings])})")
        joints, reserved = {}, set(self._reserved)
        for pair, joint in self._joints.items():
            parts = [
                {"date": found[1]} if (found := re.fullmatch(date, part)) else control.get(part, part)
                for part in special.split(joint.text)
                if part
            ]
            flags = {name: value for name, value in vars(joint).items() if value and name != "text"}
            joints[" ".join(pair)] = {"parts": parts, **flags}
            # Where plain text marks a role, a message could spell it, and the model could not tell.
            texts = [part for part in parts if isinstance(part, str)]
            reserved.update(tag for text in texts for tag in _TAG.findall(text))
            if pair[0] != "start" and len(texts) == len(parts):
                reserved.add(joint.text.strip())
        markers = [each for each in reserved if not re.fullmatch(r"[\s.:]*", each)]
        return {"joints": joints, "reserved": sorted(markers)}
