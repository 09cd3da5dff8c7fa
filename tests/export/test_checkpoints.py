"""Weights that come from a checkpoint, or are only shapes."""

import json
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import xrt as package
from tests.export.support import assert_same, exported, normal, weights
from tests.support.tensors import write_tensors

PARAMS, X = {"dense": {"w": normal(4, 3), "b": normal(3)}}, normal(4)
SHAPES = jax.eval_shape(lambda: PARAMS)


def layer(params, x):
    return x @ params["dense"]["w"] + params["dense"]["b"]


def from_checkpoint(path, checkpoint, shapes=SHAPES):
    return exported(path, layer, shapes, X, weights="params", checkpoint=checkpoint)


def write_shards(folder, *shards):
    for index, shard in enumerate(shards):
        write_tensors(folder / f"part-{index}.safetensors", shard)
    places = {name: f"part-{index}.safetensors" for index, shard in enumerate(shards) for name in shard}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))


def test_a_sharded_checkpoint_and_then_the_models_own_file(tmp_path):
    write_shards(
        tmp_path,
        {"dense.w": PARAMS["dense"]["w"], "other": X},
        {"dense/b": PARAMS["dense"]["b"].astype(np.float64)},
    )
    path = tmp_path / "model"
    assert_same(from_checkpoint(path, tmp_path)(X), layer(PARAMS, X))
    assert sorted(weights(path)) == ["params.dense.b", "params.dense.w"]
    assert_same(from_checkpoint(path, path / "weights.safetensors")(X), layer(PARAMS, X))


def test_deferred_arrays_can_be_rearranged(tmp_path):
    layers = {f"layers.{index}": normal(2, 8) for index in range(3)}
    write_tensors(tmp_path / "file", layers)
    found = package.read_checkpoint(tmp_path / "file")
    stacked = package.Deferred.stack(found[name].T.reshape(4, -1).astype(jnp.bfloat16) for name in layers)
    exported(tmp_path / "model", lambda w, x: w @ x, stacked, X, weights="w")
    wanted = np.stack([each.T.reshape(4, 4) for each in layers.values()]).astype(jnp.bfloat16)
    np.testing.assert_array_equal(weights(tmp_path / "model")["w"], wanted)


def test_a_checkpoint_is_never_in_memory_whole(tmp_path):
    write_tensors(tmp_path / "file", {"w": np.ones((48, 1 << 20), np.float32)})
    shape = jax.ShapeDtypeStruct((48, 1 << 20), jnp.bfloat16)
    tracemalloc.start()
    try:
        settings = {"target": "h100", "weights": "w", "checkpoint": tmp_path / "file"}
        package.export(lambda w, i: w[i, i], shape, 0, path=tmp_path / "model", **settings)
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()
    assert package.load(tmp_path / "model", device="emulator")(47) == 1
    for file in (tmp_path / "file", tmp_path / "model" / "weights.safetensors"):
        file.unlink()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            {"dense.w": normal(4, 3), "dense.bias": normal(3)},
            "weight params.dense.b; the nearest .* dense.bias",
        ),
        (
            {"dense.w": normal(3, 4), "dense.b": normal(3)},
            r"is float32\[4, 3\], but dense.w .* float32\[3, 4\]",
        ),
        ({"dense.w": normal(4, 3), "dense.b": np.ones(3, np.int8)}, r"is int8\[3\]"),
    ],
)
def test_a_checkpoint_that_does_not_fit(tmp_path, arrays, message):
    write_tensors(tmp_path / "file", arrays)
    with pytest.raises(ValueError, match=message):
        from_checkpoint(tmp_path / "model", tmp_path / "file")
    assert not (tmp_path / "model").exists()


def test_a_checkpoint_that_is_damaged_or_changes(tmp_path):
    path = package.export(layer, PARAMS, X, weights=0, path=tmp_path / "model", target="h100", sample=None)
    content, file = (path / "weights.safetensors").read_bytes(), tmp_path / "file"
    for damaged, message in [
        (content[:-4], "not a whole safetensors file"),
        (content[:-4] + bytes(4), "checksum"),
    ]:
        file.write_bytes(damaged)
        with pytest.raises(ValueError, match=message):
            list(map(np.asarray, package.read_checkpoint(file).values()))
    found = package.read_checkpoint(file)
    file.write_bytes(content[:100])
    with pytest.raises(ValueError, match="has changed"):
        np.asarray(found["params.dense.b"])
    (tmp_path / "a.safetensors.index.json").write_text('{"weight_map": {"w": "../file"}}')
    with pytest.raises(ValueError, match="files in the same folder"):
        package.read_checkpoint(tmp_path)


def test_shapes_only_can_be_inspected_and_runs_once_it_has_weights(tmp_path, xrt):
    package.export(layer, SHAPES, X, weights="params", path=tmp_path, target="h100", shapes_only=True)
    assert "Weights" in xrt.output("inspect", tmp_path)
    with pytest.raises(package.Error, match="shapes"):
        package.load(tmp_path, device="emulator")(X)
    write_tensors(
        tmp_path / "weights.safetensors", {f"params.dense.{k}": v for k, v in PARAMS["dense"].items()}
    )
    assert_same(package.load(tmp_path, device="emulator")(X), layer(PARAMS, X))


def test_progress_counts_variants_and_bytes(tmp_path, monkeypatch):
    shown = []
    text = property(lambda _: shown[-1], lambda _, value: shown.append(value))
    monkeypatch.setattr("xrt._progress.Status.text", text, raising=False)
    arguments = {"weights": 0, "batch_sizes": [1, 2], "path": tmp_path, "target": "h100", "sample": None}
    package.export(lambda w, x: x * w[0], normal(1 << 19), normal(1), **arguments)
    assert "compiling main for batch=2, variant 2 of 2" in shown
    assert "writing weights.safetensors, 2 of 2 MiB" in shown
