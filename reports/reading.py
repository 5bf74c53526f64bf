"""Finding and reading results files, which may come from anyone."""

import json
import math
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, cast

import msgspec

from conformance.results import FORMAT, Results
from conformance.support.errors import UsageError
from conformance.support.heap import collector_paused
from conformance.support.textfiles import read_text

from .text import short_line

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 32
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


class NotResults(UsageError):
    """The file is valid JSON, but some other tool's."""


def read_stored(path: Path) -> Results:
    """The file's results as they are, with every key kept. Reports need them migrated first.

    Raises a UsageError that names the file and the cause.
    """
    try:
        with collector_paused():
            data = _parse(path)
        if not isinstance(data, dict) or type(data.get("format")) not in (int, float):
            cause = 'it is JSON, but not conformance results, which have a "format" number'
            raise NotResults(f"cannot read {path}: {cause}")
        _check(data)
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"cannot read {path}: {short_line(str(error))}") from None
    # A label identifies a platform, and systems differ in how they spell accents.
    data["platform"]["label"] = unicodedata.normalize("NFC", data["platform"]["label"])
    return cast(Results, data)


def read_all(path: Path, skip: Path | None = None) -> Iterator[tuple[Path, Results]]:
    """The results in a file, or in every file below a folder other than the folder `skip`."""
    if not os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
        yield path, read_stored(path)
        return
    found = False
    for file in _json_files(path, skip):
        try:
            results = read_stored(file)
        except NotResults:
            if file.name.lower() == "results.json":
                raise
            continue
        found = True
        yield file, results
    if not found:
        raise UsageError(f"there is no results.json in {path} or the folders below it")


def _json_files(root: Path, skip: Path | None) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}")

    skipped = skip and skip.resolve()
    for folder, folders, files in os.walk(root, onerror=refuse):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and Path(folder, name).resolve() != skipped
        )
        for name in sorted(files):
            file = Path(folder, name)
            if name.lower().endswith(".json") and not name.startswith(".") and file.is_file():
                yield file


def _parse(path: Path) -> Any:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise ValueError(error.strerror) from None
    if size > MAX_BYTES:
        raise ValueError(f"it is {size / 2**20:,.0f} MiB, over the limit of {MAX_BYTES >> 20} MiB")
    if path.is_char_device() or path.is_block_device():
        raise ValueError("it is a device, not a file")
    try:
        # Not msgspec's parser, which refuses the lone surrogates that a backend's message can hold.
        return json.loads(read_text(path), parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from None


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"it holds {text[:40]}, but strict JSON has only finite numbers")
    return number


def _check(data: dict[str, Any]) -> None:
    if data["format"] > FORMAT:
        raise ValueError(
            f"it is format {data['format']}, newer than the format {FORMAT} that this version "
            "reads; upgrade backend-conformance"
        )
    _check_depth(data)
    msgspec.convert(data, Results)  # The copy is dropped: it lacks the keys of later versions.
    shard = data.get("run", {}).get("shard")
    if shard is not None and not (len(shard) == 2 and 1 <= shard[0] <= shard[1]):
        raise ValueError(f"run.shard is {shard}, and not [I, N] with I from 1 to N")
    seen = set()
    for index, row in enumerate(data["results"]):
        backend, case = key = row["backend"], row["case"]
        if backend not in data["backends"]:
            raise ValueError(f'results[{index}] names {backend!r}, which is not in "backends"')
        if key in seen:
            raise ValueError(f"results[{index}] is a second result for {case} on {backend}")
        seen.add(key)


def _check_depth(data: dict[str, Any]) -> None:
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    if level:
        raise ValueError(_TOO_DEEP)
