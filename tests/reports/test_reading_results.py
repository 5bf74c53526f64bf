import json
import os
import typing
from importlib import resources

import jsonschema
import pytest

from conformance import results as format_1
from conformance.reports import reading
from conformance.reports.reading import read_results
from conformance.support.errors import UsageError

SCHEMA = json.loads((resources.files("conformance.reports") / "results.schema.json").read_text())


def test_the_first_release_s_file_is_read_whole(results, save):
    jsonschema.Draft7Validator(SCHEMA).validate(results)
    assert read_results(save(results)) == results


@pytest.mark.parametrize(
    ("definition", "shape"),
    {
        None: format_1.Results,
        "platform": format_1.Platform,
        "run": format_1.Run,
        "backend": format_1.BackendRecord,
        "row": format_1.Row,
        "finding": format_1.FindingRecord,
        "sample": format_1.Sample,
        "error_map": format_1.ErrorMap,
        "case": format_1.CaseRecord,
        "deviation": format_1.DeviationRecord,
        "benchmark": format_1.Benchmark,
        "sweep": format_1.Sweep,
    }.items(),
)
def test_the_schema_and_the_manual_have_every_key(definition, shape, pytestconfig):
    schema = SCHEMA["definitions"][definition] if definition else SCHEMA
    keys = typing.get_type_hints(shape).keys()
    assert schema["properties"].keys() == keys
    assert set(schema.get("required", [])) == shape.__required_keys__
    manual = (pytestconfig.rootpath / "docs/reference/results-format.md").read_text("utf-8")
    assert [key for key in keys if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_saved_on_windows_read_like_clean_ones(results, tmp_path, encoding):
    results["platform"]["label"] = "Büro 東京"
    text = json.dumps(results, indent=2, ensure_ascii=False).replace("\n", "\r\n") + "\r\n"
    (tmp_path / "saved.json").write_bytes(text.encode(encoding))
    assert read_results(tmp_path / "saved.json") == results


def test_a_label_reads_the_same_however_its_accents_are_spelled(results, save):
    results["platform"]["label"] = "Bu\N{COMBINING DIAERESIS}ro"
    assert read_results(save(results))["platform"]["label"] == "Büro"


def test_a_file_cut_anywhere_is_called_truncated(tmp_path):
    text = '{"format": 1, "complete": false, "a": [-1.5e-3, null, true, "\\u00e9\\n"], "b": {}}'
    for length in range(1, len(text)):
        (tmp_path / "cut.json").write_text(text[:length])
        with pytest.raises(UsageError, match=r"cut\.json: it is truncated"):
            read_results(tmp_path / "cut.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("<!doctype html>", "it is HTML or XML"),
        ('{"format": 1,}', "not valid JSON"),
        ("{} {}", "not valid JSON: Extra data"),
        ("[1, 2]", "not conformance results"),
        ('{"tests": [], "format": "junit"}', "not conformance results"),
        ('{"format": true}', "not conformance results"),
        ('{"format": 2}', "format 2, newer than"),
        ('{"format": 1}', "the top level must contain"),
        ('{"format": 1, "x": NaN}', "holds NaN"),
        ('{"format": 1, "x": 1e999}', "only finite numbers"),
        pytest.param('{"x": ' + "9" * 100_000 + "}", "only finite numbers", id="long number"),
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
        (lambda r: r["results"][3].pop("status"), r"results\[3\] must contain \['status'\]"),
        (lambda r: r["results"][0].update(max_ulp="3"), r"results\[0\]\.max_ulp must be number"),
        (lambda r: r["results"][0].update(backend="other"), "'other', which is not in"),
        (lambda r: r["results"].append(r["results"][0]), "a second result for unary/negative"),
        (lambda r: r["run"].update(shard=[3, 2]), "3/2, which cannot be"),
    ],
)
def test_a_wrong_entry_is_named(results, save, damage, cause):
    damage(results)
    with pytest.raises(UsageError, match=cause):
        read_results(save(results))


def test_a_huge_file_is_refused_by_its_size(tmp_path):
    path = tmp_path / "huge.json"
    path.touch()
    os.truncate(path, reading.MAX_BYTES + 2**20)
    with pytest.raises(UsageError, match="257 MiB, over the limit of 256 MiB"):
        read_results(path)


def test_a_folder_is_searched_and_other_tools_files_are_passed_over(results, save, tmp_path):
    wanted = save(results, "artifacts/linux/renamed.json")
    save({"name": "a package"}, "artifacts/package.json")
    assert [path for path, _ in reading.read_all(tmp_path)] == [wanted]
    wanted.unlink()
    with pytest.raises(UsageError, match=r"there is no results\.json in"):
        list(reading.read_all(tmp_path))
