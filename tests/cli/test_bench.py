"""xrt bench: what it counts and reports. No test here judges a time."""

import dataclasses
import json

from tests.support.cases import fixture
from tests.support.command import BUILD

MLP = fixture("0.10.2/mlp")


def bench(xrt, *options):
    return json.loads(xrt.output("bench", MLP.model, "--json", "--calls", 6, *options))


def test_figures(xrt, mode):
    figures = bench(xrt, "--device", "emulator", "--inputs", MLP.inputs_file, "--mode", mode)
    assert (figures["backend"], figures["mode"], figures["calls"]) == ("emulator", mode, 6)
    assert 0 < figures["enqueue_us"] <= figures["median_us"] <= figures["p99_us"]
    assert figures["min_us"] <= figures["mean_us"] <= figures["p99_us"]
    assert figures["first_result_ms"] > 0
    assert figures["peak_rss_kb"] > 0
    assert figures["device_us"] is None
    assert figures["graph_launches"] == (6 if mode == "graph" else 0)


def test_rotation_within_and_past_the_graph_cache(xrt):
    options = ("--device", "emulator", "--mode", "graph", "--rotate", 3)
    within, past = bench(xrt, *options), bench(xrt, *options, "--max-buffer-sets", 2)
    assert within["graph_builds"] + within["node_updates"] == 0
    assert past["graph_builds"] + past["node_updates"] > 0


def test_device_time_comes_from_the_drivers_events(xrt):
    as_driver = dataclasses.replace(xrt, environment={"LD_LIBRARY_PATH": str(BUILD / "lib" / "xrt-emulator")})
    figures = bench(as_driver, "--device", "gpu")
    assert figures["backend"] == "gpu"
    assert figures["device_us"] >= 0


def test_text(xrt):
    text = xrt.output("bench", MLP.model, "--device", "emulator", "--calls", 1)
    assert all(words in text for words in ("(emulator)", "median", "p99", "First result", "Peak memory"))
