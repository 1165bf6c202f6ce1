"""No expression and no request makes an Expression take unbounded time or memory."""

import json
import subprocess
import sys

import pyarrow as pa
import pytest
from pyspark.sql import types as T

from sparkops import ml
from sparkops.ops import limits
from tests.ops.expression.expressions import served, stage

SCHEMA = T.StructType().add("x", "long").add("s", "string")
SCHEMA.add("tags", T.ArrayType(T.StringType())).add("values", T.ArrayType(T.LongType()))
TOO_MUCH = "more text for one row than the limit of 67,108,864 bytes"
SERVE = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
import pyarrow as pa, sparkops
row = {"x": 1, "s": "a" * 100_000, "tags": [str(at) for at in range(100_000)], "values": list(range(100_000))}
table = pa.Table.from_pylist([row])
for folder in sys.argv[1:]:
    plan = sparkops.load(folder)
    for serve in lambda: plan.transform_row(row)["y"], lambda: plan.transform(table)["y"][0].as_py():
        try:
            result = serve()
            print(json.dumps(result[-1] if isinstance(result, list) else result))
        except ValueError as error:
            print(json.dumps(str(error)))
"""


def nested(form, levels, inner="x"):
    for _ in range(levels):
        inner = form.format(inner)
    return inner


def test_large_requests_are_served_or_refused_in_a_process_of_2_gb(tmp_path):
    doubling = [stage("_ || _", "y", inputCol="y" if at else "s") for at in range(34)]
    cases = [
        (stage(nested("case {} when 0 then 0 when 2 then 2 when 1 then 1 end", 90)), 1),
        (stage(nested("({} between false and true)", 90, "(x > 0)")), True),
        (stage(nested("({} in (true, false, null))", 90, "(x > 0)")), True),
        (stage(nested("nullif({}, 0)", 90)), 1),
        (stage("_ / array_max(values) + size(values)", inputCol="values"), 100_001.0),
        (stage("array_contains(values, _ * 2)", inputCol="values"), False),
        (stage(f"_ in ({', '.join(map(str, range(1000)))})", inputCol="values"), False),
        (stage("array_contains(tags, s)"), False),
        (stage("contains('99999 or so', _)", inputCol="tags"), True),
        (stage("if(x = 1, 0, length(replace(s, 'a', s)))"), 0),
        (stage("replace(s, 'a', s)"), TOO_MUCH),
        (stage(nested("replace({}, 'a', 'aaaa')", 20, "s")), TOO_MUCH),
        (stage(f"concat({', '.join(['upper(s)'] * 5000)})"), TOO_MUCH),
        (ml.FeaturePipelineModel(doubling), TOO_MUCH),
        (stage("contains(s, _)", inputCol="tags"), TOO_MUCH),
        (stage("s || _", inputCol="tags"), TOO_MUCH),
        (stage(f"_ = '{'a' * 60_000}'", inputCol="tags"), TOO_MUCH),
    ]
    folders = [tmp_path / str(at) for at in range(len(cases))]
    for (model, _), folder in zip(cases, folders, strict=True):
        ml.export(model, folder, schema=SCHEMA)
    printed = subprocess.check_output([sys.executable, "-c", SERVE, *folders], text=True, timeout=300)
    results = [json.loads(line) for line in printed.splitlines()]
    for at, (_, expected) in enumerate(cases):
        on_row, on_table = results[2 * at : 2 * at + 2]
        assert on_row == on_table, at
        assert (expected in on_row and len(on_row) < 250) if expected == TOO_MUCH else on_row == expected, at


def test_the_limit_is_for_each_row_and_a_batch_is_split(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 100)
    monkeypatch.setattr(limits, "BATCH_TEXT_BYTES", 200)
    plan = served(stage("s || s"), SCHEMA, tmp_path)
    assert plan.transform(pa.table({"s": ["é" * 25] * 9}))["y"].to_pylist() == ["é" * 50] * 9
    with pytest.raises(ValueError, match='Expression: column "s" would make more text for one row'):
        plan.transform(pa.table({"s": ["a", "é" * 25 + "a"]}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("nullif(s, 'c')", [None, "ddddd", None]),
        ("replace(s, 'd', 'e')", ["c", "eeeee", None]),
        ("if(x > 2, upper(s), s || '!')", ["c!", "DDDDD", None]),
        ("coalesce(nullif(s, 'ddddd'), s || s)", ["c", "dddddddddd", None]),
    ],
)
def test_a_part_of_a_batch_has_its_own_text(tmp_path, text, expected):
    table = pa.table({"x": range(5), "s": ["aaaa", "bb", "c", "ddddd", None]})
    assert served(stage(text), SCHEMA, tmp_path).transform(table[2:])["y"].to_pylist() == expected


def test_only_growth_counts_against_a_call(tmp_path):
    rows = [{"s": "a" * 2000}] * 100
    growing = served(stage("replace(s, 'a', s)"), SCHEMA, tmp_path)
    for request in rows, pa.Table.from_pylist(rows):
        with pytest.raises(ValueError, match="too long for one call.* Pass fewer rows"):
            growing.transform(request)
    assert len(growing.transform(rows[:1])[0]["y"]) == 4_000_000
    documents = [{"s": "a" * 1_000_000}] * 80
    assert served(stage("length(upper(s))"), SCHEMA, tmp_path).transform(documents)[-1]["y"] == 1_000_000


def test_deep_expressions_do_not_stall_spark(spark):
    """The last two are just within what is written as SQL, and the others are past that."""
    cases = {
        nested("abs({})", 99): 3,
        nested("({} + x)", 99): 300,
        nested("nullif({}, 0)", 99): 3,
        nested("round({} * 1.0)", 49): 3.0,
        nested("case {} when 0 then 0 when 2 then 2 when 3 then 3 end", 14): 3,
        nested("nullif({}, 0)", 12): 3,
        nested("({} between false and true)", 12, "(x > 0)"): True,
        "x" + " + x" * 30: 93,
        "x" + " + x" * 16: 51,
        nested("case {} when 0 then 0 when 2 then 2 when 3 then 3 end", 5): 3,
    }
    model = ml.FeaturePipelineModel([stage(text, f"y{at}") for at, text in enumerate(cases)])
    assert list(model.transform(spark.range(3, 4).selectExpr("nullif(id, 5) x")).first()[1:]) == list(cases.values())
