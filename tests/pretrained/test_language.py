"""SmolLM2 and GPT-2 against transformers. `make test-pretrained` exports them first."""

import functools
import random
import re
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.server.harness import Server
from tests.support.command import BUILD, Xrt
from xrt._export.language.checks import tokenize

NAMES = {"llama": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"}
MODELS = BUILD / "models"
PATIENCE = 1200
LONG = (
    "The lighthouse keeper climbed the 214 steps every evening at dusk. He'd trim the wick, polish the lens "
    "and wind the clockwork; then he would sit by the window with a café au lait, and"
)
QUESTIONS = [
    "What is the capital of France?",
    "Count from 1 to 10.",
    "Translate 'good morning' into Spanish.",
    f"Give this text a title:\n\n{LONG}",
]
COUNT = 12


@functools.cache
def tokenizer(name):
    return AutoTokenizer.from_pretrained(NAMES[name])


@functools.cache
def model(name):
    return AutoModelForCausalLM.from_pretrained(NAMES[name], dtype=torch.float32)


def greedy(name, prompt, count):
    tokens = torch.tensor([prompt])
    mask = torch.ones_like(tokens)
    return (
        model(name).generate(tokens, attention_mask=mask, max_new_tokens=count, do_sample=False)[0].tolist()
    )


def conversation(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def expected_answer(messages):
    """Its text, the number of its tokens, and that of the prompt's."""
    prompt = tokenizer("llama").apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    answer = greedy("llama", prompt, COUNT)[len(prompt) :]
    return tokenizer("llama").decode(answer, skip_special_tokens=True), len(answer), len(prompt)


def test_smollm2_streams_to_several_clients_at_once():
    with (
        Server(f"chat={MODELS / 'llama'}", "--request-timeout-ms", PATIENCE * 1000, device="auto") as server,
        openai.OpenAI(base_url=f"http://{server.address}/v1", api_key="unused", timeout=PATIENCE) as client,
    ):

        def ask(messages):
            settings = {"temperature": 0, "max_tokens": COUNT, "stream_options": {"include_usage": True}}
            *chunks, last = client.chat.completions.create(
                model="chat", messages=messages, stream=True, **settings
            )
            text = "".join(chunk.choices[0].delta.content for chunk in chunks)
            print(repr(text))
            usage = last.usage
            return (
                text,
                usage.completion_tokens,
                usage.prompt_tokens,
            ), usage.prompt_tokens_details.cached_tokens

        chats = [conversation(question) for question in QUESTIONS]
        with ThreadPoolExecutor(len(chats)) as pool:
            together = [answer for answer, _ in pool.map(ask, chats)]
        assert together == list(map(expected_answer, chats))

        text, _, prompt_count = together[0]
        next_turn = conversation(QUESTIONS[0], text, "And of Italy?")
        answer, cached_count = ask(next_turn)
        assert answer == expected_answer(next_turn)
        assert cached_count > prompt_count
        assert ask(chats[2]) == (together[2], 0)


@pytest.mark.parametrize(
    ("prompt", "count"),
    [
        ("Alan Turing theorized that computers would one day become", 10),
        (f"{LONG} {LONG}", 3),
        ("", 3),
        ("This material may not be published, broadcast, rewritten or", 20),
    ],
    ids=["short", "two chunks", "empty", "ends"],
)
def test_gpt2_gives_the_same_greedy_tokens(prompt, count):
    found = Xrt(timeout=PATIENCE).output("chat", MODELS / "gpt2", "--tokens", count, "--ids", "--", prompt)
    tokens = tokenizer("gpt2").encode(prompt)
    expected = greedy("gpt2", tokens or [tokenizer("gpt2").eos_token_id], count)
    assert list(map(int, found.split())) == expected[not tokens :]


@pytest.mark.parametrize("name", NAMES)
def test_tokenizes_alike(name, monkeypatch):
    monkeypatch.setenv("XRT_LIBRARY", str(BUILD / "lib" / "libxrt.so"))
    pieces = [
        *re.findall(r"\w+|\W", LONG),
        *" \t\n\x0b\x1c\x85\xa0\u180e\u2003\u2028\u3000\u200b",
        *["'s", "'LL", "'re", "1234567", "²", "٣", "é", "日本語", "Привет", "🙂", "...", "<|", "_"],
        tokenizer(name).eos_token,
    ]
    text = "".join(random.Random(0).choices(pieces, k=20_000))
    # AutoTokenizer builds a pipeline of its own, which for SmolLM2 lacks the file's splitting of digits.
    reference = Tokenizer.from_file(hf_hub_download(NAMES[name], "tokenizer.json"))
    reference.encode_special_tokens = True
    assert tokenize(MODELS / name, [text]) == [reference.encode(text).ids]
