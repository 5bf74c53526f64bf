"""Reading a deviations file, and refusing one that does not say what its author meant."""

import difflib
import math
import re
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from ...support import globs
from ...support.errors import UsageError
from ...support.textfiles import read_text
from ..findings import SYMPTOMS
from .entry import MEASURABLE, Deviation, Range

FORMAT = 1
CHECKS = ("value", "shape", "dtype", "memory", "error", "crash", "timeout")
_LIMITS = ("symptom", "input_range", "max_ulp", "max_abs", "max_share")
_HEADER = re.compile(r"\s*\[\[\s*deviation\s*\]\]")


def load(path: str | Path) -> list[Deviation]:
    """The file's entries. Raises UsageError, naming the file and the line or entry."""
    text = read_text(path)
    try:
        document = tomllib.loads(text)
        tables = _tables(document)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}{_quote(text, error)}") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None

    lines = [number for number, line in enumerate(text.split("\n"), 1) if _HEADER.match(line)]
    entries = []
    for index, table in enumerate(tables):
        try:
            entries.append(_entry(table, Path(path).name, document.get("shared", False)))
        except ValueError as error:
            line = f" (line {lines[index]})" if len(lines) == len(tables) else ""
            raise UsageError(f"{path}, entry {index + 1}{line}: {error}") from None
    return entries


def _quote(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line at fault, with a pasted no-break space or curly quote made visible."""
    number = re.search(r"at line (\d+)", str(error))
    return ": " + ascii(text.split("\n")[int(number[1]) - 1][:80]) if number else ""


def _tables(document: dict[str, Any]) -> list[dict[str, Any]]:
    version = document.get("format")
    if type(version) is int and version > FORMAT:
        raise ValueError(
            f"it is in format {version}, and this version of backend-conformance reads format "
            f"{FORMAT}; upgrade it"
        )
    if type(version) is not int or version != FORMAT:
        raise ValueError(f"a deviations file begins with the line `format = {FORMAT}`")
    for key in document:
        if key in _READERS:
            raise ValueError(f"`{key}` must come after a `[[deviation]]` line")
        _one_of(key, ("format", "shared", "deviation"), "key")
    if not isinstance(document.get("shared", False), bool):
        raise ValueError("`shared` is true or false")
    tables = document.get("deviation", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError("each entry begins with `[[deviation]]`, in double brackets")
    return tables


def _entry(table: dict[str, Any], file: str, shared: bool) -> Deviation:
    fields = {}
    for key, value in table.items():
        reader = _READERS[_one_of(key, _READERS, "key")]
        try:
            fields[key] = reader(value)
        except ValueError as error:
            raise ValueError(f"`{key}`: {error}") from None
    for key in ("cases", "check", "reason"):
        if key not in fields:
            raise ValueError(f"`{key}` is missing")
    entry = Deviation(file=file, shared=shared, **fields)

    limits = [key for key in _LIMITS if key in fields]
    if entry.check in ("error", "crash") and not entry.message:
        raise ValueError(f'check = "{entry.check}" needs `message`, text that the failure shows')
    if entry.check != "value" and limits:
        raise ValueError(f'`{limits[0]}` applies only to check = "value"')
    # Any finite wrong value is "inexact", so that symptom limits nothing by itself.
    if entry.check == "value" and (
        not limits or (limits == ["symptom"] and "inexact" in entry.symptom)
    ):
        raise ValueError(
            'check = "value" needs a limit: `max_ulp`, `max_abs`, `max_share`, `input_range`, '
            'or a `symptom` other than "inexact"'
        )
    sized = [key for key in ("max_ulp", "max_abs") if key in fields]
    if sized and entry.symptom and not set(entry.symptom) & set(MEASURABLE):
        raise ValueError(f'`{sized[0]}` cannot limit "{entry.symptom[0]}", an infinite error')
    return entry


def _one_of(name: str, known: Collection[str], what: str) -> str:
    if name in known:
        return name
    if nearest := difflib.get_close_matches(name.lower(), known, n=1):
        raise ValueError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    raise ValueError(f"unknown {what} {name!r}; the {what}s are {', '.join(known)}")


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"expected text in quotes, not {value!r}")
    if not value.strip():
        raise ValueError("it is empty")
    return value


def _texts(value: Any) -> tuple[str, ...]:
    if value == []:
        raise ValueError("the list is empty")
    return tuple(map(_text, value if isinstance(value, list) else [value]))


def _globs(value: Any) -> tuple[str, ...]:
    texts = tuple(text.strip() for text in _texts(value))
    for text in texts:
        globs.expression(text)
    return texts


def _cases(value: Any) -> tuple[str, ...]:
    texts = _globs(value)
    for text in texts:
        without_commas = re.sub(r"\{.*\}", lambda braces: re.sub(" *, *", "", braces[0]), text)
        if stray := re.search(r"[^\w.+/*?!{}[\]-]", without_commas, re.ASCII):
            raise ValueError(
                f"no case id has {stray[0]!r} in it, so {text!r} would match nothing; "
                'give several globs as a list, as in ["unary/sin", "unary/cos"]'
            )
    return texts


def _check(value: Any) -> str:
    name = _text(value).strip()
    if re.fullmatch(r"static:\S.*", name):
        return name
    return _one_of(name, (*CHECKS, "static:<name>"), "check")


def _reason(value: Any) -> str:
    if isinstance(value, str) and not value.strip():
        raise ValueError("it is empty; say what causes the fault and why it may stay")
    return " ".join(_text(value).split())


def _when(value: Any) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if not isinstance(value, dict):
        raise ValueError(f'expected a table such as {{ driver = "*Mesa 22.*" }}, not {value!r}')
    return tuple((name.lower(), _globs(wanted)) for name, wanted in value.items())


def _symptoms(value: Any) -> tuple[str, ...]:
    return tuple(_one_of(name.strip(), SYMPTOMS, "symptom") for name in _texts(value))


def _number(value: Any) -> float:
    if type(value) not in (int, float):
        raise ValueError(f"expected a number without quotes, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError("the number is too large") from None


def _ranges(value: Any) -> tuple[Range, ...]:
    nested = isinstance(value, list) and value and isinstance(value[0], list)
    ranges = []
    for pair in value if nested else [value]:
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError(f"expected [low, high] or a list of them, not {pair!r}")
        low, high = map(_number, pair)
        if not (low <= high or (math.isnan(low) and math.isnan(high))):
            raise ValueError(f"{pair} holds nothing; put the lower end first, or write [nan, nan]")
        ranges.append((low, high))
    return tuple(ranges)


def _ceiling(value: Any) -> float:
    if not 0 < _number(value) < math.inf:
        raise ValueError(f"expected a finite number above 0, not {value}")
    return float(value)


def _share(value: Any) -> float:
    if not 0 < _number(value) <= 1:
        raise ValueError(f"expected a fraction above 0 and at most 1 (0.05 is 5%), not {value}")
    return float(value)


_READERS: dict[str, Callable[[Any], Any]] = {
    "cases": _cases,
    "check": _check,
    "reason": _reason,
    "backends": _globs,
    "when": _when,
    "message": _texts,
    "symptom": _symptoms,
    "input_range": _ranges,
    "max_ulp": _ceiling,
    "max_abs": _ceiling,
    "max_share": _share,
}
