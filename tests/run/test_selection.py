"""Patterns and shards."""

import itertools

import pytest

from conformance.run.catalogue import op_of, select
from conformance.support import globs
from conformance.support.errors import UsageError


def ids(selection):
    return [case.id for case in selection.cases]


def test_a_prefix_ends_at_a_slash_and_a_glob_does_not():
    assert {case.split("/")[1] for case in ids(select(["unary/exp"]))} == {"exp"}
    assert {case.split("/")[1] for case in ids(select(["unary/exp*"]))} == {"exp", "exp2", "expm1"}


def test_small_keeps_every_op_and_dtype_on_far_fewer_values():
    usual, small = (
        select(["unary/exp", "reduce/sum"], "smoke", small=each) for each in (False, True)
    )
    assert [each.rpartition("/")[0] for each in sorted(ids(small))] == [
        each.rpartition("/")[0] for each in sorted(ids(usual))
    ]
    sizes = [case.graph.inputs[0].size for case in small.cases]
    assert min(sizes) >= 100
    assert max(sizes) < 5_000 < max(case.graph.inputs[0].size for case in usual.cases)


def test_braces_work_as_in_deviations_files():
    assert ids(select(["unary/{exp, log}"])) == ids(select(["unary/exp", "unary/log"]))
    assert ids(select(["{unary,cast}/exp"])) == ids(select(["unary/exp"]))
    with pytest.raises(UsageError, match="do not pair up"):
        select(["unary/{exp,log"])


@pytest.mark.parametrize(
    ("glob", "text", "other"),
    [
        ("llvmpipe (LLVM 15*)", "llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe LLVM 15"),
        ("{a}b", "ab", "{a}b"),
        ("x{1..3}", "x1..3", "x2"),
        ("*(a|b)", "c(a|b)", "ab"),
        ("[^a]", "^", "b"),
        ("C:\\*", "c:\\npu", "C:*"),
        ("{a,{b,c}d,}e", "e", "be"),
    ],
)
def test_globs_keep_the_meaning_that_stored_files_rely_on(glob, text, other):
    assert globs.matches(text, [glob])
    assert not globs.matches(other, [glob])


def test_a_run_meets_every_op_early_and_keeps_a_graphs_cases_together():
    selection = select(["unary/{exp,log,abs}", "reduce/{sum,max}"])
    order = selection.breadth_first()
    assert sorted(case.id for case in order) == sorted(ids(selection))
    assert set(map(op_of, order[: len(order) // 4])) == set(map(op_of, order))
    assert len(list(itertools.groupby(case.graph for case in order))) == len(selection.by_graph())


def test_a_whole_id_selects_its_case_at_any_level():
    rare = next(case.id for case in select(["unary/exp"], "full").cases if case.level == "full")
    assert ids(select([rare], "smoke")) == [rare]


def test_which_cases_run_twice_does_not_depend_on_the_selection():
    whole, part = select(["unary/exp"]), select(["unary/exp/float32/[ot]*"])
    assert part.redrawn == whole.redrawn & set(ids(part))
    assert len(whole.redrawn) == len(whole.by_graph())


def test_shards_are_balanced_and_split_no_graph():
    whole = select(["unary"])
    shards = [whole.shard(index, 4) for index in (1, 2, 3, 4)]
    assert sorted(case for shard in shards for case in ids(shard)) == sorted(ids(whole))
    graphs = [len(shard.by_graph()) for shard in shards]
    assert sum(graphs) == len(whole.by_graph())
    assert max(graphs) < 1.1 * min(graphs)


GROUPS = """
from conformance import *
graph = Graph(op("abs", tensor(0, (1,), "int8")))

def group(prefix, level):
    def build():
        print(prefix, level)
        yield Case(f"{prefix}/int8/{level}", graph, lambda random: [], level)
    return CaseGroup(prefix, level, build)

cases = lambda: [group(f"mine/{name}", x) for name in ("a", "ab", "b") for x in ("full", "quick")]
"""


@pytest.mark.parametrize(
    ("pattern", "level", "built"),
    [
        ("mine/a", "standard", ["mine/a quick"]),
        ("mine/{a, b}/int*", "quick", ["mine/a quick", "mine/b quick"]),
        ("mine/a*", "quick", ["mine/a quick", "mine/ab quick"]),
        ("mine/b/int8/quick", "full", ["mine/b quick"]),
    ],
)
def test_only_what_is_selected_is_built(tmp_path, capsys, pattern, level, built):
    (tmp_path / "groups.py").write_text(GROUPS)
    selected = ids(select([pattern], level, [tmp_path / "groups.py"]))
    assert selected == [each.replace(" ", "/int8/") for each in built]
    assert capsys.readouterr().out.splitlines() == built
