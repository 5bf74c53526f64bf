"""From the text after `-b` to where an adapter is. Nothing here imports one."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path
from typing import cast

from .errors import UsageError
from .privacy import public_path

DEFAULT_BACKENDS = ("numpy", "ctypes", "gl", "lvp", "amd", "amd-rdna3")

_DOTTED = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


@dataclass(frozen=True)
class BackendSpec:
    """Where an adapter is, and how to build it."""

    name: str  # in results and commands
    source: str  # a module's name, or the path of a .py file
    attribute: str
    argument: str | None = None  # for the adapter's constructor

    @property
    def is_file(self) -> bool:
        return self.source.endswith(".py")


@cache
def _entry_points() -> EntryPoints:
    return cast(EntryPoints, entry_points().select())  # Python 3.11 has a class of its own


def registered(group: str) -> dict[str, EntryPoint]:
    """A group's entry points, by name in lower case."""
    return {entry.name.lower(): entry for entry in _entry_points().select(group=group)}


def suggestion(text: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a space before it. Empty if none is near."""
    nearest = difflib.get_close_matches(text.lower(), list(choices), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def find_backend(text: str) -> BackendSpec:
    """Resolve a name, `prefix:text`, `file.py:Name` or `package.module:Name`."""
    names = registered("conformance.backends")
    prefixes = registered("conformance.backend_prefixes")
    if entry := names.get(text.lower()):
        return BackendSpec(entry.name, entry.module, entry.attr)

    prefix, _, argument = text.partition(":")
    if entry := prefixes.get(prefix.lower()):
        if not argument:
            raise UsageError(f"the backend {text!r} is incomplete: write {entry.name}:NAME")
        return BackendSpec(f"{entry.name}:{argument}", entry.module, entry.attr, argument)

    source, _, attribute = text.rpartition(":")
    if text.endswith(".py"):
        raise UsageError(f"name the adapter's class too, as in {text}:MyBackend")
    if source.endswith(".py") and _DOTTED.fullmatch(attribute):
        path = Path(source).expanduser()
        if not path.is_file():
            raise UsageError(f"the adapter's file {source} does not exist")
        return BackendSpec(f"{public_path(path)}:{attribute}", str(path.resolve()), attribute)
    if _DOTTED.fullmatch(source) and _DOTTED.fullmatch(attribute):
        return BackendSpec(text, source, attribute)

    choices = [*names, *(f"{name}:{argument or '...'}" for name in prefixes)]
    raise UsageError(
        f"there is no backend {text!r}.{suggestion(text, choices)} Give one of "
        f"{', '.join(sorted(choices))}, file.py:Name or package.module:Name."
    )
