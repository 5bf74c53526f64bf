"""People publish their results, so these hold no secret, user name, host name or home path."""

import getpass
import os
import platform
import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

# These identify nobody, and some are ordinary words, as in "square root".
_GENERIC = {
    *("root", "user", "admin", "runner", "test"),
    *("host", "localhost", "ubuntu", "debian", "linux"),
}
_SECRET_NAME = re.compile(
    r"TOKENS?(?![A-Z])|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|KEY(?![A-Z])"
    r"|(?<![A-Z])(AUTH|AUTHORIZATION|PASS|PAT|DSN|WEBHOOK)(?![A-Z])"
)
# Under any name: a long word of mixed letters and digits, or a URL with a password in it.
_SECRET_VALUE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+=-]{24,}|\w+://[^/@]*:[^/@]+@.*")
_SHORTEST_SECRET = 6  # a shorter value is a setting, such as "1" or "false"


@lru_cache(maxsize=256)  # a run repeats a few reasons thousands of times
def scrub(text: str) -> str:
    """The text with this machine's names and secrets taken out, and valid as UTF-8."""
    for pattern, replacement in _rules():
        text = pattern.sub(replacement, text)
    return text if text.isascii() else text.encode(errors="replace").decode()


def shorten(text: str, limit: int) -> str:
    """The start of the text, scrubbed first, since half a name would no longer be recognised."""
    text = scrub(text)
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n... and {len(text) - limit:,} more characters"


def public_path(path: Path) -> str:
    """A path to publish, which still leads to the file from the current folder if one can."""
    path = Path(os.path.normpath(path.absolute()))
    if path.is_relative_to(Path.cwd()):
        return path.relative_to(Path.cwd()).as_posix()
    public = scrub(str(path))
    if "<" in public:  # it has a private name in it, which the way from here may not have
        with suppress(ValueError):  # it is on another drive
            public = scrub(os.path.relpath(path))
    return public.replace(os.sep, "/")


@cache
def _rules() -> list[tuple[re.Pattern[str], str]]:
    rules = [*_secret_rules(), *_home_rules(), *_name_rules()]
    return [(re.compile(pattern, re.IGNORECASE), replacement) for pattern, replacement in rules]


def _secret_rules() -> list[tuple[str, str]]:
    secrets: dict[str, str] = {}
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name.upper()) or _SECRET_VALUE.fullmatch(value):
            for line in map(str.strip, value.splitlines()):  # a key may be quoted in part
                secrets |= dict.fromkeys([line, repr(line)[1:-1]], re.sub(r"\W", "_", name))
    texts = [text for text in _longest_first(set(secrets)) if len(text) >= _SHORTEST_SECRET]
    return [(re.escape(text), f"<{secrets[text]}>") for text in texts]


def _home_rules() -> list[tuple[str, str]]:
    with suppress(RuntimeError):
        home = Path.home()
        # The last is how a Windows path looks in an exception's message.
        forms = {str(home), str(home.resolve()), home.as_posix(), repr(str(home))[1:-1]}
        if home != home.parent:
            return [(rf"{re.escape(form)}(?![\w-])", "~") for form in _longest_first(forms)]
    return []


def _name_rules() -> list[tuple[str, str]]:
    host = platform.node()
    names = dict.fromkeys(_longest_first({host, host.partition(".")[0]}), "<host>")
    with suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        names[getpass.getuser()] = "<user>"
    rules = []
    for name, replacement in names.items():
        word = re.escape(name)
        if len(name) > 2 and name.lower() not in _GENERIC:
            rules.append((rf"(?<![^\W_]){word}(?![^\W_])", replacement))
        elif name:
            rules.append((rf"\b{word}(?=@)|(?<=@){word}\b", replacement))
    return rules


def _longest_first(texts: set[str]) -> list[str]:
    return sorted(texts, key=len, reverse=True)
