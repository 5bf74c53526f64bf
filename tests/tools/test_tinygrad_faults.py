"""One of the faults planted in tinygrad. hunt_tinygrad.py runs them all."""

import runpy
from pathlib import Path

HUNT = runpy.run_path(str(Path(__file__).parents[2] / "tools/faults/hunt_tinygrad.py"))


def test_each_fault_is_an_edit_to_one_place():
    assert len(HUNT["FAULTS"]) >= 25
    for name, fault in HUNT["FAULTS"].items():
        assert (HUNT["TINYGRAD"] / fault.file).read_text("utf-8").count(fault.old) == 1, name


def test_a_dropped_write_after_read_edge_is_caught():
    fault = HUNT["FAULTS"]["write_after_read_edge_dropped"]
    row = HUNT["first_failure"](fault._replace(cases="state/update/int32/read-late"))
    assert "values are wrong" in row["findings"][0]["message"]


def test_a_fault_of_capturing_is_caught_after_another_case_of_the_same_graph():
    fault = HUNT["FAULTS"]["jit_merges_arguments_that_it_saw_alike"]
    cases = "replay/flip/int32/{new-data,one-buffer-twice-early}"
    row = HUNT["first_failure"](fault._replace(cases=cases))
    assert row["case"] == "replay/flip/int32/one-buffer-twice-early"
