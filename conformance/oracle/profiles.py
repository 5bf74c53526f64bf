"""Finding a profile by its name, or reading it from a file."""

import tomllib
from dataclasses import fields, replace
from pathlib import Path

from ..graph.dtypes import FLOATS
from ..graph.profile import PROFILES, Profile
from ..ops import ELEMENTWISE
from ..support.discovery import suggestion
from ..support.errors import UsageError
from ..support.textfiles import read_text

ProfileSource = str | Path | Profile

_KEYS = [each.name for each in fields(Profile)]


def find_profile(source: ProfileSource) -> Profile:
    """A bundled profile, the one in a TOML file, or a record once checked. Raises UsageError."""
    if isinstance(source, Profile):
        return _checked(source, f"the profile {source}")
    if bundled := PROFILES.get(str(source).lower()):
        return bundled
    if not Path(source).suffix and not Path(source).exists():
        raise UsageError(
            f"there is no profile {str(source)!r}.{suggestion(str(source), PROFILES)} "
            f"Give one of {', '.join(PROFILES)}, or a TOML file."
        )
    try:
        table = tomllib.loads(read_text(source))
        for key in table.keys() - set(_KEYS):
            hint = suggestion(key, _KEYS) or f" The keys are {', '.join(_KEYS)}."
            raise ValueError(f"unknown key {key!r}.{hint}")
        profile = Profile(str(table.pop("name", Path(source).stem)), **table)
    except ValueError as error:
        raise UsageError(f"{source}: {error}") from None
    return _checked(profile, str(source))


def _checked(profile: Profile, where: str) -> Profile:
    if PROFILES.get(profile.name.lower(), profile) != profile:
        profile = replace(profile, name=f"own-{profile}")  # it must not pass for the bundled one
    for key in profile.bounds:
        name, _, dtype = key.partition("/")
        if name not in ELEMENTWISE:
            hint = suggestion(name, ELEMENTWISE)
            raise UsageError(f"{where}: {name!r} in `bounds` is not an elementwise op.{hint}")
        if dtype not in ("", *FLOATS):
            raise UsageError(f"{where}: {dtype!r} in `bounds` is not one of {', '.join(FLOATS)}")
    return profile
