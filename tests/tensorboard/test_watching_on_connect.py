"""What a watch can and cannot know on Spark Connect."""

import pytest
from pyspark.sql import functions as F

from sparkops.engine.workarounds import is_connect
from sparkops.tensorboard import ScalarLogger, connect_watches
from sparkops.tensorboard.watched import Watched
from tests.helpers import scalars, spark_version

pytestmark = pytest.mark.filterwarnings("error:No point is written")


@pytest.fixture
def log(tmp_path):
    return ScalarLogger(tmp_path / "run")


@pytest.fixture(params=["observed", "scanned first"])
def way(request, spark, monkeypatch):
    """A new server also stands in for an older one."""
    if not is_connect(spark) or (request.param == "observed" and spark_version(spark) < (4, 3)):
        pytest.skip("It needs a Spark Connect server that is new enough.")
    if request.param != "observed":
        monkeypatch.setattr(connect_watches, "has_sound_observation", lambda spark: False)
    return request.param


def sums(log, tmp_path, warning=None):
    """The points after a flush, which must give the warning."""
    if warning:
        with pytest.warns(UserWarning, match=warning):
            log.flush(step=1)
    else:
        log.flush(step=1)
    return [value for _, value in scalars(tmp_path / "run").get("sum_output_id", [])]


def test_a_limit_never_gives_the_totals_of_its_rows(spark, log, tmp_path, way):
    log.watch(spark.range(0, 100, 1, 2), "id", "sum").limit(5).collect()
    if way == "observed":
        assert sums(log, tmp_path, "the action read 5 of 100 rows") == []
    else:
        assert sums(log, tmp_path) == [4950]


def test_a_cache_that_is_filled_in_two_goes(spark, log, tmp_path, way):
    watched = log.watch(spark.range(0, 6, 1, 2), "id", "sum").cache()
    watched.take(1)
    watched.collect()
    watched.unpersist()
    if way == "observed":
        assert sums(log, tmp_path, "the action read 3 of 6 rows") == []
    else:
        assert sums(log, tmp_path) == [15]


def test_a_source_that_is_replaced_by_the_rows_read(spark, log, tmp_path, way):
    table = "replaced"
    spark.range(0, 100, 1, 1).write.mode("overwrite").saveAsTable(table)
    assert log.watch(spark.table(table), "id", "sum").take(3) == [(0,), (1,), (2,)]
    spark.range(0, 3, 1, 1).write.insertInto(table, overwrite=True)
    assert sums(log, tmp_path, "its source has changed") == []
    spark.sql(f"drop table {table}")


def test_a_write_to_its_own_source(spark, log, tmp_path, way):
    table = "appended"
    spark.range(0, 4, 1, 1).write.mode("overwrite").saveAsTable(table)
    log.watch(spark.table(table), "id", "sum").write.insertInto(table)
    if way == "scanned first":
        assert sums(log, tmp_path, "its source has changed") == []
    else:
        assert sums(log, tmp_path) == [6]
    spark.sql(f"drop table {table}")


def test_a_frame_that_differs_each_time(spark, log, tmp_path, way):
    frame = spark.range(0, 10, 1, 1).select(F.expr("double(reflect('java.lang.Math', 'random')) as id"))
    rows = log.watch(frame, "id", "sum").collect()
    if way == "observed":
        assert sums(log, tmp_path) == [pytest.approx(sum(row.id for row in rows))]
    else:
        assert sums(log, tmp_path, "not the same each time") == []


def test_a_scan_that_fails_costs_only_the_point(spark, log, tmp_path, way):
    frame = spark.range(0, 100, 1, 1).where("assert_true(id < 50, 'injected') is null")
    assert log.watch(frame, "id", "sum").first() == (0,)
    assert sums(log, tmp_path, "a scan to check the totals failed .*injected") == []


@pytest.mark.parametrize(
    ("way", "derived", "promised", "expected"),
    [
        ("observed", False, False, ["count"]),
        ("observed", True, True, []),
        ("observed", True, False, ["count", "count"]),
        ("scanned first", False, False, ["scan", "scan"]),
    ],
    indirect=["way"],
)
def test_scans_are_few(spark, log, tmp_path, way, monkeypatch, derived, promised, expected):
    frame, scans, scan = spark.range(0, 4, 1, 1), [], Watched.scan
    monkeypatch.setattr(Watched, "scan", lambda self: scans.append("scan") or scan(self))
    monkeypatch.setattr(frame, "count", lambda count=frame.count: scans.append("count") or count())
    watched = log.watch(frame, "id", "sum", all_rows_read=promised)
    (watched.select("id") if derived else watched).write.format("noop").mode("overwrite").save()
    assert sums(log, tmp_path) == [6]
    assert scans == expected
