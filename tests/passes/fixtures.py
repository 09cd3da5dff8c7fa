"""The executables that `python -m tests.passes.make_fixtures` compiles."""

from tests.support.cases import FIXTURES

COMPILED = FIXTURES / "passes"
