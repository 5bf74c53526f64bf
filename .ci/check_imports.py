"""Run import-linter on the package as it is installed, with the three spokes inside the core."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

with tempfile.TemporaryDirectory() as folder:
    shutil.copytree(ROOT / "conformance", Path(folder, "conformance"))
    for spoke in ("backends", "cases", "reports"):
        shutil.copytree(ROOT / spoke, Path(folder, "conformance", spoke))
    command = ["lint-imports", "--no-cache", str(ROOT / "pyproject.toml")]
    sys.exit(subprocess.call(command, cwd=folder))
