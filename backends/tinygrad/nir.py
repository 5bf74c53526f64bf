"""Reads the NIR that tinygrad hands to Mesa, which is a serialised shader in base64."""

import base64
import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tinygrad.runtime.autogen import mesa

from conformance import Check

from .plan import Plan


def text(source: str, options: bytes) -> str:
    """The shader as Mesa prints it."""
    with _deserialised(base64.b64decode(source), options) as shader:
        return ctypes.string_at(mesa.nir_shader_as_str(shader, shader)).decode()


def round_trip(plan: Plan, options: bytes) -> Check:
    """Whether each shader, deserialised and serialised again, gives the same bytes."""
    for step in plan.steps:
        first = base64.b64decode(step.source)
        with _deserialised(first, options) as shader:
            second = _serialise(shader)
        if first != second:
            pairs = enumerate(zip(first, second, strict=False))
            offset = next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))
            message = (
                f"{step.name}: {len(first)} bytes of NIR came back as {len(second)}, "
                f"differing from byte {offset}"
            )
            return Check("nir-round-trip", False, message)
    return Check("nir-round-trip", True)


@contextmanager
def _deserialised(data: bytes, options: bytes) -> Iterator[Any]:
    reader = mesa.struct_blob_reader()
    mesa.blob_reader_init(reader, data, len(data))
    compiler_options = mesa.nir_shader_compiler_options.from_buffer_copy(options)
    shader = mesa.nir_deserialize(None, compiler_options, reader)
    try:
        yield shader
    finally:
        mesa.ralloc_free(shader)


def _serialise(shader: Any) -> bytes:
    blob = mesa.struct_blob()
    mesa.nir_serialize(blob, shader, False)
    data = ctypes.string_at(blob.data, blob.size)
    ctypes.CDLL(None).free(blob.data)
    return data
