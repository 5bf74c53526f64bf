"""Results may come from anyone. tests/reports/browser checks the same of the pages' scripts."""

import copy
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from conformance.reports import junit, summary
from conformance.reports.diff import compare_runs
from conformance.reports.diff_text import as_markdown, as_text
from conformance.reports.migration import migrate
from conformance.reports.outcomes import reduce_run
from conformance.reports.text import file_names, markdown

MARKUP = "</script></title>\"'><marquee>]]>&amp; `x` | [a](b) ![c](d) *e*\n\n# f\0\x1b[2J\ud800"
OURS = ("status", "state", "kind")


def marked_up(value, key=""):
    """The results with markup in every name and text. Statuses stay, so that all paths run."""
    if isinstance(value, list):
        return [marked_up(each) for each in value]
    if isinstance(value, dict):
        named = key in ("backends", "cases", "deviations", "listings", "versions", "counters")
        return {name + MARKUP * named: marked_up(each, name) for name, each in value.items()}
    return value + MARKUP if isinstance(value, str) and key not in OURS else value


def tags_in(html):
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(html)
    return tags


def rendered(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


@pytest.fixture
def pair(results, model):
    """Two runs of a platform, with a regression between them."""
    results["model"] = model
    results["backends"]["ctypes"] |= {"features": ["a"], "notes": ["b"], "profile": "own"}
    results["backends"]["ctypes"]["profile_rules"] = {"base": "c", "bounds": {"exp": "d"}}
    for entry in results["deviations"].values():
        entry |= {"excuses_anything": True, "selects": "e"}
    old = marked_up(migrate(results))
    old["results"][0]["status"] += MARKUP
    new = copy.deepcopy(old)
    new["results"][1]["status"] = "fail"
    for number, each in enumerate((old, new)):
        each["results"][1]["listings"] = {MARKUP: "code"}
        each["listings"]["code"] = f"```\n{MARKUP}{number}"
    return old, new


def test_markup_stays_text_in_a_site(pair, save, cli, tmp_path):
    files = [save(results, f"{number}.json") for number, results in enumerate(pair)]
    status, out, errors = cli("report", *files, "--out", tmp_path / "site")
    assert status == 0, errors
    assert "\x1b" not in out
    pages = [path.read_text("utf-8") for path in tmp_path.rglob("*.html")]
    assert len(pages) == 6
    assert not any("marquee" in tags_in(page) for page in pages)
    assert sum("&lt;marquee&gt;" in page for page in pages) >= 4
    for path in tmp_path.rglob("*.svg"):
        assert "</script>" in ElementTree.parse(path).getroot().get("aria-label")


def test_markup_stays_text_in_junit(pair):
    root = ElementTree.fromstring(junit.render(pair[1]).encode())
    assert root.find(".//marquee") is None
    assert "<marquee>]]>&amp;" in root.find(".//property[@name='device']").get("value")


def test_markup_stays_text_in_markdown_and_terminals(pair, save, cli, tmp_path):
    cli("report", save(pair[1]), "--out", tmp_path / "site")
    table = (tmp_path / "site/compatibility.md").read_text("utf-8")
    for text in (summary.render(pair[1]), as_markdown(compare_runs(*map(reduce_run, pair))), table):
        html = rendered(text)
        assert "&lt;marquee&gt;" in html
        assert not tags_in(html) & {"marquee", "a", "img", "em", "h1"}
    assert "\x1b" not in as_text(compare_runs(*map(reduce_run, pair)))


@pytest.mark.parametrize("text", ["- a", "1. a", "---", "+ a", "# a", "~~a~~", "_a_", "a\\", "a|b"])
def test_a_label_is_one_plain_paragraph(text):
    assert rendered(markdown(text)) == f"<p>{text}</p>\n"


def test_names_cannot_leave_the_site_or_collide(results, save, cli, tmp_path):
    labels = ["../../../out", "..\\..\\out", f"{tmp_path}/out", "..", "", "NUL", "x" * 999]
    labels += ["box", "BOX", "東京", "大阪"]
    files = []
    for number, label in enumerate(labels):
        results |= {"platform": {"label": label}, "results": []}
        results["backends"] = {label: {"available": False}}
        files.append(save(results, f"in/{number}.json"))
    site = tmp_path / "a/b/site"
    assert cli("report", *files, "--out", site)[0] == 0
    outside = {path for path in tmp_path.rglob("*") if path.is_file() and site not in path.parents}
    assert outside == set(files)
    assert len(list(site.glob("platforms/*/index.html"))) == len(labels)
    assert len(list(site.glob("badges/*.svg"))) == len(labels)
    assert file_names(labels)["NUL"] != "nul"
