"""xrt.language.export and the Llama example, from a checkpoint to `xrt chat`."""

import json
import runpy
import shutil
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import xrt.language
from tests.export.support import exported
from tests.language import reference
from tests.language.make_fixtures import export_llama, export_parrot
from tests.support.command import PROJECT, Xrt
from xrt._export.language.sampling import sample

EXAMPLE = PROJECT / "examples" / "llama"


def run_example(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["export.py", "--target", "h100", *map(str, words)])
    runpy.run_path(str(EXAMPLE / "export.py"), run_name="__main__")


def continuation(folder, text, count):
    found = Xrt().output("chat", folder, text, "--raw", "--ids", "--tokens", count, "--device", "emulator")
    return list(map(int, found.split()))[-count:]


def test_the_example_exports_a_checkpoint(tmp_path, monkeypatch):
    run_example(monkeypatch, tmp_path, "--model", reference.CHECKPOINT, "--context", 40, "--dtype", "float32")
    text = "the quick brown fox"
    assert continuation(tmp_path, text, 10) == reference.greedy(reference.tokenizer().encode(text).ids, 10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "type is bert"),
        ({"quantization_config": {}}, "quantized"),
        ({"num_hidden_layers": 3}, "has no 'model.layers.2"),
        ({"num_hidden_layers": 1}, "has model.layers.1.* would not use"),
        ({"sliding_window": 32}, "the model reaches 32"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "scaled by yarn"),
    ],
)
def test_the_example_refuses_what_it_would_get_wrong(tmp_path, monkeypatch, change, message):
    checkpoint = shutil.copytree(reference.CHECKPOINT, tmp_path / "checkpoint")
    (checkpoint / "config.json").write_text(json.dumps(reference.CONFIG | change))
    with pytest.raises(SystemExit, match=message):
        run_example(monkeypatch, tmp_path / "model", "--model", checkpoint, "--context", 40)
    assert not (tmp_path / "model").exists()


def test_float16_survives_large_activations():
    linear = runpy.run_path(str(EXAMPLE / "llama.py"))["linear"]
    x, weight = jnp.float32([[3e6, 500], [1, 2]]), jnp.float16([[0.5, 0], [0, 1]])
    np.testing.assert_allclose(linear(x, {"weight": weight}, is_bounded=False), x @ jnp.float32(weight), 1e-3)


def test_a_model_can_span_two_gpus(tmp_path):
    shardings = {
        "params.layers.gate_up.weight": jax.P(None, "model"),
        "params.layers.down.weight": jax.P(None, None, "model"),
        "state.cache": jax.P(None, None, None, "model"),
    }
    export_llama(tmp_path, context=32, mesh={"model": 2}, in_shardings=shardings)
    assert continuation(tmp_path, "a fox", 5) == reference.greedy(
        reference.tokenizer().encode("a fox").ids, 5
    )


def test_exporting_again_replaces_the_tokenizer_with_the_model(tmp_path):
    shutil.copytree(reference.PARROT, tmp_path, dirs_exist_ok=True)
    (tmp_path / "tokenizer.bin").write_bytes(b"old")
    export_parrot(tmp_path, context=16, slots=3, batch_sizes=[1], chat_template="")
    assert Xrt().output("chat", tmp_path, "123", "--tokens", 4, "--device", "emulator") == "1231231\n"


def test_refuses_logits_of_the_wrong_shape(tmp_path):
    def forward(params, cache, batch):
        return cache, jnp.zeros((*batch.tokens.shape, 600))

    with pytest.raises(ValueError, match=r"logits must be \[1, vocabulary\], but are \[1, 8, 600\]"):
        xrt.language.export(
            forward, {}, {}, path=tmp_path, tokenizer=reference.CHECKPOINT, slots=1, context=8, target="h100"
        )


def test_sampling_keeps_what_sorting_would():
    chance, rows = np.random.default_rng(0), 3000
    # Ties, zeros of both signs and tokens that cannot be chosen.
    logits = np.float32([0.0, -0.0, 1.5, 1.5, 2.0, -1.0, -np.inf, 0.7, 1.0, 1.9])
    draw = jax.jit(sample)
    for temperature, top_k, top_p in [
        (1, 0, 1),
        (2, 3, 1),
        (0.7, 0, 0.6),
        (1.5, 5, 0.7),
        (1, 99, 0.999),
        (0, 2, 1),
    ]:
        scaled = logits / (temperature or 1e-6)
        if top_k:
            scaled[scaled < np.sort(scaled)[::-1][:top_k][-1]] = -np.inf
        shares = np.exp(scaled - scaled.max()) / np.exp(scaled - scaled.max()).sum()
        shares[np.array([shares[shares > each].sum() for each in shares]) >= top_p] = 0
        settings = {
            "temperature": np.full(rows, temperature, np.float32),
            "top_k": np.full(rows, top_k, np.int32),
            "top_p": np.full(rows, top_p, np.float32),
            # Half of the rows differ only in their positions.
            "seed": chance.integers(2**32, size=(rows, 2), dtype=np.uint32)
            * (np.arange(rows) % 2 == 0)[:, None],
        }
        tokens = draw(np.tile(logits, (rows, 1)), settings, np.arange(rows), np.ones(rows, bool))
        counts, expected = np.bincount(tokens, minlength=len(logits)), rows * shares / shares.sum()
        assert np.array_equal(counts > 0, expected > 0)
        assert np.all(np.abs(counts - expected) <= 4 * np.sqrt(expected))


