"""ResNet-18 and MiniLM through xrt-serve, against timm and transformers."""

import os
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import timm
import torch
from PIL import Image
from transformers import AutoModel, AutoTokenizer

from examples.minilm import search
from examples.resnet import classify
from tests.server.harness import Server
from tests.support.command import BUILD

COUNTS = [1, 3, 8]
"""One for each exported batch size. The server pads 3 to 4."""
SENTENCES = [
    "A cat sleeps on the warm windowsill.",
    "",
    "Der Zug nach Zürich fährt um 9:41 ab.",
    "The kitten is napping in the sun.",
    "Interest rates rose for the third month in a row.",
    "GPU",
    "This one is cut off at the exported length. " * 30,
    "How do I keep a key-value cache on the device?",
]


@pytest.fixture(scope="module")
def server():
    with Server(BUILD / "models" / "resnet", BUILD / "models" / "minilm", device="auto") as running:
        yield running


@pytest.fixture(scope="module")
def pictures():
    """docs/examples.md credits the photographs."""
    photographs = [
        skimage.data.chelsea(),
        skimage.data.coffee(),
        skimage.data.rocket(),
        skimage.data.astronaut(),
    ]
    return [Image.fromarray(each) for each in (*photographs, *map(np.rot90, photographs))]


@pytest.fixture(scope="module")
def expected_logits(pictures):
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.no_grad():
        return model(torch.stack([transform(each) for each in pictures])).numpy()


@pytest.fixture(scope="module")
def expected_embeddings():
    """Pooled as the model's card says."""
    tokenizer = AutoTokenizer.from_pretrained(search.NAME)
    batch = tokenizer(SENTENCES, padding=True, truncation=True, max_length=128, return_tensors="pt")
    with torch.no_grad():
        states = AutoModel.from_pretrained(search.NAME)(**batch).last_hidden_state
    mask = batch["attention_mask"][..., None]
    return torch.nn.functional.normalize((states * mask).sum(1) / mask.sum(1)).numpy()


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def compare(server, client, inputs, expected, tolerance):
    before = cpu_seconds(server)
    actual = client(server.address, inputs)
    print(f"largest difference {abs(actual - expected).max():.1e}, {cpu_seconds(server) - before:.1f} CPU s")
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("count", COUNTS)
def test_resnet(server, pictures, expected_logits, count):
    compare(server, classify.logits_of, pictures[:count], expected_logits[:count], 1e-4)


@pytest.mark.parametrize("count", COUNTS)
def test_minilm(server, expected_embeddings, count):
    compare(server, search.embeddings_of, SENTENCES[:count], expected_embeddings[:count], 1e-5)
