"""`tinygrad:<DEV>` on tinygrad's devices, on a user's own, and on a user's checkout.

`nox -s old-tinygrad` runs this file on the older releases that are supported.
"""

import json
import subprocess
from importlib.metadata import version

import pytest

ADD = "binary/add/float32/3-ordinary"
only_0_14 = pytest.mark.skipif(
    not version("tinygrad").startswith("0.14."), reason="it needs the private API of 0.14"
)

# tinygrad's CPU device with a renderer that edits the C of additions, in a way set by the length.
OWN_DEVICE = """
from tinygrad.runtime.ops_cpu import CPUDevice

EDITS = {
    "data0_2+": ("}", "  data0_2[2] = 0;\\n}"),
    "data0_3+": ("< 3;", "< 2;"),
    "data0_7+": ("}", "  data1_7[4] = 0;\\n}"),
}

class MineDevice(CPUDevice):
    def __init__(self, device):
        super().__init__(device)
        render = self.renderer.render

        def edited(uops):
            source = render(uops)
            for mark, (old, new) in EDITS.items():
                if mark in source:
                    source = new.join(source.rsplit(old, 1))
            return source

        self.renderer.render = edited
"""


def run(project, backend, *patterns):
    done = project.conformance("run", *patterns, "-b", backend, "-j", "1")
    assert done.status in (0, 1), done.out + done.err
    return project.rows(backend)


def probe(project, *backends):
    return json.loads(project.conformance("backends", "--json", *backends).out)


@only_0_14
def test_a_device_of_ones_own_needs_no_adapter_and_its_stray_writes_are_caught(project):
    project.write("ops_mine.py", OWN_DEVICE)
    cases = [f"binary/add/float32/{length}-ordinary" for length in (1, 2, 3, 7)]
    right, overrun, unwritten, changed = map(run(project, "tinygrad:MINE", *cases).get, cases)
    assert right["status"] == "pass"
    assert "wrote past the end of the output: bytes 8 to 11" in overrun["findings"][0]["message"]
    assert "changed input 0 at element 4" in changed["findings"][0]["message"]
    assert unwritten["worst"]["index"] == [2]
    assert "0x1.f6f6f6p+119" in unwritten["worst"]["got"]  # the poison

    project.write("ops_mine.py", OWN_DEVICE.replace("data0_3+", "mended"))
    assert run(project, "tinygrad:MINE", ADD)[ADD]["status"] == "pass"


@only_0_14
def test_a_checkout_is_what_is_tested_and_an_edit_to_its_renderer_takes_effect(project, checkout):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=checkout.path.parent, text=True).strip()

    project.write("checkout/pyproject.toml", '[project]\nname = "tinygrad"\nversion = "0.14.9"\n')
    project.write("checkout/.gitignore", "__pycache__\nautogen\n")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    commit = git("rev-parse", "HEAD")

    assert run(project, "tinygrad:CPU", ADD)[ADD]["status"] == "pass"
    versions = project.results()["backends"]["tinygrad:CPU"]["versions"]
    assert (versions["tinygrad"], versions["tinygrad commit"]) == ("0.14.9", commit)

    subtracts = 'f"({a}-{b})" if dtype == dtypes.float else f"({a}+{b})"'
    checkout.edit("renderer/cstyle.py", 'f"({a}+{b})"', subtracts)
    assert run(project, "tinygrad:CPU", ADD)[ADD]["status"] == "fail"
    versions = project.results()["backends"]["tinygrad:CPU"]["versions"]
    assert versions["tinygrad commit"] == f"{commit} (modified)"


FEATURE_CASES = """
import numpy as np
from conformance import Case, Graph, Size, Update, op, tensor

def cases():
    x, rows = tensor(0, (4,), "int32"), tensor(0, (Size("n", 1, 4),), "int32")
    twice = op("add", x, x)
    graphs = {
        "outputs": Graph([twice, op("negative", x)]),
        "updates": Graph(op("sum", x), [Update(x, twice)]),
        "replay": Graph(twice, replay=True),
        "dynamic": Graph(op("sum", rows)),
        "devices": Graph(op("sum", op("shard", x, axis=0, devices=2))),
        "schedules": Graph(op("sum", x), seed=0),
    }
    for name, graph in graphs.items():
        yield Case(f"mine/add/int32/{name}", graph, lambda random: [np.int32([1, 2, 3, 5])])
"""


@pytest.mark.parametrize(
    ("renamed", "lost"),
    [("compile_linear", {"memory-checks"}), ("do_to_program", {"listings", "schedules"})],
)
def test_a_renamed_internal_leaves_the_features_running_and_names_what_is_lost(
    project, checkout, renamed, lost
):
    for file in checkout.path.rglob("*.py"):
        if "autogen" not in file.parts and renamed in file.read_text(encoding="utf-8"):
            checkout.edit(file, renamed, "another_name")
    project.write("mine.py", FEATURE_CASES)
    command = ["run", "mine", "--cases", "mine.py", "-b", "tinygrad:CPU", "-j", "1"]

    done = project.conformance(*command)
    assert done.status == 3, done.out
    lost_here = set(project.results()["backends"]["tinygrad:CPU"]["lost"])
    assert lost_here == lost if version("tinygrad").startswith("0.14.") else lost_here >= lost
    assert all(f"has lost {name}" in done.out for name in lost)
    statuses = {case: row["status"] for case, row in project.rows("tinygrad:CPU").items()}
    assert statuses.pop("mine/add/int32/schedules") == (
        "unsupported" if "schedules" in lost_here else "pass"
    )
    assert set(statuses.values()) == {"pass"}


@only_0_14
def test_our_own_backends_need_the_private_api_and_say_so(project, checkout):
    checkout.edit("tensor.py", "schedule_linear", "another_name")
    for record in probe(project, "ctypes", "amd-rdna3").values():
        assert not record["available"]
        assert "the private API of tinygrad" in record["reason"]
        assert "tinygrad==0.14" in record["remedy"]


def test_a_release_that_is_too_old_is_told_which_is_needed(project, checkout):
    for release, backend, needed in (("0.11.0", "CPU", "0.12"), ("0.12.0", "CPU:LLVM", "0.13")):
        project.write("checkout/setup.py", f"setup(name='tinygrad', version='{release}')")
        (record,) = probe(project, f"tinygrad:{backend}").values()
        assert f"{release} is too old: {needed} or later is needed" in record["reason"]


def test_what_is_not_a_device_is_unavailable_and_what_runs_nothing_says_so(project):
    unknown, storage, null = probe(
        project, "tinygrad:NOPE", "tinygrad:DISK", "tinygrad:NULL"
    ).values()
    assert unknown["reason"] == "tinygrad has no device NOPE"
    assert "CPU" in unknown["remedy"]
    assert "ops_nope.py" in unknown["remedy"]
    assert not storage["available"]
    assert null["kind"] == "compile-only"


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("AMD", "KFD+AMD"),
        ("NV:PTX", "NVK+NV:PTX"),
        ("USB+AMD", "USB+AMD"),
        (":1+AMD", "KFD:1+AMD"),
        ("+NV", "NVK+NV"),
    ],
)
def test_a_gpu_stays_with_its_kernel_driver_unless_another_interface_is_named(given, used):
    from conformance.backends.tinygrad.device import DeviceBackend

    assert DeviceBackend(given).dev == used
