"""What a tinygrad-based backend says of itself: absent, broken, or how it is set up."""

import json
import platform
import re
from pathlib import Path

import pytest

from conformance import Unavailable
from conformance.backends.amd import hardware
from conformance.support.discovery import find_backend
from conformance.support.errors import UsageError
from conformance.worker import Worker

ADD = "binary/add/float32/3-ordinary"


def probe(project, *backends):
    return json.loads(project.conformance("backends", "--json", *backends).out)


@pytest.mark.parametrize(
    "broken", ['f"({a} plus {b})"', "{}[a]"], ids=["clang refuses", "the renderer raises"]
)
def test_a_backend_that_is_present_and_broken_fails_the_run(project, checkout, broken):
    checkout.edit("renderer/cstyle.py", 'f"({a}+{b})"', broken)
    done = project.conformance("run", ADD, "-b", "ctypes", "-j", "1")
    assert done.status == 1
    row = project.rows("ctypes")[ADD]
    assert row["status"] == "error"
    assert "even an addition does not compile" in row["findings"][0]["message"]


def test_without_tinymesa_its_backends_are_unavailable_with_a_remedy(project, checkout):
    checkout.edit("runtime/autogen/mesa.py", "'tinymesa", "'absent")
    for record in probe(project, "lvp", "nak").values():
        assert not record["available"]
        assert "tinymesa cannot be loaded" in record["reason"]
        assert "conformance setup" in record["remedy"]


def test_settings_and_cpu_features_are_recorded(project):
    project.env |= {"NOOPT": "1", "EMULATED_DTYPES": "long", "CACHEDB": "/private/cache.db"}
    on_cpu, emulated = (r["versions"] for r in probe(project, "ctypes", "amd-rdna3").values())
    assert on_cpu["tinygrad settings"] == "EMULATED_DTYPES=long NOOPT=1"
    assert "cpu features" not in emulated
    if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
        flags = Path("/proc/cpuinfo").read_text(encoding="utf-8").split()
        assert ("+f16c" if "f16c" in flags else "-f16c") in on_cpu["cpu features"].split()


def test_a_device_claims_float64_only_if_its_renderer_has_it():
    for name, claimed in (("tinygrad:NULL:WGSL", False), ("tinygrad:NULL", True)):
        with Worker(find_backend(name)) as worker:
            dtypes = worker.probe().dtypes
        assert ("float64" in dtypes, "int64" in dtypes) == (claimed, True)


@pytest.mark.parametrize(("name", "profile"), [("CL", "strict"), ("WEBGPU", "relaxed")])
def test_opencl_and_webgpu_give_versions_that_a_deviation_can_pin(project, name, profile):
    (record,) = probe(project, f"tinygrad:{name}").values()
    if not record["available"]:
        pytest.skip(record["reason"])
    assert record["profile"] == profile
    assert re.search(r"\d+\.\d+", record["driver"])
    assert re.match(r"OpenCL \d|Dawn \(", record["compiler"])


def test_webgpu_with_no_driver_is_unavailable(project):
    pytest.importorskip("pydawn")
    project.env["VK_DRIVER_FILES"] = "/dev/null"
    (record,) = probe(project, "tinygrad:WEBGPU").values()
    assert not record["available"]
    assert "found no driver" in record["reason"]


def test_amd_takes_the_gpu_that_is_asked_for(tmp_path):
    (tmp_path / "dev/dri").mkdir(parents=True)
    (tmp_path / "dev/kfd").touch()
    (tmp_path / "dev/dri/renderD128").touch()
    for number, (gpu_id, version) in enumerate([(0, 0), (7, 110000), (8, 120001)]):
        node = tmp_path / f"sys/devices/virtual/kfd/kfd/topology/nodes/{number}"
        node.mkdir(parents=True)
        (node / "gpu_id").write_text(str(gpu_id))
        (node / "properties").write_text(f"gfx_target_version {version}\ndrm_render_minor 128")

    assert hardware.find_gpu(tmp_path, 1) == "gfx1201"
    assert hardware.HardwareBackend("1").dev == "KFD:1+AMD:LLVM"
    with pytest.raises(Unavailable, match="no GPU 2") as caught:
        hardware.find_gpu(tmp_path, 2)
    assert caught.value.remedy == "choose from amd:0, amd:1"
    with pytest.raises(UsageError, match="as in amd:1"):
        hardware.HardwareBackend("second")
