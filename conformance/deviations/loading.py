"""Reading a deviations file, and refusing one that does not say what its author meant.

A key's type is declared on Selector, Effect or Deviation, and msgspec checks it. What is checked
here is names, and keys that contradict each other.
"""

import difflib
import hashlib
import math
import re
import tomllib
from collections.abc import Collection
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec

from ..graph.dtypes import NUMBERS, RECORDS
from ..graph.graph import FEATURES
from ..ops import OPS
from ..oracle.findings import SYMPTOMS
from ..support import globs
from ..support.errors import UsageError
from ..support.textfiles import read_text
from . import expressions
from .behaviours import BEHAVIOURS
from .effect import MEASURABLE, Effect
from .entry import Deviation, Rule
from .selector import Selector, is_named

Table = dict[str, Any]

FORMAT = 2
CHECKS = ("value", "shape", "dtype", "memory", "error", "crash", "timeout", "static:<name>")

_SELECTOR_KEYS = [field.name for field in fields(Selector)]
_RULE_KEYS = [*_SELECTOR_KEYS, *(field.name for field in fields(Effect))]
_ENTRY_KEYS = ("check", "reason", "backends", "when", "forms")  # which a form cannot set
# The keys that take a list of texts, or else one text.
_LISTS = {*_SELECTOR_KEYS, "symptom", "backends"} - {"length", "reads_updated"}
_LIMITS = ("symptom", "input_range", "max_ulp", "max_abs", "max_share")
_PREDICTIONS = ("behaviour", "computes_in", "max_of_terms", "becomes")
_HEADER = re.compile(r"\s*\[\[\s*deviation\s*\]\]")


class _File(msgspec.Struct):
    format: int
    shared: bool = False
    when: Table = {}  # for every entry
    deviation: list[Table] = []


def load(path: str | Path) -> list[Deviation]:
    """The file's entries. Raises UsageError, naming the file and the line or entry."""
    text = read_text(path)
    try:
        file = _file(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}{_quote(text, error)}") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{path}: {_plain(error)}") from None

    lines = [number for number, line in enumerate(text.split("\n"), 1) if _HEADER.match(line)]
    entries = []
    for index, table in enumerate(file.deviation):
        try:
            entries.append(_entry(table, Path(path).name, file))
        except ValueError as error:
            line = f" (line {lines[index]})" if len(lines) == len(file.deviation) else ""
            raise UsageError(f"{path}, entry {index + 1}{line}: {_plain(error)}") from None
    return entries


