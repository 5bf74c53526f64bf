"""tinygrad holds its device in global state, so these tests start it only in subprocesses."""

import importlib.util
import shutil
from pathlib import Path

import pytest

from conformance.support import cache


@pytest.fixture
def project(project):
    """With an empty cache of programs, and the user's toolchain."""
    folder = project.path / "cache"
    folder.mkdir()
    (folder / "toolchain").symlink_to(cache.directory() / "toolchain")
    project.env["CONFORMANCE_CACHE_DIR"] = str(folder)
    project.env.pop("CONFORMANCE_NO_CACHE", None)
    return project


class Copy:
    """A copy of an installed package, to edit."""

    def __init__(self, module, path):
        self.path = path
        shutil.copytree(Path(importlib.util.find_spec(module).origin).parent, path)

    def edit(self, name, old, new):
        text = (self.path / name).read_text(encoding="utf-8")
        assert old in text
        (self.path / name).write_text(text.replace(old, new), encoding="utf-8")


@pytest.fixture
def checkout(project):
    """The user's own tinygrad, on PYTHONPATH."""
    project.env["PYTHONPATH"] = str(project.path / "checkout")
    return Copy("tinygrad", project.path / "checkout" / "tinygrad")


@pytest.fixture
def our_source(project):
    """This project's backends, as the package `ours`."""
    project.env["PYTHONPATH"] = str(project.path / "checkout")
    return Copy("conformance.backends", project.path / "checkout" / "ours")
