"""xrt-gpt2's tokenizer and arguments, on a tiny vocabulary. tests/pretrained has the real model."""

import json
import os
import shutil

import pytest

from tests.support.command import BUILD, PROJECT, Xrt

GPT2 = Xrt(BUILD / "bin" / "xrt-gpt2")
END = "<|endoftext|>"
VISIBLE = [chr(byte) for byte in range(256) if chr(byte).isprintable() and byte != 32]
LETTERS = VISIBLE + [chr(256 + index) for index in range(256 - len(VISIBLE))]
MERGES = [
    "b c",
    "a b",
    "a a",
    "aa aa",
    "Ġ a",
    "Ġa bc",
    "' s",
    "Ã ©",
    "Ġ Ġ",
    "a 1",
    "1 1",
    "! !",
    "Ċ Ċ",
    "! <",
]
SPELLINGS = [*LETTERS, *(merge.replace(" ", "") for merge in MERGES), END]
VOCABULARY = {spelling: token for token, spelling in enumerate(SPELLINGS)}


def write(folder, vocab=VOCABULARY, merges=MERGES):
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocab, "merges": merges}}))
    return folder


def refusal(*words):
    result = GPT2(*words)
    assert result.returncode in (1, os.EX_USAGE)
    assert not result.stdout
    return result.stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("abc", "a bc"),  # The earlier merge wins, wherever it is.
        ("ab abc", "ab Ġabc"),
        ("aaaaaaa", "aaaa aa a"),
        ("a11", "a 11"),  # Letters and digits are separate words.
        ("b's b!'s", "b 's Ġ b ! ' s"),
        ("a   a  ", "a ĠĠ Ġa ĠĠ"),  # The last space goes to the next word, if there is one.
        ("a\n\na\n\n", "a Ċ Ċ a ĊĊ"),
        ("é€", "Ã© â Ĥ ¬"),
        (f"!!!{END}{END} a", f"!! ! {END} {END} Ġa"),
    ],
)
def test_encodes(tmp_path, text, expected):
    tokens = GPT2.output(write(tmp_path), text, "--tokens", 0, "--ids").split()
    assert [SPELLINGS[int(token)] for token in tokens] == expected.split()


@pytest.mark.parametrize(
    "text",
    ["".join(chr(code) for code in range(1, 0x900) if code != 13) + "日本語 🙂", "abca" * 25_000],
    ids=["characters", "one long word"],
)
def test_decodes_what_it_encoded(tmp_path, text):
    assert GPT2.output(write(tmp_path), text, "--tokens", 0) == text + "\n"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"vocab": None}, "no model.vocab"),
        ({"vocab": VOCABULARY | {"far": 10**12}}, "not numbered from 0"),
        ({"vocab": VOCABULARY | {"twice": 0}}, "not numbered from 0"),
        ({"vocab": {"a": 0}}, f"lacks {END}"),
        ({"vocab": {END: 0}}, "lacks a token for each byte"),
        ({"merges": []}, "no model.merges"),
        ({"merges": ["ab"]}, "a merge is not"),
        ({"merges": [7]}, "a merge is not"),
        ({"merges": ["x y"]}, "unknown token"),
    ],
)
def test_refuses_a_damaged_vocabulary(tmp_path, damage, message):
    assert message in refusal(write(tmp_path, **damage), "a")


def test_refuses_bad_arguments(tmp_path):
    assert "tokenizer.json: No such file" in refusal(tmp_path, "a")
    assert "UTF-8 error" in refusal(write(tmp_path), os.fsdecode(b"a \xff"))
    assert "one prompt" in refusal(tmp_path, "two", "words")
    assert "takes a count" in refusal(tmp_path, "a", "--tokens=-1")
    assert "not 'tpu'" in refusal(tmp_path, "a", "--device", "tpu")


def test_refuses_another_model(tmp_path):
    shutil.copytree(PROJECT / "tests/fixtures/models/classifier", tmp_path, dirs_exist_ok=True)
    assert "prefill" in refusal(write(tmp_path), "a", "--device", "emulator")
