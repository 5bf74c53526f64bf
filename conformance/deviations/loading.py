"""Reading a deviations file, and refusing one that does not say what its author meant."""

import difflib
import math
import re
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from ..graph.dtypes import RECORDS
from ..graph.graph import FEATURES
from ..ops import OPS
from ..oracle.findings import SYMPTOMS
from ..support import globs
from ..support.errors import UsageError
from ..support.textfiles import read_text
from . import expressions
from .behaviours import BEHAVIOURS
from .entry import MEASURABLE, SELECTORS, Deviation, Range

FORMAT = 2
CHECKS = ("value", "shape", "dtype", "memory", "error", "crash", "timeout")
_LIMITS = ("symptom", "input_range", "max_ulp", "max_abs", "max_share")
_FORMAT_1_KEYS = ("cases", "check", "reason", "backends", "when", "message", *_LIMITS)
_ENTRY_KEYS = ("check", "reason", "backends", "when", "forms")  # which a form cannot set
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
            entries.append(_entry(table, Path(path).name, document))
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
            f"it is in format {version}, and this version of backend-conformance reads up to "
            f"format {FORMAT}; upgrade it"
        )
    if type(version) is not int or version < 1:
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


def _entry(table: dict[str, Any], file: str, document: dict[str, Any]) -> Deviation:
    fields = _fields(table)
    is_format_1 = document["format"] == 1
    if is_format_1 and (newer := [key for key in fields if key not in _FORMAT_1_KEYS]):
        raise ValueError(f"`{newer[0]}` needs `format = {FORMAT}` at the top of the file")
    for key in ("cases", "check", "reason") if is_format_1 else ("reason",):
        if key not in fields:
            raise ValueError(f"`{key}` is missing")
    entry = Deviation(file=file, shared=document.get("shared", False), **fields)
    for number, rule in enumerate(entry.rules, 1):
        try:
            _check_rule(rule)
        except ValueError as error:
            raise ValueError(f"form {number}: {error}" if entry.forms else error) from None
    return entry


def _fields(table: dict[str, Any]) -> dict[str, Any]:
    fields = {}
    for key, value in table.items():
        reader = _READERS[_one_of(key, _READERS, "key")]
        try:
            fields[key] = reader(value)
        except ValueError as error:
            raise ValueError(f"`{key}`: {error}") from None
    return fields


def _check_rule(rule: Deviation) -> None:
    """Refuse keys that contradict each other, or that together would hide too much."""
    if not (rule.cases or rule.selects_graphs or any(getattr(rule, key) for key in SELECTORS)):
        raise ValueError("nothing says where the fault is: add `ops`, `pattern` or `cases`")
    if rule.check in ("error", "crash") and not rule.message:
        raise ValueError(f'check = "{rule.check}" needs `message`, text that the failure shows')
    limits = [key for key in _LIMITS if getattr(rule, key)]
    manner = [key for key in ("behaviour", "becomes") if getattr(rule, key)]
    if rule.check != "value":
        if limits or manner:
            raise ValueError(f'`{[*limits, *manner][0]}` applies only to check = "value"')
    elif manner:
        allowed = ("max_share",) if rule.behaviour else set(_LIMITS) - {"symptom"}
        if others := [key for key in [*manner[1:], *limits] if key not in allowed]:
            raise ValueError(f"`{manner[0]}` and `{others[0]}` need an entry or a form each")
        if rule.becomes:
            _check_names(rule)
    # Any finite wrong value is "inexact", so that symptom limits nothing by itself.
    elif not limits or (limits == ["symptom"] and "inexact" in rule.symptom):
        raise ValueError(
            'check = "value" needs a limit: `max_ulp`, `max_abs`, `max_share`, `input_range`, '
            'or a `symptom` other than "inexact"; or else `behaviour` or `becomes`'
        )
    elif rule.has_ceiling and rule.symptom and not set(rule.symptom) & set(MEASURABLE):
        ceiling = "max_ulp" if rule.max_ulp else "max_abs"
        raise ValueError(f'`{ceiling}` cannot limit "{rule.symptom[0]}", an infinite error')


def _check_names(rule: Deviation) -> None:
    def names(text: str) -> set[str]:
        terms = expressions.subterms(expressions.parse(text))
        return {term for term in terms if isinstance(term, str)}

    for pattern in rule.pattern:
        if unknown := names(rule.becomes) - names(pattern):
            raise ValueError(f"`becomes` uses {min(unknown)}, which {pattern!r} does not name")
    if not rule.pattern and (unknown := names(rule.becomes) - {*expressions.OPERANDS}):
        raise ValueError(f"`becomes` uses {min(unknown)}; the operands are x, y and z")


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


def _names(known: Collection[str], what: str) -> Callable[[Any], tuple[str, ...]]:
    """A reader of globs, each of which must match one of the known names."""

    def read(value: Any) -> tuple[str, ...]:
        texts = _globs(value)
        for text in texts:
            if not any(globs.matches(name, [text]) for name in known):
                _one_of(text, known, what)
        return texts

    return read


def _features(value: Any) -> tuple[str, ...]:
    return tuple(_one_of(name.strip(), FEATURES, "feature") for name in _texts(value))


def _behaviour(value: Any) -> str:
    return _one_of(_text(value).strip(), BEHAVIOURS, "behaviour")


def _formula(value: Any) -> str:
    text = " ".join(_text(value).split())
    expressions.parse(text)
    return text


def _patterns(value: Any) -> tuple[str, ...]:
    texts = tuple(map(_formula, _texts(value)))
    for text in texts:
        if not isinstance(expressions.parse(text), expressions.Call):
            raise ValueError(f'{text!r} has no op in it, as "x * 0" and "tan(x)" have')
    return texts


def _forms(value: Any) -> tuple[tuple[tuple[str, Any], ...], ...]:
    if not value or not isinstance(value, list) or not all(type(form) is dict for form in value):
        raise ValueError('expected a list of tables, as in [{ dtypes = "float16", max_ulp = 2 }]')
    forms = []
    for number, form in enumerate(value, 1):
        try:
            if misplaced := [key for key in form if key in _ENTRY_KEYS]:
                raise ValueError(f"`{misplaced[0]}` belongs to the whole entry")
            forms.append(tuple(_fields(form).items()))
        except ValueError as error:
            raise ValueError(f"form {number}: {error}") from None
    return tuple(forms)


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


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false without quotes, not {value!r}")
    return value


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
    "ops": _names(OPS, "op"),
    "dtypes": _names(RECORDS, "dtype"),
    "result_dtypes": _names(RECORDS, "dtype"),
    "pattern": _patterns,
    "after": _names([*OPS, "input", "constant"], "op"),
    "before": _names(OPS, "op"),
    "features": _features,
    "reads_through": _names(OPS, "op"),
    "writes_through": _names(OPS, "op"),
    "notes": _globs,
    "behaviour": _behaviour,
    "becomes": _formula,
    "chaotic": _flag,
    "forms": _forms,
}
