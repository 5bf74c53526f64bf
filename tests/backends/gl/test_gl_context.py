"""The choice of driver. A process holds one, so each test starts another."""

import os
import subprocess
import sys

import pytest

from conformance.support import toolchain

PROBE = """
import sys
{prelude}
from conformance import Unavailable
from conformance.backends.gl import GLBackend
try:
    capabilities = GLBackend({device!r}).probe()
    print(capabilities.device, capabilities.driver, capabilities.kind, capabilities.profile)
except Unavailable as error:
    print("unavailable:", error.reason, "remedy:", error.remedy)
assert "tinygrad" not in sys.modules
"""

NO_SYSTEM_DRIVER = {"__EGL_VENDOR_LIBRARY_FILENAMES": os.devnull}
linux = pytest.mark.skipif(sys.platform != "linux", reason="EGL is used only on Linux")
fetched = pytest.mark.skipif(not toolchain.mesa(), reason="needs `conformance setup --mesa`")


def probe(choice="", device="", prelude="", **variables):
    environment = os.environ | {"CONFORMANCE_GL": choice} | variables
    command = [sys.executable, "-c", PROBE.format(prelude=prelude, device=device)]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_the_systems_driver_comes_first():
    system, chosen = probe("system"), probe()
    assert "relaxed" in chosen
    assert "(conda-forge)" in chosen if "unavailable" in system else chosen == system


@fetched
def test_the_fetched_mesa_can_be_forced():
    answer = probe("bundled")
    assert "llvmpipe" in answer
    assert "(conda-forge) software" in answer


@fetched
def test_the_fetched_mesa_stands_in_for_a_missing_driver():
    assert "(conda-forge)" in probe(**NO_SYSTEM_DRIVER)
    assert "unavailable: the system gives no" in probe("system", **NO_SYSTEM_DRIVER)


@linux
@pytest.mark.parametrize("choice", ["", "bundled"])
def test_with_no_driver_there_is_a_remedy(choice, tmp_path):
    answer = probe(choice, CONFORMANCE_CACHE_DIR=str(tmp_path), **NO_SYSTEM_DRIVER)
    assert answer.startswith("unavailable:")
    assert "conformance setup --mesa" in answer


def test_an_unknown_choice_is_named():
    assert "unavailable: CONFORMANCE_GL is 'mesa'" in probe("mesa")


def test_without_moderngl_there_is_a_remedy():
    answer = probe(prelude="sys.modules['moderngl'] = None")
    assert answer.startswith("unavailable: moderngl cannot be imported")
    assert "pip install moderngl" in answer or sys.platform == "darwin"


@linux
def test_a_device_is_chosen_by_its_number_and_never_replaced():
    choice = "bundled" if "(conda-forge)" in probe() else ""
    assert "relaxed" in probe(choice, device="0")
    assert probe(device="99").startswith("unavailable: EGL device 99 gives no")
    assert probe(device="nvidia").startswith("unavailable: 'nvidia' is not the number")
