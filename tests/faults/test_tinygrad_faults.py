"""One of the faults planted in tinygrad. hunt_tinygrad.py runs them all."""

import runpy
from pathlib import Path

HUNT = runpy.run_path(str(Path(__file__).with_name("hunt_tinygrad.py")))


def test_each_fault_is_an_edit_to_one_place():
    assert len(HUNT["FAULTS"]) >= 25
    for name, fault in HUNT["FAULTS"].items():
        assert (HUNT["TINYGRAD"] / fault.file).read_text("utf-8").count(fault.old) == 1, name


def test_a_dropped_write_after_read_edge_is_caught():
    fault = HUNT["FAULTS"]["write_after_read_edge_dropped"]
    row = HUNT["first_failure"](fault._replace(cases="state/update/int32/read-late"))
    assert "values are wrong" in row["findings"][0]["message"]
