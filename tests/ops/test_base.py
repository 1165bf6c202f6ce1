"""What all ops share: their names, and the types of their cells."""

from dataclasses import dataclass

import pyarrow as pa
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import sparkops
from sparkops import ml, ops
from sparkops.ml.base import EachColumn
from sparkops.ops.arrays.vectors import dense
from sparkops.ops.base import ElementWise, Op
from sparkops.ops.types import VECTOR, element, is_vector, rank
from tests.helpers import frame_of


@pytest.fixture
def own_scale(monkeypatch):
    """A user's op and stage, each with the name of one of ours."""
    monkeypatch.setattr(Op, "by_name", dict(Op.by_name))

    @dataclass(frozen=True)
    class Scale(ElementWise, namespace="acme"):
        def element_type(self, source):
            return source

        def on_values(self, values):
            return pa.array([42] * len(values), values.type)

    class Stage(EachColumn):
        def _op(self):
            return Scale()

    return Stage(inputCol="x", outputCol="theirs")


def test_a_users_op_never_replaces_ours(spark, own_scale, tmp_path):
    ours = ml.ScaleModel(inputCol="x", outputCol="ours", centers=[1], spreads=[2])
    ml.export(ml.FeaturePipelineModel([ours, own_scale]), tmp_path, schema="x int")
    assert sparkops.load(tmp_path).transform_row({"x": 5}) == {"x": 5, "ours": 2.0, "theirs": 42}
    theirs = Op.by_name.pop("acme.scale")
    with pytest.raises(ValueError, match='the op "acme.scale".*Import the module that defines it'):
        sparkops.load(tmp_path)
    type("Scale", (theirs,), {"__module__": "acme.features"})
    assert sparkops.load(tmp_path).transform_row({"x": 5})["theirs"] == 42


def test_two_modules_cannot_share_an_ops_name(own_scale):
    with pytest.raises(ValueError, match='test_base already has an op "acme.scale". Rename one, or give it another'):
        type("Scale", (ops.Scale,), {"__module__": "acme.other"})
    assert type("Scale", (ops.Scale,), {"__module__": "acme.other"}, namespace="other").name == "other.scale"
    assert Op.by_name["scale"] is ops.Scale


@pytest.mark.parametrize(
    "dtype",
    [
        pa.struct({"a": pa.int32()}),
        pa.struct({field.name: field.type for field in VECTOR}),
        pa.map_(pa.string(), pa.int32()),
    ],
)
def test_a_struct_or_a_map_is_no_vector(dtype):
    cells = pa.nulls(2, dtype)
    assert not is_vector(dtype) and rank(dtype) == 0 and element(pa.list_(dtype)) == dtype and dense(cells) is cells


def test_a_struct_is_called_a_struct(spark, tmp_path):
    frame, stage = frame_of(spark, "vector", [Vectors.dense([1.0])]), ml.AnyReduce(inputCol="x", outputCol="y")
    with pytest.raises(ValueError, match='"x" is a struct'):
        stage.transform(frame.select(F.unwrap_udt("x").alias("x")))
    ml.export(stage, tmp_path, schema=frame.schema)
    with pytest.raises(ValueError, match='"x" is struct<a: int64>, but the model was trained on vector'):
        sparkops.load(tmp_path).transform(pa.table({"x": [{"a": 1}]}))
