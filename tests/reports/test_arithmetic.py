import re

from conformance.reports import page, summary
from conformance.reports.shards import merge

USUAL = {"op": "matmul", "dtype": "float32", "operand_bits": 24, "flushes_subnormals": False}
NARROW = USUAL | {"operand_bits": 8, "accumulator_bits": 24, "rounding": "truncate"}
SUM = {"op": "sum", "dtype": "float16", "accumulator_bits": 11}


def rows(html):
    """The words of each row of the table, with a star on those that are marked."""
    table = html.partition('class="table arithmetic"')[2].partition("</table>")[0]
    table = table.replace("<mark>", "*").replace("<wbr>", "").replace("\N{EN DASH}", "-")
    return [
        " ".join(re.sub("<.*?>", " ", row).split())
        for row in re.findall("<tr>.*?</tr>", table, re.S)
    ]


def test_backends_are_side_by_side_and_narrow_operands_explain_a_failure(results):
    backends = results["backends"]
    backends["numpy"]["arithmetic"] = backends["ctypes"]["arithmetic"] = [USUAL]
    backends["faulty.py:Faulty"]["arithmetic"] = [NARROW]
    for case in results["cases"].values():
        case["dtypes"] = ["float32"]
    html = page.render(results)
    assert rows(html) == [
        "numpy, ctypes 24 bits - - kept - - -",
        "faulty.py:Faulty *8 bits 24 bits *truncate kept - - -",
    ]
    for text in (html, summary.render(results)):
        assert "float32 matmul rounds its operands to bfloat16. That may explain 1 failure." in text


def test_a_site_has_each_platform_s_newest_measurement_of_each_op(results, variant, save, build):
    for label, day, measured in [("a", 1, [USUAL, SUM]), ("a", 2, [NARROW]), ("b", 1, [USUAL])]:
        results["backends"]["numpy"]["arithmetic"] = measured
        run = variant(results, label, day, patterns=[str(day)])
        save(run | {"results": run["results"][: 6 if day == 2 else None]}, f"{label}{day}.json")
    assert rows((build() / "arithmetic.html").read_text("utf-8")) == [
        "numpy on a *8 bits 24 bits *truncate kept - - -",
        "numpy on b 24 bits - - kept - - -",
        "numpy on a - *11 bits - - - - -",
    ]


def test_shards_pool_their_measurements(results, variant):
    parts = [variant(results, "box", shard=[index, 2]) for index in (1, 2)]
    for part, measured in zip(parts, (SUM, USUAL), strict=True):
        part["backends"]["numpy"]["arithmetic"] = [measured]
    assert merge(parts)["backends"]["numpy"]["arithmetic"] == [USUAL, SUM]
