"""The tables of ops and of bounds in the docs are those of the records."""

import runpy
from pathlib import Path

TOOL = Path(__file__).parents[2] / "tools" / "op_reference.py"


def test_the_generated_tables_are_current():
    for page, text in runpy.run_path(str(TOOL))["pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "run `python tools/op_reference.py`"
