"""results.schema.json, for other people's tools. Run this module to write it from the records."""

import json
from pathlib import Path
from typing import Any

import msgspec

from conformance.results import FORMAT, Results


def generate() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"backend-conformance results, format {FORMAT}",
        "description": "Any object may hold further keys, and a status may be any string.",
        **msgspec.json.schema(Results),
    }


if __name__ == "__main__":
    text = json.dumps(generate(), indent=1) + "\n"
    Path(__file__).with_name("results.schema.json").write_text(text, encoding="utf-8")
