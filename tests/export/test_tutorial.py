"""The manual's tutorial works as it is written."""

import json
import re

import numpy as np
import pytest

from tests.server.harness import Server
from tests.support.command import PROJECT, Xrt

pytest.importorskip("flax")


def test_the_tutorial(tmp_path, monkeypatch):
    page = (PROJECT / "docs/tutorial.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    for command in ("inspect", "check"):
        assert f"xrt {command} classifier" in page
        Xrt().output(command, tmp_path / "classifier")
    body = json.loads(re.search(r"-d '(.*)'", page)[1])
    with Server(tmp_path / "classifier") as server:
        (answer,) = json.loads(server.infer("classifier", body).body)["outputs"]
    np.testing.assert_allclose(answer["data"], names["model"](names["x"])["logits"][0], atol=1e-2)
