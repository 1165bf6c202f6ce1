"""A served time is the instant that training would have seen, or is refused."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import types as T

import sparkops
from sparkops import ml
from tests.helpers import column, setting

HOUR = ml.Expression(expr="hour(ts)", outputCol="y", timeZone="Europe/Rome")
NAIVE = dt.datetime(2025, 7, 1, 22, 30)
AWARE = NAIVE.replace(tzinfo=dt.UTC).astimezone(dt.timezone(dt.timedelta(hours=9)))
NO_ZONE = 'column "ts" holds a time with no zone.*time_zone="UTC"'


@pytest.fixture
def folder(tmp_path):
    ml.export(HOUR, tmp_path, schema=T.StructType().add("ts", "timestamp"))
    return tmp_path


def results(plan, cells):
    """Of a frame of objects, which its rows must give too."""
    found = pa.array(plan.transform(pd.DataFrame({"ts": pd.Series(cells, dtype=object)}))["y"]).to_pylist()
    assert [plan.transform_row({"ts": cell})["y"] for cell in cells] == found
    return found


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_times_from_to_pandas_need_the_sessions_zone(spark, folder, zone):
    frame = spark.sql("select explode(array(timestamp'2025-07-01 22:30:00Z', null)) as ts")
    with setting(spark, "spark.sql.session.timeZone", zone):
        table, expected = frame.toPandas(), column(HOUR.transform(frame))
    with pytest.raises(ValueError, match=NO_ZONE):
        sparkops.load(folder).transform(table)
    plan = sparkops.load(folder, time_zone=zone)
    assert pa.array(plan.transform(table)["y"]).to_pylist() == expected == [0, None]
    assert pickle.loads(pickle.dumps(plan.to_sklearn("y"))).transform(table[:1]).tolist() == [[0]]


@pytest.mark.parametrize("naive", [NAIVE, pd.Timestamp(NAIVE), np.datetime64(NAIVE, "ns"), "2025-07-01 22:30"])
@pytest.mark.parametrize("aware", [AWARE, "2025-07-02T00:30:00+02"])
def test_each_time_in_a_column_has_its_own_zone_or_none(folder, naive, aware):
    for cells in ([aware, naive], [naive, aware]):
        for data in (pd.DataFrame({"ts": pd.Series(cells, dtype=object)}), [{"ts": cell} for cell in cells]):
            with pytest.raises(ValueError, match=NO_ZONE):
                sparkops.load(folder).transform(data)
    assert results(sparkops.load(folder, time_zone="America/New_York"), [aware, naive, None, pd.NaT]) == [
        0,
        4,
        None,
        None,
    ]


def test_times_inside_arrays_and_at_a_change_of_the_clocks(tmp_path):
    stage = ml.Expression(expr="unix_seconds(_) % 86400", inputCol="ts", outputCol="y")
    ml.export(stage, tmp_path, schema=T.StructType().add("ts", T.ArrayType(T.TimestampType())))
    skipped, repeated = dt.datetime(2025, 3, 30, 2, 30), dt.datetime(2025, 10, 26, 2, 30)
    cells = [[AWARE, skipped, repeated], np.array([skipped, repeated, "NaT"], "M8[ns]")]
    assert results(sparkops.load(tmp_path, time_zone="Europe/Rome"), cells) == [[81000, 5400, 1800], [5400, 1800, None]]
    with pytest.raises(ValueError, match=NO_ZONE):
        sparkops.load(tmp_path).transform_row({"ts": cells[0]})


def test_digits_past_the_microsecond_are_dropped(tmp_path):
    stage = ml.Expression(expr="ts = to_timestamp('1969-12-31 23:59:59.123456')", outputCol="y")
    ml.export(stage, tmp_path, schema=T.StructType().add("ts", "timestamp"))
    plan, texts = sparkops.load(tmp_path), [f"1969-12-31T23:59:59.{end}Z" for end in ("1234569", "123456999", "123457")]
    assert results(plan, texts) == results(plan, list(map(pd.Timestamp, texts))) == [True, True, False]
    assert plan.transform(pd.DataFrame({"ts": pd.to_datetime(texts)}))["y"].tolist() == [True, True, False]


def test_a_time_of_day_is_not_dropped_from_a_column_of_dates(tmp_path):
    ml.export(ml.Cast(inputCol="ts", outputCol="y", to="string"), tmp_path, schema=T.StructType().add("ts", "date"))
    plan, midnight = sparkops.load(tmp_path), dt.datetime(2025, 7, 1)
    assert results(plan, [midnight.date(), midnight, "2025-07-01"]) == ["2025-07-01"] * 3
    for other in (NAIVE, midnight.replace(tzinfo=AWARE.tzinfo)):
        with pytest.raises(ValueError, match="holds a time of day or a time zone"):
            results(plan, [midnight.date(), other])


def test_on_spark_too_a_time_with_no_zone_is_refused_until_it_is_cast(spark, folder):
    frame, model = spark.sql("select timestamp_ntz'2025-07-01 22:30:00' as ts"), ml.ExportedModel(path=folder)
    with pytest.raises(ValueError, match='"ts" is timestamp_ntz.*Set spark.sql.session.timeZone to it, and cast'):
        model.transform(frame)
    with setting(spark, "spark.sql.session.timeZone", "UTC"):
        assert column(model.transform(frame.selectExpr("cast(ts as timestamp) as ts"))) == [0]


def test_a_column_that_had_no_zone_in_training_needs_none(tmp_path):
    ml.export(HOUR, tmp_path, schema=T.StructType().add("ts", T.TimestampNTZType()))
    for zone in (None, "Asia/Tokyo"):
        assert results(sparkops.load(tmp_path, time_zone=zone), [NAIVE, "2025-07-01 22:30"]) == [22, 22]
    with pytest.raises(ValueError, match="holds a time zone"):
        results(sparkops.load(tmp_path), [NAIVE, AWARE])


def test_the_options_of_load_are_checked(folder):
    with pytest.raises(ValueError, match='time_zone must be a name.*Did you mean "Europe/Rome"'):
        sparkops.load(folder, time_zone="Europe/Roma")
    with pytest.raises(ValueError, match='missing must be one of "error", "null"'):
        sparkops.load(folder, missing="ignore")
