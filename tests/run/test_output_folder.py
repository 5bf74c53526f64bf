"""A command replaces only the files that the suite wrote."""

import shutil

import pytest

from conformance.support.errors import UsageError
from conformance.support.folders import LIST, OutputFolder


def run(project, out="mine"):
    return project.conformance("run", *project.cases("abs"), "-b", "numpy", "--out", out)


@pytest.mark.parametrize(
    "command",
    ["run unary/abs", "sweep sqrt", "bench", "fuzz"],
)
def test_a_users_file_in_the_way_is_refused_before_the_work(project, command):
    project.write("mine/summary.md", "## My notes")
    done = project.conformance(*command.split(), "-b", "numpy", "--out", "mine")
    assert (done.status, done.out) == (2, "")
    assert "summary.md was not written by the suite" in done.err
    assert [path.read_text() for path in (project.path / "mine").iterdir()] == ["## My notes"]


def test_our_report_is_replaced_until_the_user_edits_it(project):
    out = project.path / "mine"
    assert run(project).status == 0
    shutil.copytree(out, project.path / "copy")
    (project.path / "copy").rename(out / "platform-2")  # as if it had started at the same time
    shutil.copytree(out / "platform-2", out / "platform-2024")
    theirs = {path: path.read_bytes() for path in out.glob("platform-*/[!.]*")}
    assert run(project).status == 0
    (out / LIST).unlink()  # as in a CI artifact
    assert run(project).status == 0
    assert {path: path.read_bytes() for path in theirs} == theirs

    with (out / "summary.md").open("a") as summary:
        summary.write("My notes")
    done = run(project)
    assert (done.status, "summary.md has changed since it was written" in done.err) == (2, True)


def test_removing_a_folder_leaves_what_the_user_put_in_it(tmp_path):
    folder = OutputFolder(tmp_path)
    for name in ("badges/a/ours.svg", "badges/b/ours.svg"):
        folder.write(name, "ours")
    (tmp_path / "badges/b/theirs.svg").write_text("theirs")
    (tmp_path / "link").symlink_to("badges/a/ours.svg")
    folder = OutputFolder(tmp_path)
    for name in ("badges", "link"):
        with pytest.raises(UsageError, match="would be replaced"):
            folder.check(name)
    folder.remove("badges", "link")
    assert {path.name for path in tmp_path.rglob("*")} == {
        LIST,
        "link",
        "badges",
        "b",
        "theirs.svg",
    }
