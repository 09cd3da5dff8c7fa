"""Writes the benchmarks' tables into docs/performance.md."""

import re

from tests.support.command import PROJECT

PAGE = PROJECT / "docs" / "performance.md"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def outcome(met: bool) -> str:
    return "met" if met else "**missed**"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {outcome(met)}"


def publish(section: str, text: str) -> None:
    """Prints the text, and puts it between the page's two comments with that name."""
    print(text)
    before, begin, _, end, after = re.split(rf"(<!-- (?:end of )?{section} -->)", PAGE.read_text())
    PAGE.write_text(f"{before}{begin}\n{text}\n{end}{after}")
