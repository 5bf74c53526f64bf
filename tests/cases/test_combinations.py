"""Every pair of factors is covered, and the graphs have the properties that their rows name."""

import itertools
from functools import cache

import numpy as np
import pytest

from conformance.backends.numpy import NumpyBackend
from conformance.cases import around_reductions, integer_chains, middle_sizes, of_views, op_pairs
from conformance.cases.covering import Grid
from conformance.cases.views import VIEWS, places, two_of_one
from conformance.ops import FIRST_OPS, OPS
from conformance.run.catalogue import find_case, select

GRIDS = {
    f"{module.__name__.rpartition('.')[2]}.{name}": value
    for module in (of_views, middle_sizes, around_reductions, integer_chains)
    for name, value in vars(module).items()
    if isinstance(value, Grid)
}


@cache
def standard():
    return select(["unary", "binary", "reduce", "matmul", "softmax", "cast", "fused"]).cases


def pairs_in(rows):
    return {pair for row in rows for pair in itertools.combinations(row.items(), 2)}


def allowed_rows(grid, narrowed):
    factors = {**grid.factors, **narrowed}
    rows = (dict(zip(factors, row, strict=True)) for row in itertools.product(*factors.values()))
    return filter(grid.allowed, rows)


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_full_has_every_pair_and_standard_the_usual_ones_and_every_value(grid):
    rows = list(grid.rows())
    assert pairs_in(row for row, _ in rows) == pairs_in(allowed_rows(grid, {}))
    usual = [row for row, level in rows if level == "standard"]
    for narrowed in grid.usual:
        assert pairs_in(usual) >= pairs_in(allowed_rows(grid, narrowed))
    for name, values in grid.factors.items():
        assert {row[name] for row in usual} == set(values)


def test_every_view_has_the_shape_asked_for_and_a_layout_of_its_own():
    layouts = [places(view(0, (3, 4, 5), "int8")) for view in VIEWS.values()]
    assert {layout.shape for layout in layouts} == {(3, 4, 5)}
    assert len({layout.tobytes() for layout in layouts}) == len(VIEWS)


def test_two_views_of_one_matrix_are_a_block_and_the_last_column():
    block, column = two_of_one((3, 3), (3,), "float32")
    assert places(block).tolist() == [[0, 1, 2], [4, 5, 6], [8, 9, 10]]
    assert places(column).tolist() == [7, 11, 15]


def test_every_computing_op_reads_a_view_of_rank_three_or_more():
    viewed = {
        node.op
        for case in standard()
        for node in case.graph.nodes
        if any(arg.op in ("slice", "transpose") and len(arg.shape) > 2 for arg in node.args)
    }
    assert {name for name in FIRST_OPS if OPS[name].family != "layout"} <= viewed


def test_every_class_of_op_feeds_every_other_and_every_op_is_in_a_pair():
    cases = [case for case in standard() if "-then-" in case.id]
    met = {tuple(case.id.split("/")[3].split("-")[:3:2]) for case in cases}
    take_no_bool = ("function", "sum", "row", "matmul", "piecewise", "constant")
    missing = set(itertools.product(op_pairs.CLASSES, repeat=2)) - met
    assert missing <= {("comparison", second) for second in take_no_bool}
    assert set().union(*(case.graph.ops for case in cases)) == set(FIRST_OPS)


def answer(case_id):
    case = find_case(case_id)
    return case.arrays(), NumpyBackend().compile(case.graph)(*case.arrays())


def test_the_inputs_that_decide_are_what_their_names_say():
    _, greatest = answer("reduce/max/float32/rows-minus-zero")
    assert (greatest == 0).all()
    assert np.signbit(greatest).all()
    (x,), sums = answer("reduce/sum/int64/rows-past-float64")
    assert sums.tolist() == [sum(row) for row in x.tolist()]
    assert any(int(float(total)) != total for total in sums.tolist())
    _, products = answer("matmul/matmul/float32/512x512x32-full-width-a")
    assert (products >= 2**23).all()
    assert (products % 2 == 1).all()
