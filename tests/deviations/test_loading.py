import tomllib
from pathlib import Path

import pytest

from conformance import deviations
from conformance.support.errors import UsageError
from conformance.support.textfiles import read_text, write_text

GOOD = 'format = 1\n[[deviation]]\ncases = "unary"\ncheck = "shape"\nreason = """é\n x"""\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_encoding_and_line_end_reads_the_same(tmp_path, encoding, line_end):
    path = tmp_path / "mine.toml"
    path.write_bytes(GOOD.replace("\n", line_end).encode(encoding))
    assert read_text(path) == GOOD
    assert [entry.reason for entry in deviations.load(path)] == ["é x"]


def test_unreadable_files(tmp_path):
    (tmp_path / "latin.toml").write_bytes(GOOD.encode("latin-1"))
    for name, cause in [
        ("latin.toml", "line 5 is not UTF-8"),
        ("no.toml", "No such"),
        ("", "fold"),
    ]:
        with pytest.raises(UsageError, match=f"{name}: .*{cause}"):
            deviations.load(tmp_path / name)


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    write_text(tmp_path / "new" / "file", "one\n")
    with pytest.raises(UsageError, match="cannot write"):
        write_text(tmp_path / "new", "two\n")
    with pytest.raises(UsageError, match="is not a folder"):
        write_text(tmp_path / "new" / "file" / "below", "two\n")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["new", "file"]
    assert (tmp_path / "new" / "file").read_bytes() == b"one\n"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "format = 2"),
        ("format = true", "format = 2"),
        ("format = 3\nnew_key = 1", "format 3.*upgrade"),
        ("format = 1\n\ncases = unary", "line 3"),
        ("format = 1\n[[deviations]]", "did you mean 'deviation'"),
        ("format = 1\nshared = 1", "`shared`: Expected `bool`"),
        ("format = 1\n[deviation]", "double brackets"),
        ("format = 1\ncases = 'unary'", "must come after"),
        ("format = 1\n[[deviation]]\ncases = 'a'\ncheck = 'shape'", "missing .*`reason`"),
        ("format = " + "[" * 5000, "nested|TOML"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_files(load_text, text, complaint):
    with pytest.raises(UsageError, match=f"mine.toml.*({complaint})"):
        load_text(text)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("max_ulps = 3", "did you mean 'max_ulp'"),
        ("max_ulp = '3'", "`max_ulp`: Expected `float`, got `str`"),
        ("max_ulp = true", "got `bool`"),
        ("max_ulp = inf", "`max_ulp`: Expected `float` <="),
        ("max_abs = nan", "`max_abs`: Expected `float` > 0"),
        ("max_share = 5", "`max_share`: Expected `float` <= 1"),
        ("reason = ' '\nmax_ulp = 1", "`reason` is empty"),
        ("cases = []", "empty"),
        ("cases = 3", "`cases`: Expected `str`"),
        ("cases = 'unary/{sin,cos'", "braces"),
        ("cases = 'unary/sin, unary/cos'", "as a list"),
        ("check = 'values'", "did you mean 'value'"),
        ("check = 'static:'", "unknown check"),
        ("check = 'crash'", "needs `message`"),
        ("check = 'error'\nmessage = ''", "`message` is empty"),
        ("check = 'shape'\nmax_ulp = 1", "applies only"),
        ("", "needs a limit"),
        ("symptom = 'inexact'", "needs a limit"),
        ("symptom = 'nan_lost'", "did you mean 'nan-lost'"),
        ("symptom = 'nan-lost'\nmax_ulp = 3", "cannot limit"),
        ("input_range = [2, 1]", "holds nothing"),
        ("input_range = [nan, 1]", "holds nothing"),
        ("input_range = [1, 2, 3]", "`input_range`: .* length 2"),
        ("input_range = []", "empty"),
        ("when = 'Mesa'", "`when`: Expected `object`"),
        ("when = { tinygrad = 0.14 }", "`when`: Expected `str`"),
    ],
)
def test_bad_entries(entries, body, complaint):
    with pytest.raises(UsageError, match=rf"mine.toml, entry 2 \(line 7\): .*{complaint}"):
        entries("max_ulp = 1", body)


@pytest.mark.parametrize(("name", "entries"), [("format-1.toml", 3), ("format-2.toml", 7)])
def test_a_stored_file_opens_with_every_key(name, entries):
    path = Path(__file__).with_name(name)
    tables, loaded = tomllib.loads(path.read_text())["deviation"], deviations.load(path)
    assert len(loaded) == entries
    for table, entry in zip(tables, loaded, strict=True):
        for form, rule in zip(table.pop("forms", [{}]), entry.rules, strict=True):
            held = vars(entry) | vars(rule.selector) | vars(rule.effect)
            for key, value in (table | form).items():
                assert flat(held[key]) == flat(value), key


def flat(value):
    if isinstance(value, dict):
        return {key: flat(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [item for each in value for item in flat(each)]
    return [value if isinstance(value, str) else repr(float(value))]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("max_ulp = 1", "nothing says where"),
        ("ops = 'tanh'", "needs a limit"),
        ("ops = 'tahn'\nmax_ulp = 1", "did you mean 'tan"),
        ("ops = 'sin, cos'\nmax_ulp = 1", "unknown op"),
        ("dtypes = 'flaot32'\nmax_ulp = 1", "did you mean 'float32'"),
        ("features = 'update'\nmax_ulp = 1", "did you mean 'updates'"),
        ("ops = 'max'\nbehaviour = 'skips_nan'", "did you mean 'skips-nan'"),
        ("ops = 'max'\nbehavior = 'skips-nan'", "did you mean 'behaviour'"),
        ("ops = 'max'\nbehaviour = 'skips-nan'\nmax_ulp = 1", "a form each"),
        ("ops = 'max'\nbehaviour = 'skips-nan'\ncheck = 'shape'", "applies only"),
        ("dtypes = 'int64'\ncomputes_in = 'i32'", "did you mean 'int32'"),
        ("ops = 'add'\ncomputes_in = 'int32'\nbecomes = 'x'", "a form each"),
        ("ops = 'tan'\nbecomes = 'sin(x) /'", "not an expression"),
        ("ops = 'tan'\nbecomes = 'sine(x)'", "no op named 'sine'"),
        ("ops = 'tan'\nbecomes = 'sin(a)'", "uses a"),
        ("ops = 'tan'\nbecomes = 'x.real'", "not an op"),
        ("ops = 'sum'\nbecomes = 'sum(x, axis=len(x))'", "not a plain value"),
        (f"ops = 'tan'\nbecomes = '{'-' * 5000}x'", "longer than"),
        ("pattern = 'x * 0'\nbecomes = 'y'", "does not name"),
        ("pattern = 'x'\nmax_ulp = 1", "no op in it"),
        ("pattern = 'tanh'\nmax_ulp = 1", "one letter"),
        ("ops = 'tan'\nforms = { max_ulp = 1 }", "a list of tables"),
        ("ops = 'tan'\nforms = [{ max_ulp = 1 }, { dtypes = 'float16' }]", "form 2: .*a limit"),
        ("ops = 'tan'\nforms = [{ max_ulps = 1 }]", "form 1: .*did you mean"),
        ("ops = 'tan'\nforms = [{ reason = 'other' }]", "the whole entry"),
    ],
    ids=lambda text: text[-30:],
)
def test_bad_entries_of_format_2(faults, body, complaint):
    with pytest.raises(UsageError, match=rf"mine.toml, entry 1 \(line 2\): .*{complaint}"):
        faults(body)
