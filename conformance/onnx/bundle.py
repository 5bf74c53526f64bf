"""A bundle: cases in the layout of ONNX's test data, and what a device made of them.

    cases.json                              what was exported; `Manifest`
    device.json                             written on the device; `Device`
    test_CASE/model.onnx
    test_CASE/error.txt, unsupported.txt    written on the device, if the model did not run
    test_CASE/test_data_set_0/input_0.pb    one set for each call
    test_CASE/test_data_set_0/output_0.pb   the reference's answer, until the device replaces it

The folder may come from anyone, so it is only ever read as data.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from ..graph.case import Level
from ..graph.dtypes import Array
from ..support.errors import UsageError
from ..support.textfiles import read_text

PREFIX = "recorded:"  # of the backend that reads a bundle
MANIFEST = "cases.json"
DEVICE = "device.json"
REFERENCE_MARK = "the reference's answer"  # the doc_string of an output that no device gave

_T = TypeVar("_T")


class NotRun(Exception):
    """Raised by the kernel that replays a bundle, for a call that the device never made."""


class ExportedCase(msgspec.Struct, omit_defaults=True):
    id: str
    graph: str  # its digest
    calls: list[str] = []  # the `call_digest` of each data set
    unsupported: str = ""  # why it has no model

    @property
    def folder(self) -> str:
        return "test_" + re.sub(r"[^\w.+-]", "__", self.id, flags=re.ASCII)


class Manifest(msgspec.Struct):
    format: Literal[1]
    version: str  # of this project
    catalogue: str  # its digest
    opset: int
    # The arguments that selected the cases.
    patterns: list[str]
    level: Level
    small: bool
    shard: tuple[int, int] | None
    cases: list[ExportedCase]


class Device(msgspec.Struct, forbid_unknown_fields=True):
    device: str
    kind: Literal["hardware", "software", "emulated"] = "hardware"
    driver: str = ""
    versions: dict[str, str] = {}
    profile: str = "strict"  # the name of a bundled one
    # Of the platform, as reports and the site show it.
    label: str = ""
    os: str = ""
    machine: str = ""
    cpu: str = ""


def data_set(call: int) -> str:
    return f"test_data_set_{call}"


def call_digest(inputs: Sequence[Array], sizes: Mapping[str, int]) -> str:
    summary = hashlib.sha256(repr(sorted(sizes.items())).encode())
    for array in inputs:
        summary.update(array.tobytes())
    return summary.hexdigest()[:16]


def read_manifest(folder: Path) -> Manifest:
    """Raises UsageError."""
    return _read(folder / MANIFEST, Manifest, "`conformance export` writes it")


def read_device(folder: Path) -> Device:
    """Raises UsageError."""
    example = '{"device": "Pixel 9, NNAPI", "versions": {"onnxruntime": "1.22"}}'
    return _read(folder / DEVICE, Device, f"describe the device there, as in {example}")


def _read(path: Path, kind: type[_T], remedy: str) -> _T:
    if not path.is_file():
        raise UsageError(f"{path} is missing: {remedy}")
    try:
        return msgspec.json.decode(read_text(path), type=kind)
    except msgspec.DecodeError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
