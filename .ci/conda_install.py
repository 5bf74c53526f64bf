"""Install programs from conda-forge without conda: conda_install.py FOLDER NAME=VERSION..."""

import asyncio
import os
import sys
import traceback

import rattler


async def install(folder: str, *specs: str) -> None:
    system = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], specs, virtual_packages=system)
    await rattler.install(packages, folder, show_progress=False)


if __name__ == "__main__":
    # rattler's threads cannot be joined, and shutting Python down under them can crash. So the
    # process ends without a shutdown, after a failure too.
    # https://github.com/PyO3/pyo3-async-runtimes/issues/40
    try:
        asyncio.run(install(*sys.argv[1:]))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
