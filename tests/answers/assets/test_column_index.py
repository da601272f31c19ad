from itertools import product

import pytest

from headwater.answers.assets.column_index import column_names
from headwater.model.events.contents import overlap

NAMES = ["a", "A", "ab", "a.b", "A.b.c", "a.c", "b.a", "a.", ".a", "", "*"]


@pytest.mark.parametrize(
    ("asset", "fold", "nests"),
    [(None, str.lower, True), ("bigquery:p.d.t", str.lower, True), ("kafka:b.t", str, True), ("s3:b.f", str, False)],
)
def test_it_finds_what_comparing_every_pair_does(asset, fold, nests):
    index = column_names(NAMES, asset)
    pairs = [
        (asked, name)
        for asked, name in product(NAMES, NAMES)
        if fold(asked) == fold(name) or (asset and name == "*") or (nests and overlap(fold(asked), fold(name)))
    ]
    assert [(asked, name) for asked in NAMES for name in index.of(asked)] == pairs
    assert index.touching("*") == NAMES
