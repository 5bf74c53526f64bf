"""The bundled deviations serve every machine, so a partial run cannot call them stale."""

from pathlib import Path

from conformance.deviations import load

BACKENDS = Path(__file__).parents[2] / "backends"


def test_every_bundled_file_is_shared():
    entries = [entry for path in BACKENDS.rglob("*.toml") for entry in load(path)]
    assert entries
    assert {entry.file for entry in entries if not entry.shared} == set()


def test_a_run_that_misses_a_rare_fault_does_not_call_its_entry_stale(project):
    case = "unary/exp/float32/ordinary"
    done = project.conformance("run", case, "-b", "gl", "-j", 1)
    assert project.rows("gl")[case]["status"] == "pass"
    assert "Stale" not in done.out
