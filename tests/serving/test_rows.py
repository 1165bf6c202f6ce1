"""A single row takes short cuts. Each must give what the table, and so the kernel, gives."""

import datetime as dt
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.linalg import Vectors

from sparkops import ops
from sparkops.ops.arrays import label_index
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import Spec, from_ddl
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Field, Schema
from sparkops.plan.steps import Step
from sparkops.serving.cell_readers import UNUSUAL, reader_for
from sparkops.serving.conform import conform, nan_as_null
from sparkops.serving.objects import from_python
from sparkops.serving.plan import ServingPlan
from tests.helpers import INF, NAN, exact

SPARSE = {"type": 0, "size": 3, "indices": [0, 2], "values": [1.0, 2]}
NOON = dt.datetime(2024, 2, 29, 12, tzinfo=dt.timezone(dt.timedelta(hours=2)))
SCALARS = [None, pd.NA, pd.NaT, True, 0, -7, 128, 2**24 + 1, 2**53 + 1, 2**63, 39.0, -0.0, 0.1, 1e39, 1e-7, NAN, INF]
SCALARS += [np.int8(3), np.uint64(2**63), np.float32(0.1), np.float32(2**25), np.float64(2), np.bool_(True)]
SCALARS += ["", "é😀", "\ud800", "1.50", "-0", "1.505", "1_0", np.str_("a"), b"a", Decimal("1.5"), Decimal("1e30")]
SCALARS += ["2024-02-29", "20240229", "2024-02-29T12:00:00Z", "2024-02-29 12:00:00", "2024-02-29T12:00:00+02:00"]
SCALARS += [NOON, NOON.date(), NOON.replace(tzinfo=None), pd.Timestamp(NOON)]
CELLS = [
    *SCALARS,
    *([each] for each in SCALARS),
    [],
    (1, 2.5, None),
    [[1], None],
    np.array([1, 2, 3]),
    np.zeros((1, 1)),
]
CELLS += [np.array([0.1, NAN], np.float32), Vectors.dense(1, 2, 3), Vectors.sparse(3, {1: 2}), SPARSE]
CELLS += [SPARSE | change for change in ({"indices": [2, 0]}, {"size": 2}, {"size": None}, {"type": 1}, {"x": 1})]
TYPES = ["boolean", "tinyint", "bigint", "float", "double", "string", "date", "timestamp", "timestamp_ntz"]
TYPES += ["decimal(5,2)", "vector", "array<int>", "array<float>", "array<string>", "array<array<double>>"]


def comparable(value):
    return value.astimezone(dt.UTC) if getattr(value, "tzinfo", None) else value


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize("ddl", TYPES)
def test_a_cell_is_read_as_a_column_of_it_is(ddl, flag):
    spec = Spec(from_ddl(ddl, timestamps=True), size=3 if flag and ddl == "vector" else None)
    zone = "Europe/Rome" if flag else None
    read, taken = reader_for(spec, numbers_as_text=flag, nan_is_null=flag, zone=zone), 0
    for cell in CELLS:
        try:
            value = read(cell)
        except UNUSUAL:
            continue
        column = conform(from_python([cell], spec.type), spec, numbers_as_text=flag, zone=zone)
        expected = (nan_as_null(column) if flag else column)[0].as_py()
        assert exact(comparable(value)) == exact(comparable(expected)), cell
        taken += value is not None
    assert taken >= 2


def plan_of(op, **types):
    return ServingPlan(Plan(Schema(map(Field, types, types.values())), [Step(op, list(types), "y", "Stage")]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b": ...}, '"b" does not exist'),
        ({"a": "x"}, '"a" is string'),
        ({"b": [[1], 2]}, '"b" holds a value that cannot be read'),
        ({"b": [[1], [2, 3]]}, '"b" is array<array<bigint>>'),
        ({"b": np.array([[1], [2, 3]], object)}, '"b" is array<array<bigint>>'),
    ],
)
def test_a_bad_request_names_its_input_and_harms_no_other(change, message):
    plan, good = plan_of(ops.Assemble(), a="double", b="array<int>"), {"a": 1, "b": [2]}
    bad = {name: cell for name, cell in (good | change).items() if cell is not ...}
    with pytest.raises(ValueError, match=f"Model: column {message}.* It is in row 1"):
        plan.transform([good, bad])
    assert plan.transform_row(good)["y"]["values"] == [1, 2]


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize(("spell", "ddl"), [(int, "bigint"), ("é{}".format, "string")])
def test_a_large_vocabulary(monkeypatch, spell, ddl, crowded):
    if crowded:  # So that many labels share a key.
        monkeypatch.setattr(label_index, "_PLACES", 2**54 - 1)
    draw = random.Random(1)
    labels = [spell(draw.randint(-9000, 9000)) for _ in range(9000)]
    values = [None, *(spell(draw.randint(-9000, 9000)) for _ in range(500))]
    plan = plan_of(ops.Vocabulary(labels), x=ddl)
    expected = [0 if x is None else labels.index(x) + 2 if x in labels else 1 for x in values]
    assert [plan.transform_row({"x": x})["y"] for x in values] == expected
    assert plan.transform(pa.table({"x": values}))["y"].to_pylist() == expected


def test_the_first_of_two_equal_labels_counts():
    assert plan_of(ops.Vocabulary(["a", "b", "a"]), x="string").transform_row({"x": "a"})["y"] == 2


def test_a_cross_of_few_labels_is_hashed_as_any_other():
    draw = random.Random(2)
    rows = [{"a": draw.choice(["x", "é", None]), "b": draw.choice([0.0, -0.0, NAN, 2.5])} for _ in range(2000)]
    plan = plan_of(ops.Cross(1000), a="string", b="double")
    assert plan.transform(pa.Table.from_pylist(rows))["y"].to_pylist() == [row["y"] for row in plan.transform(rows)]


@pytest.mark.parametrize("rows", [1, 20_000])
def test_one_hot_parts_are_assembled_as_any_other(rows):
    ids, numbers = np.arange(rows, dtype=np.int32) % 3, np.arange(rows) % 2 * 0.5
    hot = ops.OneHot(3).apply(pa.array(ids))
    assert ops.Assemble().apply(hot, pa.array(numbers), hot).to_pylist() == [
        {"type": 0, "size": 7, "indices": [at, *[3] * bool(x), at + 4], "values": [1, *[x] * bool(x), 1]}
        for at, x in zip(ids, numbers, strict=True)
    ]
    with pytest.raises(ColumnError, match="holds -1"):
        ops.OneHot(3).apply(pa.array(ids - 1))
