"""A covering array holds every combination that is possible, in few rows."""

import itertools

import pytest

from conformance.generator.covering import covering, in_groups_of

FACTORS = {
    name: [f"{name}{n}" for n in range(count)]
    for name, count in zip("abcde", (4, 3, 4, 2, 3), strict=True)
}


def possible(row):
    if (row["a"], row["b"]) == ("a1", "b2") or row["c"] == "c3":
        raise ValueError("impossible")
    return row


def combinations(rows, strength):
    return {each for row in rows for each in itertools.combinations(row, strength)}


@pytest.mark.parametrize(("strength", "most"), [(2, 20), (3, 64)])
def test_every_possible_combination_is_in_some_row(strength, most):
    rows = [row for row, _ in covering(FACTORS, in_groups_of(strength, FACTORS), possible, "seed")]
    every = itertools.product(*FACTORS.values())
    allowed = [row for row in every if row[:2] != ("a1", "b2") and "c3" not in row]
    assert combinations([row.values() for row in rows], strength) == combinations(allowed, strength)
    assert len(rows) <= most
