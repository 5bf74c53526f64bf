"""An SVG badge for a backend."""

import unicodedata
from collections.abc import Sequence

from . import overview
from .history import Standing
from .templating import render_template
from .text import one_line

_RED = "#c0212f"
_VIOLET = "#6547c4"
_GREEN = "#157347"
_AMBER = "#96590a"
_BLUE = "#2456d6"
_GREY = "#5a6473"


def render(backend: str, standings: Sequence[Standing]) -> str:
    """The badge of one platform, or of the worst of several where the backend is available."""
    present = [each for each in standings if set(each.counts) - {"unavailable"}] or standings
    worst = max(present, key=_badness)
    message, colour = _message(worst)
    if len(present) > 1 and message != "unavailable":
        message += f" (worst of {len(present)} platforms)"
    kind = overview.kind(worst.record)
    label = one_line(backend, 40) + (f" ({one_line(kind, 20)})" if kind else "")
    return render_template(
        "badge.svg",
        label=label,
        message=message,
        colour=colour,
        label_width=_width(label),
        message_width=_width(message),
    )


def _badness(standing: Standing) -> tuple[int, bool, int, int]:
    counts = standing.counts
    return standing.failures, standing.incomplete, counts.get("known", 0), -counts.get("pass", 0)


def _message(standing: Standing) -> tuple[str, str]:
    counts = standing.counts
    parts = [f"{standing.failures:,} failing"] if standing.failures else []
    parts += [
        f"{counts[each]:,} {each}" for each in ("pass", "known", "compiled") if each in counts
    ]
    if not parts:
        return "nothing checked" if standing.record["available"] else "unavailable", _GREY
    message = ", ".join(parts + ["incomplete"] * standing.incomplete)
    if standing.failures:
        return message, _RED
    if standing.incomplete:
        return message, _VIOLET
    if "known" in counts:
        return message, _AMBER
    return message, _GREEN if "pass" in counts else _BLUE


def _width(text: str) -> int:
    """About the width in pixels of 11px Verdana. The badge fits the text to it exactly."""

    def of(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in ("W", "F") or letter in "mwMW":
            return 10.5
        return 4 if letter in " ,.:()-fijlrt" else 6.8

    return round(sum(map(of, text)))
