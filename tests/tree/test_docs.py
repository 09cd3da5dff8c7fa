"""What the manual points to exists."""

import re

import pytest

from tests.support.command import PROJECT

PAGES = [*sorted(PROJECT.glob("*.md")), *sorted((PROJECT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_paths_exist(page):
    folders = "cmake|emulator|examples|frontends|kernels|packaging|python|runtime|scripts"
    folders += "|serving|tests|text|third_party|thunks"
    paths = re.findall(rf"`((?:{folders})/[a-z0-9_./]*)`", page.read_text())
    assert [path for path in paths if not (PROJECT / path).exists()] == []


@each_page
def test_make_has_the_targets(page):
    named = set(re.findall(r"(?:`|^    )make ([a-z-]+)", page.read_text(), re.MULTILINE))
    rules = re.findall(r"^([a-z -]+):", (PROJECT / "Makefile").read_text(), re.MULTILINE)
    assert named <= set(" ".join(rules).split())


@each_page
def test_the_header_has_the_functions(page):
    public = "".join(header.read_text() for header in (PROJECT / "runtime/include").rglob("*.h"))
    objects = "buffer|context|describe|device|executable|model|program|registry|request|runner"
    objects += "|sharding|state|stream|team|tensor"
    named = set(re.findall(rf"\bxrt_(?:{objects})_\w+", page.read_text()))
    named = {name for name in named if not name.endswith(("_seconds", "_total"))}  # The server's metrics.
    assert named <= set(re.findall(r"\w+", public))
