"""Jinja, set up so that whatever a template prints is escaped."""

import functools
import re
from importlib import resources
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from conformance.support.text import counted

from . import diff_text, outcomes, overview, text


def render_template(name: str, **values: Any) -> str:
    return text.printable(_environment().get_template(f"{name}.jinja").render(values))


def _assets(*names: str) -> Markup:
    """Our own style sheets or scripts, joined for a page that must stand alone."""
    folder = resources.files(__package__) / "assets"
    return Markup("\n".join((folder / name).read_text("utf-8") for name in names))


def _breakable(name: str) -> Markup:
    """A name for a heading, which may wrap after its punctuation and never inside a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[:/._])", name))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(assets=_assets, meanings=overview.MEANINGS)
    environment.globals.update(diff_text=diff_text, outcomes=outcomes, overview=overview)
    environment.filters.update(
        breakable=_breakable,
        duration=text.duration,
        figure=text.figure,
        short_line=text.short_line,
        counted=counted,
        query=functools.partial(urlencode, safe="/", errors="replace"),
        thousands="{:,}".format,
        total=lambda counts: sum(counts.values()),
    )
    return environment
