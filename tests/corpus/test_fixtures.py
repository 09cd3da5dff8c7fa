"""Every stored case gives JAX's answer, in both modes."""

import pytest

from tests.support.cases import FIXTURES, find_cases


@pytest.mark.parametrize("case", find_cases(), ids=str)
def test_gives_the_expected_outputs(xrt, case, mode):
    assert xrt.fault(case, "--mode", mode) is None


def test_fixtures_stay_small():
    assert sum(path.lstat().st_size for path in FIXTURES.rglob("*") if not path.is_dir()) < 10_000_000
