"""The passes on what JAX really compiles."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

import xrt as package
from tests.bench.decoder import FORMS, SMALL, Decoder
from tests.bench.models import export_form, first_and_last_pass, launches_and_waits
from tests.passes.programs import assert_same_bits, calls_of_loading, described

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_the_decoder_is_one_launch_with_the_bits_of_stream_mode(tmp_path, form):
    path = export_form(SMALL, form, "float32", tmp_path, SMALL.random_params(form, "float32"))
    assert launches_and_waits(path) == (1, 0)

    def outcome(mode):
        session = package.load(path, device="emulator", mode=mode).new_state()
        tokens = np.arange(3, 3 + SMALL.batch, dtype=np.int32)
        for position in range(2):
            tokens = session(tokens, np.int32(position))
        return [np.asarray(each).tobytes() for each in jax.tree.leaves([tokens, session.read()])]

    assert outcome("graph") == outcome("stream")


def test_a_step_at_full_size_moves_little_more_than_it_must(xrt, tmp_path):
    decoder = Decoder()
    model = export_form(decoder, "generate", "float32", tmp_path)
    assert first_and_last_pass(model)[1]["bytes"] <= 1.1 * decoder.least_bytes
    report = described(xrt, model)
    assert not any(each["graph_reason"] for each in report["thunks"])
    assert report["memory"]["rewritten_weight_bytes"] < 0.55 * report["memory"]["weight_bytes"]


def test_a_low_rank_update_is_merged_once_for_all_variants(xrt, tmp_path):
    def layer(params, x):
        return x @ (params["w"] + params["a"] @ params["b"])

    shapes = {"w": (128, 128), "a": (128, 8), "b": (8, 128)}
    params = {name: RANDOM.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    x = RANDOM.standard_normal((8, 128), np.float32)
    model = package.export(
        layer, params, x, path=tmp_path / "model", target="h100", weights="params", batch_sizes=[8, 16]
    )
    assert_same_bits(xrt, model, {"x": x})
    report = described(xrt, model)
    assert report["passes"]["compact"]["operations"] == 1
    assert report["memory"]["rewritten_weight_bytes"] == params["w"].nbytes
    one = package.export(layer, params, x, path=tmp_path / "one", target="h100", weights="params")
    work = "cuLaunchKernel", "cuMemcpyHtoD", "cuMemcpy2D", "cuMemcpyDtoD"
    assert (
        calls_of_loading(xrt, tmp_path, model, *work)
        == calls_of_loading(xrt, tmp_path, one, *work)
        != [0] * 4
    )


def test_int4_weights_stay_packed(xrt, tmp_path):
    def layer(codes, x):
        return x @ codes.astype(jnp.bfloat16)

    codes = RANDOM.integers(-8, 8, (128, 128)).astype(ml_dtypes.int4)
    model = package.export(
        layer, codes, np.ones((8, 128), ml_dtypes.bfloat16), path=tmp_path, target="h100", weights="codes"
    )
    assert described(xrt, model)["memory"]["rewritten_weight_bytes"] == codes.size // 2
    assert (
        described(xrt, model, "--rewrite", "hoist-all")["memory"]["rewritten_weight_bytes"] == codes.size * 2
    )
