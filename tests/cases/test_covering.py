"""A covering array holds every pair of values that is allowed, in few rows."""

import itertools

from conformance.cases.covering import pairwise

FACTORS = {
    "op": ["sum", "max", "prod", "mean"],
    "dtype": ["int8", "int64", "float16", "float32"],
    "shape": [[3], [3, 4], [2, 3, 4]],
    "view": [None, "flipped", "permuted"],
    "keepdims": [False, True],
}


def is_allowed(row):
    if row["op"] == "mean" and row["dtype"].startswith("int"):
        return False
    return row["view"] != "permuted" or (len(row["shape"]) > 1 and row["op"] != "prod")


def every_row(factors):
    return [dict(zip(factors, row, strict=True)) for row in itertools.product(*factors.values())]


def pairs_in(rows):
    return {repr(pair) for row in rows for pair in itertools.combinations(row.items(), 2)}


def test_every_pair_is_covered_in_nearly_the_fewest_rows():
    rows = pairwise(FACTORS)
    assert pairs_in(rows) == pairs_in(every_row(FACTORS))
    assert 4 * 4 <= len(rows) <= 20


def test_every_allowed_pair_is_covered_by_allowed_rows():
    rows = pairwise(FACTORS, is_allowed)
    assert all(map(is_allowed, rows))
    assert pairs_in(rows) == pairs_in(filter(is_allowed, every_row(FACTORS)))


def test_one_factor_gives_each_value_and_nothing_allowed_gives_no_rows():
    assert pairwise({"op": ["sum", "max"]}) == [{"op": "sum"}, {"op": "max"}]
    assert pairwise(FACTORS, lambda row: False) == []
