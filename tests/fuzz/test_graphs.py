"""The graphs are valid, use only what is claimed, and depend on nothing but a seed and an index."""

from functools import cache

import numpy as np

from conformance import Capabilities
from conformance.backends.numpy import NumpyBackend
from conformance.fuzz.graphs import Generator
from conformance.run.reference import Reference
from conformance.worker.claims import unclaimed

CLAIMS = NumpyBackend().probe()


@cache
def cases():
    generator = Generator(CLAIMS, 5)
    return [generator.case(index) for index in range(150)]


def test_graphs_have_few_or_many_ops_and_every_feature():
    lengths = [sum(not node.is_leaf for node in case.graph.nodes) for case in cases()]
    assert 2 <= min(lengths) < 4
    assert 20 < max(lengths) <= 45  # with those that place its inputs
    features = set().union(*(case.graph.features for case in cases()))
    assert features >= {"outputs", "updates", "replay", "schedules", "devices", "dynamic"}
    assert {"shard", "transfer"} <= set().union(*(case.graph.ops for case in cases()))


def test_no_result_is_undefined_on_any_call():
    for case in cases():
        reference = Reference(case)
        for call in range(len(case.calls) or 1):
            free = reference.oracle(call).expected("strict").unchecked
            assert free is None or not free.any(), case.id


def test_a_seed_and_an_index_give_one_graph_whatever_came_before():
    earlier, again = cases()[41], Generator(CLAIMS, 5).case(41)
    assert again.graph == earlier.graph
    assert all(map(np.array_equal, again.arrays(), earlier.arrays()))
    assert Generator(CLAIMS, 6).case(41).graph != earlier.graph


def test_a_backend_is_given_only_what_it_claims():
    claims = Capabilities("small", ops=["add", "sum", "where"], dtypes=["int16", "bool"])
    graphs = [Generator(claims, 1).case(index).graph for index in range(20)]
    assert [unclaimed(claims, graph) for graph in graphs] == [None] * 20
    assert set().union(*(graph.ops for graph in graphs)) == {"add", "sum", "where"}


def test_claims_that_make_no_graph_give_none():
    assert Generator(Capabilities("idle", ops=[]), 1).case(0) is None
