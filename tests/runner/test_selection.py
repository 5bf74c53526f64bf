"""Patterns and shards."""

from conformance.session.catalogue import select


def ids(selection):
    return [case.id for case in selection.cases]


def test_a_prefix_ends_at_a_slash_and_a_glob_does_not():
    assert {case.split("/")[1] for case in ids(select(["unary/exp"]))} == {"exp"}
    assert {case.split("/")[1] for case in ids(select(["unary/exp*"]))} == {"exp", "exp2", "expm1"}


def test_a_whole_id_selects_its_case_at_any_level():
    rare = next(case.id for case in select(["unary"], "full").cases if case.level == "full")
    assert ids(select([rare], "smoke")) == [rare]


def test_which_cases_run_twice_does_not_depend_on_the_selection():
    whole, part = select(["unary"]), select(["unary/*/float32/[ot]*"])
    assert part.redrawn == whole.redrawn & set(ids(part))
    assert len(whole.redrawn) == len(whole.by_graph())


def test_shards_are_balanced_and_split_no_graph():
    whole = select()
    shards = [whole.shard(index, 4) for index in (1, 2, 3, 4)]
    assert sorted(case for shard in shards for case in ids(shard)) == sorted(ids(whole))
    graphs = [len(shard.by_graph()) for shard in shards]
    assert sum(graphs) == len(whole.by_graph())
    assert max(graphs) < 1.1 * min(graphs)
