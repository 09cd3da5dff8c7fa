"""xrt chat."""

import os
import pty
import re
import signal
import subprocess

from tests.language.reference import LLAMA, PARROT, chat_prompt, greedy, tokenizer
from tests.support.cases import FIXTURES
from tests.support.command import Xrt

XRT = Xrt()


def command(*words):
    return [str(each) for each in (XRT.program, "chat", "--device", "emulator", *words)]


def chat(*words, lines=""):
    return subprocess.run(command(*words), input=lines, capture_output=True, text=True, timeout=XRT.timeout)


def test_answers_a_prompt():
    assert (
        chat(LLAMA, "a fox", "--tokens", 9).stdout
        == tokenizer().decode(greedy(chat_prompt("a fox"), 9)) + "\n"
    )
    prompt = tokenizer().encode("a fox").ids
    found = chat(LLAMA, "a fox", "--tokens", 9, "--raw", "--ids").stdout
    assert list(map(int, found.split())) == prompt + greedy(prompt, 9)
    assert chat(PARROT, "a", "--system", "be brief").stdout == "system\nbe brief\n"


def test_a_seed_fixes_what_is_sampled():
    answers = [
        chat(LLAMA, "a", "--tokens", 8, "--temperature", 2, "--seed", seed).stdout for seed in (1, 1, 2)
    ]
    assert answers[0] == answers[1] != answers[2]


def test_lines_are_turns_of_one_conversation():
    result = chat(PARROT, "--statistics", lines="\ufeffthe fox\r\n\nthe dog")
    assert (result.returncode, result.stdout) == (0, "user\nthe fox\n" * 2)
    first, second = (
        tuple(map(int, each)) for each in re.findall(r"prompt: (\d+) tokens, (\d+)", result.stderr)
    )
    assert first == (len(chat_prompt("the fox")), 0)
    assert second[0] == len(chat_prompt("the fox", "user\nthe fox", "the dog"))
    assert second[1] >= first[0]


def test_at_a_terminal_an_interrupt_ends_only_the_answer():
    ours, theirs = pty.openpty()
    with subprocess.Popen(command(PARROT, "--raw"), stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)

        def read_until(wanted):
            seen = b""
            while wanted not in seen:
                seen += os.read(ours, 4096)

        try:
            read_until(b"> ")
            os.write(ours, b"1\x1b\n")
            # The escape does not reach the terminal.
            read_until(b"1?1?1?")
            process.send_signal(signal.SIGINT)
            read_until(b"> ")
            os.write(ours, b"\x04")
            assert process.wait(XRT.timeout) == 0
        finally:
            process.kill()
            os.close(ours)


def test_refusals():
    for words, status, message in [
        ([FIXTURES / "models" / "classifier", "a"], 1, "is not a language model"),
        ([LLAMA, "1" * 200, "--raw"], 1, "has 200 tokens"),
        ([LLAMA, "two", "words"], 2, "one prompt"),
        ([LLAMA, "--temperature", "nan"], 2, "from 0 to 2"),
    ]:
        result = chat(*words)
        assert (result.returncode, result.stdout) == (status, "")
        assert message in result.stderr
