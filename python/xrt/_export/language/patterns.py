"""Regular expressions for PCRE2 that match what the reference's do.

Each class such as \\p{L} is spelled out by asking `tokenizers` about every character, so the version of
Unicode on the serving machine changes no token.
"""

import functools
import itertools
import re
from collections.abc import Iterable

from tokenizers import Regex, normalizers, pre_tokenizers

_SURROGATES = range(0xD800, 0xE000)
_CLASS = re.compile(r"\\[pP]\{\^?\w+\}|\\[sSdDwW]")
_PART = re.compile(rf"{_CLASS.pattern}|\\.|\[\^?|&&|\}}\+|.", re.DOTALL)
# The escapes of letters that mean the same to both libraries.
_PLAIN_ESCAPES = "nrtfxAz"


@functools.cache
def _all_characters() -> str:
    return "".join(map(chr, itertools.chain(range(_SURROGATES.start), range(_SURROGATES.stop, 0x110000))))


def literal(text: str) -> str:
    return "".join(each if each.isalnum() or ord(each) > 0xFF else f"\\x{ord(each):02x}" for each in text)


def _ranges(characters: Iterable[str]) -> str:
    """The inside of a class that has these characters."""
    runs = itertools.groupby(enumerate(sorted(set(characters))), lambda item: ord(item[1]) - item[0])
    members = ([character for _, character in run] for _, run in runs)
    return "".join(literal(run[0]) + (f"-{literal(run[-1])}" if len(run) > 1 else "") for run in members)


@functools.cache
def _members(escape: str) -> str:
    return _ranges(normalizers.Replace(Regex(f"[^{escape}]+"), "").normalize_str(_all_characters()))


def translate(pattern: str) -> str:
    """From Oniguruma's syntax, which `tokenizers` uses."""
    parts = []
    is_in_class = False
    for part in _PART.findall(pattern):
        if _CLASS.fullmatch(part):
            parts.append(_members(part) if is_in_class else f"[{_members(part)}]")
            continue
        is_odd_escape = re.fullmatch(r"\\[A-Za-z0-9]", part) and part[1] not in _PLAIN_ESCAPES
        if is_odd_escape or part in (("[", "[^", "&&") if is_in_class else ("}+",)):
            raise ValueError(f"xrt cannot reproduce {part} in the tokenizer's pattern {pattern!r}")
        if not is_in_class:
            part = {"^": r"(?<![^\n])", "$": r"(?![^\n])"}.get(part, part)
        is_in_class = part != "]" if is_in_class else part in ("[", "[^")
        parts.append(part)
    return "".join(parts)


@functools.cache
def digits() -> str:
    """The class that the Digits pre-tokenizer separates."""
    split = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str
    # A character between two digits also comes out alone, so those are asked about again.
    alone = [piece for piece, _ in split(_all_characters()) if len(piece) == 1]
    return f"[{_ranges(each for each in alone if len(split(f'a{each}')) == 2)}]"


@functools.cache
def composable(is_compatible: bool) -> str:
    """Runs of the characters that take part in the reference's normalization, if one is not ASCII."""
    decompose = (normalizers.NFKD() if is_compatible else normalizers.NFD()).normalize_str
    # U+0345 has the highest combining class, so any other mark moves before it.
    last_mark = "\u0345"
    characters = _all_characters()[1:]
    results = decompose("\0".join(last_mark + each for each in characters)).split("\0")
    changed = [each + got for each, got in zip(characters, results, strict=True) if got != last_mark + each]
    active = set("".join(changed))
    plain = _ranges(each for each in active if each.isascii())
    return f"[{plain}]?[{_ranges(each for each in active if not each.isascii())}]+"
