"""Install programs from conda-forge without conda: conda_install.py FOLDER NAME=VERSION..."""

import asyncio
import os
import sys

import rattler


async def install(folder: str, *specs: str) -> None:
    system = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], specs, virtual_packages=system)
    await rattler.install(packages, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # rattler's threads may still be in Python, and shutting it down under them can crash:
    # https://github.com/PyO3/pyo3-async-runtimes/issues/40
    os._exit(0)
