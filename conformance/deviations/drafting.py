"""Drafting entries from a run's failures: one for each likely cause, with its reason left blank."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING
from os.path import commonprefix
from typing import Any, NamedTuple

import tomli_w

from ..graph.dtypes import FORMATS
from ..ops import OPS, parts_of
from ..support import globs
from ..support.messages import TELLING_LENGTH, gist
from .effect import MEASURABLE, Effect, Range
from .habits import HABITS
from .loading import FORMAT, Table, rule_of
from .measuring import Extent, Measurement, Site, rounded

_HEADROOM = 1.05
_FEW_OPS = 3
_ALIKE = 2  # limits that are within this factor share a form
_HEADER = """\
# A draft, with an entry for each likely cause. Each needs a reason before it is accepted: find the
# cause, and keep the entry only if the fault has to stay.
"""

Failure = tuple[str, Measurement]  # with its case's id


def draft(failures: Iterable[tuple[str, str, Measurement]]) -> str:
    """A deviations file for these (backend name, case id, measurement), with empty reasons."""
    by_backend: defaultdict[str, list[Failure]] = defaultdict(list)
    notes = set()
    for backend, case_id, measurement in sorted(failures, key=lambda failure: failure[:2]):
        by_backend[backend].append((case_id, measurement))
        measured = measurement["habits"] or measurement["extents"]
        if measurement["check"] == "value" and not measured:
            notes.add(f"# No limit can cover {case_id} on {backend!a}: nothing was measured.\n")

    entries: dict[str, Table] = {}
    for backend, own in by_backend.items():
        for entry in [*_for_habits(own), *_for_limits(own), *_for_other_checks(own)]:
            shared = entries.setdefault(repr(entry), {"reason": "", "backends": [], **entry})
            shared["backends"].append(globs.literal(backend))
    tables = [f"\n{_as_toml(entry)}" for entry in entries.values()]
    return "".join([_HEADER, f"format = {FORMAT}\n", *tables, *sorted(notes)])


def _as_toml(entry: Table) -> str:
    """Under explicit headers, since tomli-w would put a short table inline."""
    keys = {key: value for key, value in entry.items() if key != "forms"}
    forms = [f"\n[[deviation.forms]]\n{_lines(form)}" for form in entry.get("forms", ())]
    return "".join([f"[[deviation]]\n{_lines(keys)}", *forms])


def _lines(table: Table) -> str:
    """tomli-w gives each item of a list a line. Here a list keeps to one line if it fits."""
    texts = [tomli_w.dumps({key: value}) for key, value in table.items()]
    joined = [re.sub(r"(?<=\[)\n *|,\n *(?=])", "", text) for text in texts]
    joined = [re.sub(r",\n +", ", ", text) for text in joined]
    return "".join(a if len(a) <= 100 else b for a, b in zip(joined, texts, strict=True))


def _entry(forms: Sequence[Table], **keys: Any) -> Table:
    """What all the forms say alike is said once."""
    common = {key: v for key, v in forms[0].items() if all(form.get(key) == v for form in forms)}
    rest = [{key: v for key, v in form.items() if key not in common} for form in forms]
    return {**keys, **common, **({"forms": rest} if len(forms) > 1 else {})}


def _one_or_list(names: Iterable[str]) -> str | list[str]:
    distinct = sorted(set(names))
    return distinct[0] if len(distinct) == 1 else distinct


def _selections(sites: Iterable[Site]) -> list[Table]:
    """Forms that select just these ops on just these dtypes."""
    dtypes_of: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for site in sites:
        dtypes_of[site["op"], _target(site)].add(site["dtype"])
    ops_of: defaultdict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
    for (name, target), dtypes in sorted(dtypes_of.items()):
        ops_of[tuple(sorted(dtypes)), target].append(name)
    return [
        {"ops": _one_or_list(names), "dtypes": _one_or_list(dtypes)}
        | ({"result_dtypes": target} if target else {})
        for (dtypes, target), names in ops_of.items()
    ]


def _target(site: Site) -> str:
    """The result's dtype, where the op and its operands leave that open."""
    return site["result_dtype"] if site["op"] in ("cast", "bitcast", "matmul_wide") else ""


def _for_habits(failures: Sequence[Failure]) -> list[Table]:
    """One entry for each kind of habit, on all the ops that can have it."""
    seen = {title for _, measurement in failures for title in measurement["habits"]}
    forms: defaultdict[Effect, list[Table]] = defaultdict(list)
    for title, keys in HABITS.items():
        if title in seen:
            forms[rule_of(keys).effect].append(keys)
    return [_entry(each) for each in forms.values()]


def _for_other_checks(failures: Sequence[Failure]) -> Iterator[Table]:
    """One entry for each message, or for each op where the message tells nothing."""
    groups: defaultdict[tuple[str, str], list[Failure]] = defaultdict(list)
    for case_id, each in failures:
        if (check := each["check"]) != "value":
            # These messages give only the time limit, or shapes that differ from case to case.
            by_op = check in ("timeout", "shape")
            key = _op_in(case_id) if by_op else gist(each["message"])
            groups[check, key].append((case_id, each))
    for (check, _), group in groups.items():
        messages = [each["message"] for _, each in group]
        if check in ("timeout", "shape") or not all(messages):
            yield {"check": check, "cases": _one_or_list(case for case, _ in group)}
        else:
            # The start that they share also fits the numbers and dtypes of other cases.
            start = commonprefix(messages)  # noqa: RUF071 (these are not paths)
            message = start if len(start) >= TELLING_LENGTH else _one_or_list(messages)
            yield _entry(_where_it_is_raised(check, group), check=check, message=message)


