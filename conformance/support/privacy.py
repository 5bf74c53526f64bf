"""People publish their results, so these hold no user name, host name or home path."""

import getpass
import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

# These identify nobody, and some are ordinary words, as in "square root".
_GENERIC = {"root", "user", "admin", "runner", "test", "localhost", "ubuntu", "debian", "linux"}


def scrub(text: str) -> str:
    """The text with this machine's names taken out, and valid as UTF-8."""
    for pattern, replacement in _rules():
        text = pattern.sub(replacement, text)
    return text if text.isascii() else text.encode(errors="replace").decode()


def public_path(path: Path) -> str:
    """A path to publish: from the current folder if it is inside, else from `~` if it can be."""
    path = Path(os.path.normpath(path.absolute()))
    if path.is_relative_to(Path.cwd()):
        return path.relative_to(Path.cwd()).as_posix()
    return scrub(str(path)).replace(os.sep, "/")


@cache
def _rules() -> list[tuple[re.Pattern[str], str]]:
    rules = []
    with suppress(RuntimeError):
        home = Path.home()
        # The last is how a Windows path looks in an exception's message.
        forms = {str(home), str(home.resolve()), home.as_posix(), repr(str(home))[1:-1]}
        if home != home.parent:
            rules += [(rf"{re.escape(form)}(?![\w-])", "~") for form in _longest_first(forms)]

    host = platform.node()
    names = dict.fromkeys(_longest_first({host, host.partition(".")[0]}), "<host>")
    with suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        names[getpass.getuser()] = "<user>"
    for name, replacement in names.items():
        word = re.escape(name)
        if len(name) > 2 and name.lower() not in _GENERIC:
            rules.append((rf"(?<![^\W_]){word}(?![^\W_])", replacement))
        elif name:
            rules.append((rf"\b{word}(?=@)|(?<=@){word}\b", replacement))
    return [(re.compile(pattern), replacement) for pattern, replacement in rules]


def _longest_first(texts: set[str]) -> list[str]:
    return sorted(texts, key=len, reverse=True)