def _quote(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line at fault, with a pasted no-break space or curly quote made visible."""
    number = re.search(r"at line (\d+)", str(error))
    return ": " + ascii(text.split("\n")[int(number[1]) - 1][:80]) if number else ""


def _plain(error: ValueError) -> str:
    """With the key first, and without the `null` that TOML lacks."""
    return re.sub(r"(.*) - at `\$\.(\w+).*", r"`\2`: \1", str(error)).replace(" | null", "")


def _file(document: Table) -> _File:
    version = document.get("format")
    if type(version) is not int or version < 1:
        raise ValueError(f"a deviations file begins with the line `format = {FORMAT}`")
    if version > FORMAT:
        raise ValueError(
            f"it is in format {version}, and this version of backend-conformance reads up to "
            f"format {FORMAT}; upgrade it"
        )
    for key in document:
        if key in (*_RULE_KEYS, *_ENTRY_KEYS) and key != "when":
            raise ValueError(f"`{key}` must come after a `[[deviation]]` line")
        _check_name(key, _File.__struct_fields__, "key")
    if isinstance(document.get("deviation"), dict):
        raise ValueError("each entry begins with `[[deviation]]`, in double brackets")
    return msgspec.convert(document, _File)


def _entry(table: Table, name: str, file: _File) -> Deviation:
    keys = _normalised(table, [*_ENTRY_KEYS, *_RULE_KEYS])
    if isinstance(when := keys.get("when", {}), dict):
        when = file.when | when
        keys["when"] = {k: _tidy(k, v if isinstance(v, list) else [v]) for k, v in when.items()}
    keys["key"] = hashlib.blake2b(repr((name, keys)).encode(), digest_size=5).hexdigest()
    entry = msgspec.convert(keys | {"file": name, "shared": file.shared, "rules": []}, Deviation)
    if not re.fullmatch(r"static:\S.*", entry.check):
        _check_name(entry.check, CHECKS, "check")
    for glob in [*entry.backends, *(each for wanted in entry.when.values() for each in wanted)]:
        globs.expression(glob)

    rules, common = [], {key: value for key, value in table.items() if key in _RULE_KEYS}
    forms = keys.get("forms", [{}])
    if not isinstance(forms, list) or not all(isinstance(form, dict) for form in forms):
        raise ValueError('`forms` is a list of tables, as in [{ dtypes = "float16", max_ulp = 2 }]')
    for number, form in enumerate(forms, 1):
        try:
            if misplaced := form.keys() & _ENTRY_KEYS:
                raise ValueError(f"`{min(misplaced)}` belongs to the whole entry")
            rules.append(rule_of(common | form, entry.check))
        except ValueError as error:
            raise ValueError(f"form {number}: " * ("forms" in keys) + _plain(error)) from None
    return replace(entry, rules=tuple(rules))


def rule_of(table: Table, check: str = "value") -> Rule:
    """The rule that these keys of an entry make. Raises ValueError."""
    keys = _normalised(table, _RULE_KEYS)
    rule = Rule(msgspec.convert(keys, Selector), msgspec.convert(keys, Effect))
    _check_selector(rule.selector, check)
    _check_effect(rule.effect, check)
    if rule.selector.differentiates and rule.effect.predicts:
        raise ValueError("`differentiates` goes with limits, and not with a behaviour or a formula")
    if rule.effect.becomes:
        expressions.check_formula(rule.effect.becomes, rule.selector.pattern)
    return rule


def _normalised(table: Table, known: Collection[str]) -> Table:
    """With each value in a list if its key takes several, and without stray spaces."""
    for key in table:
        _check_name(key, known, "key")
    return {key: _tidy(key, [v] if _is_alone(key, v) else v) for key, v in table.items()}


def _is_alone(key: str, value: Any) -> bool:
    if isinstance(value, list):
        return key == "input_range" and list not in map(type, value)
    return key in _LISTS


def _tidy(key: str, value: Any) -> Any:
    if value == [] or (isinstance(value, str) and not value.strip()):
        raise ValueError(f"`{key}` is empty")
    if isinstance(value, list):
        return [_tidy(key, each) for each in value]
    if not isinstance(value, str) or key == "message":
        return value
    return " ".join(value.split()) if key in ("reason", "becomes", "pattern") else value.strip()


def _check_selector(selector: Selector, check: str) -> None:
    if not (selector.cases or selector.selects_graphs or selector.selects_ops):
        raise ValueError("nothing says where the fault is: add `ops`, `pattern` or `cases`")
    if check in ("error", "crash") and not selector.message:
        raise ValueError(f'check = "{check}" needs `message`, text that the failure shows')
    for name in selector.features:
        _check_name(name, FEATURES, "feature")
    for glob in (*selector.cases, *selector.notes):
        globs.expression(glob)
    if selector.length and not selector.length[0] <= selector.length[1]:
        raise ValueError(f"the length {list(selector.length)} holds nothing")
    through = selector.reads_through + selector.writes_through
    for glob in selector.ops + selector.before + selector.differentiates + through:
        _check_glob(glob, OPS, "op")
    for glob in selector.after:
        _check_glob(glob, [*OPS, "input", "constant"], "op")
    for glob in selector.dtypes + selector.result_dtypes:
        _check_glob(glob, RECORDS, "dtype")
    for text in selector.pattern:
        if not isinstance(expressions.parse(text), expressions.Call):
            raise ValueError(f'{text!r} has no op in it, as "x * 0" and "tan(x)" have')
    for glob in selector.cases:
        without_commas = re.sub(r"\{.*\}", lambda braces: re.sub(" *, *", "", braces[0]), glob)
        if stray := re.search(r"[^\w.+/*?!{}[\]-]", without_commas, re.ASCII):
            raise ValueError(
                f"no case id has {stray[0]!r} in it, so {glob!r} would match nothing; "
                'give several globs as a list, as in ["unary/sin", "unary/cos"]'
            )


def _check_effect(effect: Effect, check: str) -> None:
    """Refuse keys that contradict each other, or that together would hide too much."""
    for name in effect.symptom:
        _check_name(name, SYMPTOMS, "symptom")
    if effect.behaviour:
        _check_name(effect.behaviour, BEHAVIOURS, "behaviour")
    if effect.computes_in:
        _check_name(effect.computes_in, NUMBERS, "dtype")
    for low, high in effect.input_range:
        if not (low <= high or (math.isnan(low) and math.isnan(high))):
            raise ValueError(
                f"{[low, high]} holds nothing; put the lower end first, or write [nan, nan]"
            )

    given = [key for key in (*_PREDICTIONS, *_LIMITS) if getattr(effect, key)]
    if check != "value":
        if given:
            raise ValueError(f'`{given[0]}` applies only to check = "value"')
    elif effect.predicts:
        allowed = set(_LIMITS) - {"symptom"} if given[0] == "becomes" else {"max_share"}
        if others := [key for key in given[1:] if key not in allowed]:
            raise ValueError(f"`{given[0]}` and `{others[0]}` need an entry or a form each")
    # Any finite wrong value is "inexact", so that symptom limits nothing by itself.
    elif not given or (given == ["symptom"] and "inexact" in effect.symptom):
        raise ValueError(
            'check = "value" needs a limit: `max_ulp`, `max_abs`, `max_share`, `input_range`, '
            'or a `symptom` other than "inexact"; or else `behaviour`, `computes_in` or `becomes`'
        )
    elif effect.has_ceiling and set(effect.symptoms).isdisjoint(MEASURABLE):
        ceiling = "max_ulp" if effect.max_ulp else "max_abs"
        raise ValueError(f'`{ceiling}` cannot limit "{effect.symptom[0]}", an infinite error')


def _check_glob(glob: str, known: Collection[str], what: str) -> None:
    if glob not in known and not any(is_named(name, (glob,)) for name in known):
        _check_name(glob, known, what)


def _check_name(name: str, known: Collection[str], what: str) -> None:
    if name in known:
        return
    if nearest := difflib.get_close_matches(name.lower(), known, n=1):
        raise ValueError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    raise ValueError(f"unknown {what} {name!r}; the {what}s are {', '.join(known)}")
