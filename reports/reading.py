"""Finding and reading results files, which may come from anyone."""

import functools
import gc
import json
import math
import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, NoReturn, cast

import fastjsonschema

from conformance.results import FORMAT, Results
from conformance.support.errors import UsageError
from conformance.support.textfiles import read_text

from .text import one_line

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 32
_MAX_DIGITS = 30
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


class NotResults(UsageError):
    """The file is sound JSON, but some other tool's."""


@contextmanager
def collector_paused() -> Iterator[None]:
    """Results are millions of small objects with no cycles, which the collector walks in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_results(path: Path) -> Results:
    """The file's results, with every key kept, or a UsageError that names the file and cause."""
    try:
        with collector_paused():
            data = _parse(path)
        if not isinstance(data, dict) or not _is_whole_number(data.get("format")):
            cause = 'it is JSON, but not conformance results, which have a "format" number'
            raise NotResults(f"cannot read {path}: {cause}")
        _check(data)
    except ValueError as error:
        raise UsageError(f"cannot read {path}: {one_line(str(error))}") from None
    # A label identifies a platform, and systems differ in how they spell accents.
    data["platform"]["label"] = unicodedata.normalize("NFC", data["platform"]["label"])
    return cast(Results, data)


def read_all(path: Path, skip: Path | None = None) -> Iterator[tuple[Path, Results]]:
    """The results in a file, or in every file below a folder other than the folder `skip`."""
    if not os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
        yield path, read_results(path)
        return
    found = False
    for file in _json_files(path, skip):
        try:
            results = read_results(file)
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
    text = read_text(path).rstrip()
    try:
        return json.loads(text, parse_constant=_finite, parse_float=_finite, parse_int=_integer)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise ValueError(_syntax_error(text, error)) from None


def _syntax_error(text: str, error: json.JSONDecodeError) -> str:
    if not text:
        return "it is empty"
    if text.lstrip().startswith("<"):
        return "it is HTML or XML, not JSON; give the run's results.json"
    place = f"line {error.lineno}, column {error.colno}"
    # The parser points at the start of the last token, which may be half a word, number or escape.
    near_the_end = len(text) - error.pos < len(r"\u0000") and not text.endswith("}")
    at_the_end = error.pos >= len(text) or error.msg.startswith("Unterminated") or near_the_end
    if at_the_end and text.lstrip().startswith("{") and error.msg != "Extra data":
        return f"it is truncated: the JSON stops short at {place}"
    return f"it is not valid JSON: {error.msg.removesuffix(' at')} at {place}"


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"it holds {text[:40]}, but strict JSON has only finite numbers")
    return number


def _integer(text: str) -> float:
    # Tools such as jq write a large float with all its digits and no point.
    return int(text) if len(text) <= _MAX_DIGITS else _finite(text)


def _is_whole_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def _check(data: dict[str, Any]) -> None:
    if data["format"] > FORMAT:
        raise ValueError(
            f"it is format {data['format']}, newer than the format {FORMAT} that this version "
            "reads; upgrade backend-conformance"
        )
    _check_depth(data)
    try:
        _validator()(data)
    except fastjsonschema.JsonSchemaValueException as error:
        problem = error.message.removeprefix("data.")
        raise ValueError(problem.replace("data must", "the top level must", 1)) from None
    shard = data.get("run", {}).get("shard")
    if shard and shard[0] > shard[1]:
        raise ValueError(f"run.shard is {shard[0]}/{shard[1]}, which cannot be")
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


@functools.cache
def _validator() -> Callable[[Any], Any]:
    text = (resources.files(__package__) / "results.schema.json").read_text("utf-8")
    definitions = json.loads(text)["definitions"]

    def inlined(node: dict[str, Any]) -> Any:
        if "$ref" not in node:
            return node
        definition = definitions[node["$ref"].removeprefix("#/definitions/")]
        return json.loads(json.dumps(definition), object_hook=inlined)

    # Each reference would cost a call that formats the value's path, for every number of a curve.
    schema = json.loads(text, object_hook=inlined)
    return cast(Callable[[Any], Any], fastjsonschema.compile(schema))
