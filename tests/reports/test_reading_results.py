import json
import os
from importlib import resources

import jsonschema
import pytest

from conformance.reports import reading, schema
from conformance.reports.reading import read_stored
from conformance.support.errors import UsageError

SCHEMA = json.loads((resources.files("conformance.reports") / "results.schema.json").read_text())


def test_the_first_release_s_file_is_read_whole(results, save):
    jsonschema.validate(results, SCHEMA)
    assert read_stored(save(results)) == results


def test_the_published_schema_is_that_of_the_records():
    assert schema.generate() == SCHEMA, "run `python -m conformance.reports.schema`"


def test_the_manual_has_every_key(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/reference/results-format.md").read_text("utf-8")
    keys = {key for each in schema.generate()["$defs"].values() for key in each["properties"]}
    assert {key for key in keys if f"`{key}`" not in manual} == set()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_saved_on_windows_read_like_clean_ones(results, tmp_path, encoding):
    results["platform"]["label"] = "Büro 東京"
    text = json.dumps(results, indent=2, ensure_ascii=False).replace("\n", "\r\n") + "\r\n"
    (tmp_path / "saved.json").write_bytes(text.encode(encoding))
    assert read_stored(tmp_path / "saved.json") == results


def test_a_label_reads_the_same_however_its_accents_are_spelled(results, save):
    results["platform"]["label"] = "Bu\N{COMBINING DIAERESIS}ro"
    assert read_stored(save(results))["platform"]["label"] == "Büro"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON: Expecting value: line 1 column 1"),
        ('{"format": 1,\n "results": [', "not valid JSON: Expecting value: line 2"),
        ("{} {}", "not valid JSON: Extra data"),
        ("[1, 2]", "not conformance results"),
        ('{"tests": [], "format": "junit"}', "not conformance results"),
        ('{"format": true}', "not conformance results"),
        ('{"format": 2}', "format 2, newer than"),
        ('{"format": 1}', "missing required field"),
        ('{"format": 1, "x": NaN}', "holds NaN"),
        ('{"format": 1, "x": 1e999}', "only finite numbers"),
        pytest.param('{"x": ' + "9" * 100_000 + "}", "100000 digits", id="long number"),
        pytest.param('{"format": 1, "x": ' + "[" * 32 + "]" * 32 + "}", "32 levels", id="deep"),
        pytest.param("[" * 1_000_000, "32 levels", id="very deep"),
    ],
)
@pytest.mark.parametrize("command", ["diff", "report"])
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(cli, tmp_path, command, text, cause):
    path = tmp_path / "bad.json"
    path.write_text(text)
    status, out, errors = cli(command, path, path if command == "diff" else f"--out={path}.site")
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert str(path) in errors
    assert cause in errors
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda r: r["results"][3].pop("status"), r"field `status` - at `\$.results\[3\]`"),
        (lambda r: r["results"][0].update(max_ulp="3"), r"got `str` - at .*\[0\]\.max_ulp"),
        (lambda r: r["results"][0].update(backend="other"), "'other', which is not in"),
        (lambda r: r["results"].append(r["results"][0]), "a second result for unary/negative"),
        (lambda r: r["run"].update(shard=[3, 2]), r"shard is \[3, 2\]"),
    ],
)
def test_a_wrong_entry_is_named(results, save, damage, cause):
    damage(results)
    with pytest.raises(UsageError, match=cause):
        read_stored(save(results))


def test_a_huge_file_is_refused_by_its_size(tmp_path):
    path = tmp_path / "huge.json"
    path.touch()
    os.truncate(path, reading.MAX_BYTES + 2**20)
    with pytest.raises(UsageError, match="257 MiB, over the limit of 256 MiB"):
        read_stored(path)


def test_a_folder_is_searched_and_other_tools_files_are_passed_over(results, save, tmp_path):
    wanted = save(results, "artifacts/linux/renamed.json")
    save({"name": "a package"}, "artifacts/package.json")
    assert [path for path, _ in reading.read_all(tmp_path)] == [wanted]
    wanted.unlink()
    with pytest.raises(UsageError, match=r"there is no results\.json in"):
        list(reading.read_all(tmp_path))
