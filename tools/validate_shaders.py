"""Shows that glslang, the reference front end for GLSL, accepts the catalogue's shaders.

Mesa accepts some things that the specification does not, and a GPU's driver may not. No driver is
needed here. Exits 1 if a shader is rejected.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance import Unsupported
from conformance.backends.gl.backend import FEATURES
from conformance.backends.gl.plan import plan
from conformance.backends.gl.representation import REPRESENTATIONS
from conformance.graph.case import LEVELS
from conformance.run import catalogue

BATCH = 200


def shaders(patterns, level):
    """Each distinct source, with a case that needs it."""
    found = {}
    for graph, (case, *_) in catalogue.select(patterns, level).by_graph().items():
        if graph.features <= set(FEATURES) and graph.dtypes <= REPRESENTATIONS.keys():
            try:
                steps = plan(graph).steps
            except Unsupported:
                continue
            for step in steps:
                found.setdefault(step.source, case.id)
    return found


def complaints(glslang, files):
    """glslang's message for each file that it rejects. A batch that fails is halved."""
    done = subprocess.run([glslang, *files], capture_output=True, text=True)
    if done.returncode == 0:
        return {}
    if len(files) == 1:
        return {files[0]: done.stdout + done.stderr}
    half = len(files) // 2
    return complaints(glslang, files[:half]) | complaints(glslang, files[half:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("glslang", help="the program")
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--level", choices=LEVELS, default="standard")
    args = parser.parse_args()
    sources = shaders(args.patterns, args.level)
    with tempfile.TemporaryDirectory() as folder:
        cases = {}
        for number, (source, case) in enumerate(sources.items()):
            file = Path(folder, f"{number}.comp")
            file.write_text(source)
            cases[file] = case
        files, rejected = list(cases), {}
        for first in range(0, len(files), BATCH):
            rejected |= complaints(args.glslang, files[first : first + BATCH])
    for file, message in rejected.items():
        print(f"{cases[file]}:\n{message}")
    print(f"{len(sources):,} shaders, {len(rejected):,} rejected")
    return 1 if rejected or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
