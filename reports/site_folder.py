"""The folder of a site: the runs that it holds already, and putting a new build in their place."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.run.report import interrupts_ignored
from conformance.support.errors import UsageError
from conformance.support.folders import LIST, OutputFolder, check_writable

_TOP_FILES = ("index.html", "matrix.html", "arithmetic.html", "compatibility.md")
_FOLDERS = ("platforms", "badges")
_RESULTS = re.compile(r"(platforms/[^/]+/)(?:(?:run-\d+/)?results|measurements-\d+)\.json")
# The names of our other files, and what each begins with, for a site that has no list of them.
_SIGNATURES = {
    r"(platforms/[^/]+/(run-\d+/)?)?(index|matrix|arithmetic|history|changes)\.html": (
        rb"Backend conformance</title>\s*<style>\s*/\* Colours, type, and the parts"
    ),
    r"badges/.*\.svg": rb'</title>\s*<clipPath id="corners">',
    r"compatibility\.md": rb"\A\| Platform \|",
}


class SiteFolder:
    def __init__(self, path: Path) -> None:
        """Raises UsageError if a site cannot be written here."""
        self.path = path
        self._has_list = (path / LIST).exists()
        self._folder = OutputFolder(path, self._is_from_an_unlisted_site)
        check_writable(path, *_TOP_FILES)
        self._folder.check(*_TOP_FILES)
        if (path / "results.json").exists() and (path / "summary.md").exists():
            raise UsageError(f"{path} holds the report of one run: choose another --out")

    def results_files(self) -> list[Path]:
        """Those of the earlier site, which are its history."""
        return [self.path / name for name in self._our_files() if _RESULTS.fullmatch(name)]

    @contextmanager
    def rebuilding(self) -> Iterator[Path]:
        """An empty folder to build in. The earlier site stays as it is until that has succeeded."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            build = Path(tempfile.mkdtemp(prefix=".building-", dir=self.path))
        except OSError as error:
            raise UsageError(f"cannot write to {self.path}: {error.strerror}") from None
        try:
            yield build
            names = list(_files_below(build, "."))
            for name in names:
                check_writable((self.path / name).parent, Path(name).name)
            self._folder.check(*names)
        except BaseException:
            shutil.rmtree(build, ignore_errors=True)
            raise
        with interrupts_ignored():
            self._move_in(build, names)

    def _move_in(self, build: Path, names: list[str]) -> None:
        # An unlisted badge that this build lacks may be a copy that the site's owner made.
        ours = [n for n in self._our_files() if self._has_list or n in names or n[-4:] != ".svg"]
        try:
            self._folder.remove(*ours)
            for name in names:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (build / name).replace(self.path / name)
                self._folder.adopt(name)
            (self.path / ".nojekyll").touch()
        except (OSError, UsageError) as error:
            raise UsageError(f"{error}. The rest of the site is in {build}") from None
        shutil.rmtree(build, ignore_errors=True)

    def _our_files(self) -> list[str]:
        below = (name for folder in _FOLDERS for name in _files_below(self.path, folder))
        return [name for name in (*_TOP_FILES, *below) if self._folder.owns(name)]

    def _is_from_an_unlisted_site(self, file: Path) -> bool:
        name = file.relative_to(self.path).as_posix()
        if self._has_list:
            return False
        if results := _RESULTS.fullmatch(name):
            return self._folder.owns(f"{results[1]}history.html")
        for pattern, signature in _SIGNATURES.items():
            if re.fullmatch(pattern, name):
                with file.open("rb") as opened:
                    return bool(re.search(signature, opened.read(65_536)))
        return False


def _files_below(root: Path, folder: str) -> Iterator[str]:
    for path in sorted((root / folder).rglob("*")):
        if path.is_file():
            yield path.relative_to(root).as_posix()