def _where_it_is_raised(check: str, failures: Sequence[Failure]) -> list[Table]:
    """The message keeps such an entry narrow, so the selection can reach beyond these cases."""
    if all(features := [frozenset(each["features"]) for _, each in failures]):
        needed = [common] if (common := frozenset.intersection(*features)) else features
        return [{"features": _one_or_list(each)} for each in dict.fromkeys(needed)]
    # Shrinking has left a few ops, of which the last is taken for the cause.
    sites = [each["sites"][-1] for _, each in failures if 0 < len(each["sites"]) <= _FEW_OPS]
    ids = [case for case, each in failures if not any(site in sites for site in each["sites"])]
    forms = _selections(sites)
    if len(ops := {site["op"] for site in sites}) > _FEW_OPS:
        # Most cases are in float32, so a failure there says nothing about the dtype.
        dtypes = {site["dtype"] for site in sites}
        forms = [{"ops": "*"} if "float32" in dtypes else {"dtypes": _one_or_list(dtypes)}]
    elif ops and check == "error":  # a crash's message is often no more than the signal
        built = {name for name in OPS if ops & parts_of(name)}
        forms = [{"ops": _one_or_list(ops | built if len(built) <= _FEW_OPS else ops)}]
    return [*forms, *([{"cases": _one_or_list(ids)}] if ids else [])]


def _lone_site(measurement: Measurement) -> Site | None:
    """The op, if the failure is of a plain function with just one."""
    sites = measurement["sites"]
    return sites[0] if len(sites) == 1 and not measurement["features"] else None


def _op_in(case_id: str) -> str:
    return case_id.split("/")[1]


class _Span(NamedTuple):
    """The limits that one symptom needs in one case."""

    case_id: str
    ceiling: float
    share: float
    ranges: list[Range]


def _for_limits(failures: Sequence[Failure]) -> Iterator[Table]:
    """One entry for each op, with the ops and chains that are made of it.

    Ops whose only fault is the same special value share an entry.
    """
    measured = [(case_id, each) for case_id, each in failures if each["extents"]]
    symptoms: defaultdict[str, set[str]] = defaultdict(set)
    for _, each in measured:
        if site := _lone_site(each):
            symptoms[site["op"]].update(extent["symptom"] for extent in each["extents"])

    def cause_of(name: str) -> str:
        if symptoms[name].isdisjoint(MEASURABLE):
            return " ".join(sorted(symptoms[name]))
        inexact = {each for each, found in symptoms.items() if not found.isdisjoint(MEASURABLE)}
        return min([name, *inexact & parts_of(name)], key=lambda each: (len(parts_of(each)), each))

    causes: defaultdict[str, list[Failure]] = defaultdict(list)
    for case_id, each in measured:
        failing = [site["op"] for site in each["sites"] if site["op"] in symptoms]
        causes[cause_of(failing[0]) if failing else _op_in(case_id)].append((case_id, each))
    for group in causes.values():
        yield _entry(list(_limit_forms(group)))


def _limit_forms(failures: Sequence[Failure]) -> Iterator[Table]:
    spans: defaultdict[tuple[Any, ...], list[_Span]] = defaultdict(list)
    for case_id, each in failures:
        for extent in each["extents"]:
            site = _lone_site(each)
            general = site if site and _is_narrow(extent, site) else None
            unit = next((key for key in ("max_ulp", "max_abs") if key in extent), "")
            ranges = [(float(low), float(high)) for low, high in extent["input_range"]]
            ceiling = extent.get("max_ulp", extent.get("max_abs", 0.0))
            where = tuple(_selections([general])[0].items()) if general else ()
            key = where, extent["symptom"], unit, bool(ranges)
            spans[key].append(_Span(case_id, ceiling, extent["share"], ranges))

    for (where, symptom, unit, _), group in spans.items():
        for alike in _grouped(group, by_share=not where):
            cases = _one_or_list(span.case_id for span in alike)
            form = {**(dict(where) or {"cases": cases}), "symptom": symptom}
            if pairs := _union([each for span in alike for each in span.ranges]):
                form["input_range"] = pairs[0] if len(pairs) == 1 else pairs
            if unit:
                form[unit] = _above(alike[0].ceiling)
            if not where:
                form["max_share"] = min(1.0, _above(max(span.share for span in alike)))
            yield form


def _is_narrow(extent: Extent, site: Site) -> bool:
    """Whether the limits say enough to stand for the op in any graph, without a share."""
    if extent["symptom"] not in MEASURABLE:
        return bool(extent["input_range"]) or extent["symptom"] in ("zero-sign", "nan-changed")
    format = FORMATS.get(site["result_dtype"])
    if format is None:
        return False
    if "max_ulp" in extent:
        return extent["max_ulp"] < 2 ** (format.precision / 2)
    return "max_abs" in extent and bool(extent["input_range"])


def _grouped(spans: Iterable[_Span], by_share: bool) -> list[list[_Span]]:
    """Groups, each led by its highest ceiling, in which no span gets far more than it needs."""
    groups: list[list[_Span]] = []
    for span in sorted(spans, key=lambda span: (-span.ceiling, -span.share)):
        for group in groups:
            same_share = span.share / _ALIKE <= group[0].share <= span.share * _ALIKE
            if _ALIKE * span.ceiling >= group[0].ceiling and (same_share or not by_share):
                group.append(span)
                break
        else:
            groups.append([span])
    return groups


def _union(ranges: Sequence[Range]) -> list[Range]:
    merged: list[Range] = []
    for low, high in sorted(span for span in ranges if not math.isnan(span[0])):
        if merged and low <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        else:
            merged.append((low, high))
    return merged + [span for span in ranges if math.isnan(span[0])][:1]


def _above(measured: float) -> float:
    return rounded(measured * _HEADROOM, 2, ROUND_CEILING)
