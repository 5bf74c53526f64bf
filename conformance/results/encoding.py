"""Results as the text of results.json."""

import json

from .records import Results


def to_json(results: Results) -> str:
    """Compact, with a line for each row, so that grep and diff work on it."""
    encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
    parts = []
    for key, value in results.items():
        if isinstance(value, list):
            text = "[\n" + ",\n".join(map(encode, value)) + "]"
        elif isinstance(value, dict):
            text = "{\n" + ",\n".join(f"{encode(k)}:{encode(v)}" for k, v in value.items()) + "}"
        else:
            text = encode(value)
        parts.append(f"{encode(key)}:{text}")
    return "{" + ",\n".join(parts) + "}\n"
