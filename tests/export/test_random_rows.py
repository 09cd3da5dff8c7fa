"""The proof of independence on a seeded sample of random programs. `make differential` runs more."""

import jax

from tests.differential.rows import BATCH_SIZES, changed_row, check, random_rows
from tests.export.support import why_rows_mix


def test_no_proved_row_changes_with_its_neighbours_in_jax():
    verdicts = []
    for seed in range(10, 40):
        function, draw = random_rows(seed)
        verdicts.append(why_rows_mix(function, draw(1), batch_sizes=BATCH_SIZES) is None)
        assert not verdicts[-1] or changed_row(function, jax.jit(function), draw) is None, seed
    assert 8 <= sum(verdicts) <= 22


def test_no_proved_row_changes_with_its_neighbours_or_padding_in_xrt(tmp_path):
    results = [check(tmp_path, seed, "emulator") for seed in range(6)]
    assert any(is_proved for is_proved, _ in results)
    assert [fault for _, fault in results if fault] == []
