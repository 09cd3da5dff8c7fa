"""Draws the instruction counts of docs/performance.md."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

_XLA_COLOUR = "#8a8f98"
_XRT_COLOUR = "#1f6fd0"


def draw(rows: Sequence[tuple[str, float, float]], path: Path) -> None:
    """Each row is a title, XLA's count and xrt's. Dots, because bars have no true length on a log scale."""
    titles, theirs, ours = zip(*rows, strict=True)
    places = range(len(rows))
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.hlines(places, ours, theirs, color="#d0d3d8", linewidth=2, zorder=1)
    for name, counts, colour, side in (("xrt", ours, _XRT_COLOUR, -1), ("XLA", theirs, _XLA_COLOUR, 1)):
        axes.scatter(counts, places, color=colour, s=60, label=name, zorder=2)
        for place, count in enumerate(counts):
            anchor = "left" if side > 0 else "right"
            axes.annotate(
                f"{count:,.0f}",
                (count, place),
                (8 * side, 0),
                textcoords="offset points",
                ha=anchor,
                va="center",
            )
    for place, (_, their_count, our_count) in enumerate(rows):
        middle = (their_count * our_count) ** 0.5
        axes.text(
            middle, place - 0.1, f"{their_count / our_count:,.0f}x", ha="center", va="bottom", color="#444444"
        )
    axes.set(xscale="log", xlim=(min(ours) / 3, max(theirs) * 4), ylim=(len(rows) - 0.5, -0.8))
    axes.set_yticks(places, titles)
    axes.set_xlabel("Host instructions for one call (emulated CUDA, no GPU)")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