def test_an_overflow_does_not_reach_the_next_request():
    cache = jax.tree.map(jnp.zeros_like, xrt.language.attention_cache(1, 1, 8, 1, 4, jnp.float16))
    for count, value in [(4, 1e9), (1, 2.0)]:
        x = jnp.full((1, count, 1, 4), value)
        batch = xrt.language.Batch(x[..., 0, 0], jnp.arange(count)[None], jnp.array([count]), 0, 8)
        cache, mixed = xrt.language.attend(batch, cache, 0, x, x, x, implementation="xla")
    assert np.array_equal(mixed, x)


def test_a_row_rounds_alike_at_every_length(tmp_path):
    """Other requests decide which length runs, so this is what keeps them from changing an answer."""

    def attention(queries, stored, positions, window):
        batch = xrt.language.Batch(positions, positions, jnp.ones(2, jnp.int32), 0, len(window))
        cache, new = {"keys": stored, "values": stored[::-1]}, queries[:, :, :2]
        return xrt.language.attend(batch, cache, 1, queries, new, new, implementation="xla")[1]

    chance = np.random.default_rng(0)
    arguments = [np.float32(chance.normal(size=shape)) for shape in ([2, 1, 6, 16], [2, 2, 1024, 32])]
    arguments += [np.int32([[100], [255]])]
    sizes = {"sizes": {"length": [256, 512, 1024]}, "axes": {"window": "length"}, "independent": False}
    model = exported(tmp_path, attention, *arguments, np.zeros(1, np.uint8), sample=None, **sizes)
    first, *others = (model(*arguments, np.zeros(length, np.uint8)) for length in (256, 512, 1024))
    assert np.isfinite(first).all()
    assert all(np.array_equal(first, each) for each in others)


@pytest.mark.parametrize("attention", ["xla", "auto"])
def test_runs_in_bfloat16_without_copying_the_cache(tmp_path, attention):
    """With "auto" it is cuDNN's where that can be compiled."""
    layers, slots, context, width = 3, 2, 256, 64

    def forward(params, cache, batch):
        def layer(index, carry):
            x, cache = carry
            cache, mixed = xrt.language.attend(
                batch, cache, index, x, x[:, :, :2], x[:, :, 2:], implementation=attention
            )
            return x + mixed / layers, cache

        x, cache = jax.lax.fori_loop(0, layers, layer, (params[batch.tokens], cache))
        return cache, jnp.einsum("rhw,vhw->rv", batch.last(x), jnp.roll(params, 1, axis=1)[::-1])

    params = np.float32(
        np.random.default_rng(0).normal(0, 0.5, (reference.tokenizer().get_vocab_size(), 4, width))
    )
    # The spare layers make it larger than cuBLASLt's workspace.
    cache = xrt.language.attention_cache(512, slots, context, 2, width, jnp.bfloat16)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        settings = {"slots": slots, "context": context, "chunks": [4], "target": "h100", "stop_tokens": []}
        xrt.language.export(
            forward,
            params,
            cache,
            path=tmp_path,
            tokenizer=reference.CHECKPOINT,
            chat_template="",
            **settings,
        )
    report = json.loads(Xrt().output("inspect", tmp_path, "--function", "decode", "--json"))
    has_cudnn = attention == "auto" and not any("cuDNN" in str(each.message) for each in warned)
    assert ('"cudnn"' in json.dumps(report)) == has_cudnn
    assert report["memory"]["temporary_bytes"] < cache["keys"].size * 2

    text = "the quick brown fox jumps over"
    tokens = reference.tokenizer().encode(text).ids
    for token in continuation(tmp_path, text, 3):
        batch = xrt.language.Batch(
            np.int32([tokens]), np.arange(len(tokens))[None], np.int32([len(tokens)]), 0, 256
        )
        exact = jax.tree.map(lambda each: jnp.zeros((layers, *each.shape[1:])), cache)
        logits = forward(jnp.asarray(params), exact, batch)[1][0]
        assert logits[token] > logits.max() - 0.1
        tokens.append(token)
