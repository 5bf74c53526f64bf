"""`tinygrad:CPU` on a copy of tinygrad that is changed as it is imported.

`Mutant` has the change that the variable MUTANT names. `Surveyed` has none, and writes what each
graph reaches into the folder that SURVEY names.
"""

import ast
import builtins
import importlib.machinery
import importlib.util
import json
import os
import sys
import time
from pathlib import Path

import sites
from wcmatch import glob

from conformance.backends.tinygrad.compilers import Compiler
from conformance.backends.tinygrad.device import DeviceBackend

TINYGRAD = Path(importlib.util.find_spec("tinygrad").origin).parent
FILES = {
    file: part
    for part, pattern in sites.PARTS.items()
    for file in sorted(glob.glob(pattern, root_dir=TINYGRAD, flags=glob.BRACE))
}


def parsed(file):
    tree = ast.parse((TINYGRAD / file).read_bytes())
    return tree, sites.sites(file, tree)


class _Importer(importlib.machinery.PathFinder):
    """Gives these files the trees that `edit` makes of them."""

    def __init__(self, files, edit):
        self._files = {str(TINYGRAD / file): file for file in files}
        self._edit = edit

    def find_spec(self, name, path=None, target=None):
        spec = super().find_spec(name, path, target)
        if not spec or spec.origin not in self._files:
            return None
        tree = self._edit(*parsed(self._files[spec.origin]))
        spec.loader.get_code = lambda name: compile(tree, spec.origin, "exec")
        return spec


class _Edited(DeviceBackend):
    def __init__(self, files, edit):
        super().__init__("CPU")
        sys.meta_path.insert(0, _Importer(files, edit))

    def identify_compiler(self):
        """With no fingerprint nothing is cached, so each graph goes through the edited code."""
        return Compiler(super().identify_compiler().description, None)


class Mutant(_Edited):
    def __init__(self):
        name = os.environ["MUTANT"]

        def edit(tree, found):
            return sites.with_change(tree, next(site for site in found if site.name == name))

        super().__init__([name.partition(":")[0]], edit)


class Surveyed(_Edited):
    def __init__(self):
        super().__init__(FILES, sites.with_watches)
        self._watch = builtins.mutation_watch = sites.Watch()
        self._matchers, self._fired, self._offered = set(), set(), set()
        self._file = Path(os.environ["SURVEY"], f"{os.getpid()}.jsonl")

    def register_device(self):
        """Note each rule that fires, by matching as tinygrad's own tracking does."""
        from tinygrad.uop.ops import PatternMatcher

        def rewrite(matcher, uop, ctx=None):
            self._matchers.add(matcher)
            if entries := matcher.pdict.get(uop.op):
                operands = {each.op for each in uop.src}
                for pattern, match, needed in entries:
                    new = match(uop, ctx) if needed <= operands else None
                    if new is not None and new is not uop:
                        self._fired.add(pattern)
                        return new
            return None

        PatternMatcher.rewrite = rewrite

    def generate(self, graph, **options):
        return self._noted(graph, super().generate, graph, **options)

    def compile(self, graph):
        return _Noting(self._noted(graph, super().compile, graph), self, graph)

    def _noted(self, graph, function, *args, **sizes):
        start = time.process_time()
        try:
            return function(*args, **sizes)
        finally:
            offered = {pattern for matcher in self._matchers for pattern, _ in matcher.patterns}
            line = {
                "graph": graph.digest,
                "seconds": time.process_time() - start,
                "differed": list(self._watch.differed),
                "evaluated": list(self._watch.evaluated),
                "fired": _rules(self._fired),
                "offered": _rules(offered - self._offered),
            }
            with self._file.open("a", encoding="utf-8") as file:
                print(json.dumps(line), file=file)
            self._offered |= offered
            for each in (self._watch.differed, self._watch.evaluated, self._fired, self._matchers):
                each.clear()


class _Noting:
    """A kernel whose calls are surveyed too, since a graph with features compiles in them."""

    def __init__(self, kernel, backend, graph):
        self._kernel, self._backend, self._graph = kernel, backend, graph

    def __call__(self, *inputs, **sizes):
        return self._backend._noted(self._graph, self._kernel, *inputs, **sizes)

    def __getattr__(self, name):
        return getattr(self._kernel, name)


def _rules(patterns):
    """Each by its file and line, if that is among the files that are changed."""
    locations = {pattern.location for pattern in patterns}
    places = [(file.removeprefix(f"{TINYGRAD}/"), line) for file, line in locations]
    return [f"{file}:{line}" for file, line in places if file in FILES]
