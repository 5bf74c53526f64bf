"""`tinygrad:<DEV>` on tinygrad's devices, on a user's own, and on a user's checkout.

`nox -s tinygrad_0_13` runs this file on the oldest tinygrad that is supported.
"""

import json
import subprocess
from importlib.metadata import version

import pytest

from conformance.graph.case import FAMILIES
from conformance.run.catalogue import select

ADD = "binary/add/float32/3-ordinary"
OLD = version("tinygrad").startswith("0.13.")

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


def test_the_cpu_device_passes_a_case_of_each_family(project):
    firsts = {case.id.split("/")[0]: case.id for case in reversed(select(level="smoke").cases)}
    cases = [*firsts.values(), "reduce/sum/float32/65537-exact", "model/residual_block"]
    rows = run(project, "tinygrad:CPU", *cases)
    assert {case.split("/")[0] for case in rows} == set(FAMILIES)
    assert {row["status"] for row in rows.values()} == {"pass"}
    record = project.results()["backends"]["tinygrad:CPU"]
    assert record["versions"]["tinygrad"] == version("tinygrad")
    assert "no memory checks" not in record["driver"]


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


def test_where_internals_differ_ours_are_unavailable_and_a_device_still_runs(project, checkout):
    if not OLD:  # which differs as it is
        for file in checkout.path.rglob("*.py"):
            if "compile_linear" in file.read_text(encoding="utf-8"):
                checkout.edit(file, "compile_linear", "compile_all")
    for record in probe(project, "ctypes", "lvp", "amd-rdna3").values():
        assert not record["available"]
        assert "does not match the internals of tinygrad" in record["reason"]
        assert "tinygrad==0.14" in record["remedy"]

    assert run(project, "tinygrad:CPU", ADD)[ADD]["status"] == "pass"
    driver = project.results()["backends"]["tinygrad:CPU"]["driver"]
    assert ("with no memory checks" in driver) != OLD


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
