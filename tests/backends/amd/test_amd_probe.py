"""The hardware probe, on made-up copies of /sys and /dev."""

import os
import sys

import pytest

from conformance import Unavailable
from conformance.backends.amd import HardwareBackend, hardware

NODES = "sys/devices/virtual/kfd/kfd/topology/nodes"


def add_node(root, number, gpu_id, version=0, minor=0):
    node = root / NODES / str(number)
    node.mkdir(parents=True)
    (node / "gpu_id").write_text(f"{gpu_id}\n")
    (node / "properties").write_text(
        f"cpu_cores_count 0\ngfx_target_version {version}\ndrm_render_minor {minor}\n"
    )
    return node


@pytest.fixture
def root(tmp_path):
    """A machine with the driver loaded, whose only node so far is its CPU."""
    (tmp_path / "dev/dri").mkdir(parents=True)
    (tmp_path / "dev/kfd").touch()
    (tmp_path / "dev/dri/renderD128").touch()
    add_node(tmp_path, 0, gpu_id=0)
    return tmp_path


def refusal(root):
    with pytest.raises(Unavailable) as caught:
        hardware.find_gpu(root)
    assert caught.value.remedy
    return caught.value


@pytest.mark.parametrize(
    ("version", "arch"), [(110000, "gfx1100"), (120001, "gfx1201"), (90402, "gfx942")]
)
def test_finds_the_architecture(root, version, arch):
    add_node(root, 1, 4711, version, 128)
    assert hardware.find_gpu(root) == arch


def test_takes_the_first_gpu_that_this_container_may_see(root):
    (add_node(root, 1, 4711, 90402, 129) / "gpu_id").unlink()
    add_node(root, 2, 4712, 110000, 128)
    add_node(root, 10, 4713, 120001, 128)
    assert hardware.find_gpu(root) == "gfx1100"


def test_no_driver(tmp_path):
    error = refusal(tmp_path)
    assert error.reason == "there is no /dev/kfd"
    assert "amd-rdna3" in error.remedy


def test_a_container_without_the_device(root):
    (root / "dev/kfd").unlink()
    assert "--device /dev/kfd" in refusal(root).remedy


def test_a_driver_without_a_gpu(root):
    assert "no GPU" in refusal(root).reason


def test_a_gpu_that_tinygrad_does_not_run_on(root):
    add_node(root, 1, 4711, 90010, 128)
    assert "gfx90a" in refusal(root).reason


def test_properties_that_lack_the_version(root):
    (add_node(root, 1, 4711) / "properties").write_text("simd_count 4\n")
    assert "KFD node 1" in refusal(root).reason


@pytest.mark.parametrize("device", ["/dev/kfd", "/dev/dri/renderD128"])
def test_a_device_that_the_user_may_not_open(root, monkeypatch, device):
    add_node(root, 1, 4711, 110000, 128)
    # Permission bits would not stop root, who often runs tests.
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).endswith(device))
    error = refusal(root)
    assert device in error.reason
    assert "render" in error.remedy


def test_opens_no_device(root):
    add_node(root, 1, 4711, 110000, 128)
    opened, listening = [], True
    sys.addaudithook(lambda event, args: listening and event == "open" and opened.append(args[0]))
    hardware.find_gpu(root)
    listening = False  # a hook cannot be removed
    ours = [str(path) for path in opened if str(path).startswith(str(root))]
    assert ours
    assert all(path.startswith(str(root / "sys")) for path in ours)


def test_tinygrad_is_not_started_without_a_gpu(root, monkeypatch):
    find_gpu = hardware.find_gpu
    monkeypatch.setattr(hardware, "find_gpu", lambda number: find_gpu(root, number))
    monkeypatch.setattr(HardwareBackend, "start", lambda self: pytest.fail("started"))
    with pytest.raises(Unavailable, match="no GPU"):
        HardwareBackend().probe()
