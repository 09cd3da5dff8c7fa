"""xrt-gpt2 against transformers. `make test-pretrained` exports the model first."""

import random
import re

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support.command import BUILD, Xrt

NAME = "openai-community/gpt2"
FOLDER = BUILD / "models" / "gpt2"
GPT2 = Xrt(BUILD / "bin" / "xrt-gpt2", timeout=1200)
TOKENIZER = AutoTokenizer.from_pretrained(NAME)
LONG = (
    "The lighthouse keeper climbed the 214 steps every evening at dusk. He'd trim the wick, polish the lens "
    "and wind the clockwork; then he would sit by the window with a café au lait, and"
)


@pytest.fixture(scope="module")
def reference():
    model = AutoModelForCausalLM.from_pretrained(NAME)

    def generate(prompt, count):
        tokens = torch.tensor([TOKENIZER.encode(prompt) or [TOKENIZER.eos_token_id]])
        mask = torch.ones_like(tokens)
        return model.generate(tokens, attention_mask=mask, max_new_tokens=count, do_sample=False)[0].tolist()

    return generate


def run(prompt, count, *options):
    result = GPT2(FOLDER, "--tokens", count, *options, "--", prompt)
    assert result.returncode == 0, result.stderr
    print(result.stderr)
    return result


def ids_of(result):
    return [int(word) for word in result.stdout.split()]


@pytest.mark.parametrize(
    ("prompt", "count"),
    [("Alan Turing theorized that computers would one day become", 20), (LONG, 8), ("", 4)],
    ids=["short", "two chunks", "empty"],
)
def test_gives_the_same_greedy_tokens_in_one_graph_launch(reference, prompt, count):
    result = run(prompt, count, "--ids")
    assert ids_of(result) == reference(prompt, count)
    assert "graph launches: 1, host waits: 0" in result.stderr


def test_prints_text_and_stops_at_its_end(reference):
    prompt = "This material may not be published, broadcast, rewritten or"
    expected = reference(prompt, 20)
    assert expected[-1] == TOKENIZER.eos_token_id
    result = run(prompt, 20)
    assert result.stdout == TOKENIZER.decode(expected[:-1]) + "\n"
    assert f"added {len(expected) - len(TOKENIZER.encode(prompt))} " in result.stderr


def test_stops_when_the_cache_is_full(reference):
    prompt = TOKENIZER.decode(TOKENIZER.encode(LONG * 30, verbose=False)[:1022])
    assert ids_of(run(prompt, 20, "--ids")) == reference(prompt, 2)


def test_refuses_a_prompt_that_fills_the_cache():
    result = GPT2(FOLDER, " a" * 1024)
    assert result.returncode == 1
    assert "has 1024 tokens, and the model holds 1024" in result.stderr


def test_tokenizes_alike():
    pieces = [
        *re.findall(r"\w+|\W", LONG),
        *" \t\n\x0b\x1c\x85\xa0\u180e\u2003\u2028\u3000\u200b",
        *[
            "'s",
            "'LL",
            "'re",
            "  ",
            "1234567",
            "²",
            "٣",
            "e\u0301",
            "日本語",
            "Привет",
            "🙂",
            "...",
            "<|",
            "_",
        ],
        TOKENIZER.eos_token,
    ]
    text = "".join(random.Random(0).choices(pieces, k=20_000))
    assert ids_of(run(text, 0, "--ids")) == TOKENIZER.encode(text, verbose=False)
