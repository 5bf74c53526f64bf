"""Importing users' adapters and case files."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from packaging.version import Version

_SUITE = str(Path(__file__).parents[1])


def import_module(name: str) -> ModuleType:
    """Import an installed module, or else one in the current folder."""
    if importlib.util.find_spec(name.partition(".")[0]):
        return importlib.import_module(name)
    with _importing_from(Path.cwd()):
        return importlib.import_module(name)


def import_file(path: Path) -> ModuleType:
    """Import a file, which can then import its neighbours and what is in the current folder."""
    path = path.resolve()
    root = path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier() and root != root.parent:
        root = root.parent
    # A name of its own, so that a file called numpy.py replaces nothing.
    name = f"_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}".replace(".", "_")
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    module.__package__ = ".".join(path.parent.relative_to(root).parts)
    with _importing_from(root, path.parent, Path.cwd()):
        exec(compile(path.read_bytes(), str(path), "exec"), module.__dict__)
    return module


def library_problem(module: str, oldest: str) -> str | None:
    """Why an optional library cannot be used, if it is missing or older than `oldest`."""
    try:
        version = importlib.import_module(module).__version__
    except ImportError as error:
        return f"cannot import {module}: {error}"
    # A nightly build or a release candidate counts as the release that it leads to.
    if Version(Version(version).base_version) < Version(oldest):
        return f"{module} {version} is too old: {oldest} or later is needed"
    return None


def describe_exception(error: BaseException) -> str:
    """An exception in a line, with the innermost place outside the suite that it came through."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_SUITE, "<", importlib.__file__))
    ]
    if not frames or isinstance(error, SyntaxError):  # which names its own place
        return text
    return f"{text} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"


@contextmanager
def _importing_from(*folders: Path) -> Iterator[None]:
    """Import source that the user may be editing, from these folders."""
    # The folders go last, so that nothing in them hides an installed package.
    sys.path += [folder for folder in map(str, dict.fromkeys(folders)) if folder not in sys.path]
    importlib.invalidate_caches()
    # Bytecode is checked by size and whole seconds, so it can outlive a quick edit.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before
