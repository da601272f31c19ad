"""The engine judges the rows that `explain` lists for generated pipelines."""

import pytest

from benchmarks import explain


@pytest.mark.parametrize("seed", range(4))
def test_the_listed_rows_give_the_same_number_and_a_change_by_hand_is_found(seed, dialect, target, tmp_path):
    counts = explain.trial(seed + ord(dialect[0]), tmp_path, target, dialect)
    assert counts["pipelines"] == 1
    assert [name for name, count in counts.items() if count and name.startswith("wrong")] == []
