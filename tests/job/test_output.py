"""What the job writes reads back the same, or the job stops and changes nothing."""

import datetime
import os

import pytest
from pyspark.sql import functions as F

from tests.helpers import setting
from tests.job.jobs import DYNAMIC, rows_of

TEXTS = ["plain", 'say "hi", twice', "C:\\", "two\nlines", "tail ", "#1", "é€😀", "null", None]
COLUMNS = "n int, text string, at timestamp, naive timestamp_ntz, x double, exact decimal(30, 12), never string"


def parquet(job, query):
    job.spark.sql(query).write.mode("overwrite").parquet(f"{job.folder}/in")
    return {"path": f"{job.folder}/in"}


def written(job, source, format, **output):
    output = {"path": f"{job.folder}/written", "format": format, "mode": "overwrite"} | output
    job.run(source, stages=[], output=output)
    return {"path": output["path"], "format": format}


@pytest.mark.parametrize("format", ["csv", "json", "orc", "parquet"])
def test_every_digit_and_character_reads_back(job, format):
    rows = job.spark.createDataFrame(list(enumerate(TEXTS)), "n int, text string").selectExpr(
        "*",
        "timestamp_micros(1767225600456789) as at",
        "timestamp_ntz'2026-01-02 03:04:05.456789' as naive",
        "0.1d + 0.2d as x",
        "cast('123456789012345678.000000000001' as decimal(30, 12)) as exact",
        "string(null) as never",
    )
    rows.write.parquet(f"{job.folder}/in")
    source = written(job, {"path": f"{job.folder}/in"}, format)
    options = {"header": True, "multiLine": True} if format == "csv" else {}
    job.read(source | {"schema": COLUMNS}, **options)
    back = job.spark.read.parquet(job.out).withColumn("at", F.unix_micros("at")).orderBy("n").collect()
    assert [row.text for row in back] == TEXTS
    assert {(row.at, row.naive, row.x, str(row.exact), row.never) for row in back} == {
        (
            1767225600456789,
            datetime.datetime(2026, 1, 2, 3, 4, 5, 456789),
            0.30000000000000004,
            "123456789012345678.000000000001",
            None,
        )
    }


def test_a_csv_of_one_column_keeps_its_null_rows(job):
    source = written(job, parquet(job, "select explode(array('a', null, 'b', null)) as v"), "csv")
    assert rows_of(job.spark.read.csv(source["path"], header=True)) == [("a",), ("b",), (None,), (None,)]
    assert job.read(source) == [("a",), ("b",), (None,), (None,)]


@pytest.mark.parametrize(
    ("value", "options", "cause", "way_out", "reading"),
    [
        ("", {}, "Set nullValue, such as to NULL", {"nullValue": "NULL"}, {"nullValue": "NULL"}),
        (" a", {}, "Set quoteAll to true", {"quoteAll": True}, {}),
        ("€", {"encoding": "iso-8859-1"}, "Remove output.options.encoding", {}, {}),
    ],
)
def test_text_that_csv_would_change_stops_until_the_advice_is_followed(job, value, options, cause, way_out, reading):
    source = parquet(job, f"select 1 as n, '{value}' as v")
    message = job.refusal(source, stages=[], output={"path": job.out, "format": "csv", "options": options})
    assert cause in message and not os.path.exists(job.out)
    assert options or f'column "v" holds "{value}"' in message
    assert job.read(written(job, source, "csv", options=way_out), **reading) == [("1", value)]


def test_a_value_that_a_folder_cannot_name_stops(job):
    output = {"path": job.out, "partition_by": "d"}
    message = job.refusal(job.file('{"n": 1, "d": ""}', "in.json"), stages=[], output=output)
    assert 'column "d" holds ""' in message and "output.partition_by" in message
    with setting(job.spark, "spark.sql.session.timeZone", "Europe/Rome"):
        source = parquet(job, "select 1 as n, timestamp'2026-10-25 02:30:00+01:00' as d")
        assert 'column "d" holds "2026-10-25 02:30:00"' in job.refusal(source, stages=[], output=output)


def test_a_day_that_orc_would_move_stops(job):
    job.sql(f"create view {job.table} as select date'1582-10-10' as day")
    output = {"path": job.out, "format": "orc"}
    assert 'column "day" holds "1582-10-10"' in job.refusal({"table": job.table}, stages=[], output=output)


def test_a_table_of_text_files_takes_only_what_its_own_options_keep(job):
    job.sql(f"create table {job.table} (v string, at timestamp) using csv")
    output = {"table": job.table, "mode": "append"}
    for row, cause in {"'a ', null": "would trim", "'a', timestamp_micros(1)": "would cut to milliseconds"}.items():
        source = parquet(job, f"select v, timestamp(at) as at from values ({row}) as t(v, at)")
        assert cause in job.refusal(source, stages=[], output=output)
    job.run(parquet(job, "select 'a' as v, timestamp_micros(1000) as at"), stages=[], output=output)
    assert job.sql(f"select v, unix_micros(at) from {job.table}") == [("a", 1000)]


@pytest.mark.parametrize(
    ("old", "format", "query", "cause"),
    [
        ("csv", "csv", "select 2 as b, 1 as a", 'has "a", "b", and the job "b", "a"'),
        ("parquet", "parquet", "select 'x' as a, 2 as b", 'column "a" is string, but int in'),
        ("csv", "parquet", "select 1 as a, 2 as b", "which is not parquet. Set output.format"),
    ],
)
def test_an_append_that_would_be_misread_beside_the_old_files_stops(job, old, format, query, cause):
    path = written(job, parquet(job, "select 1 as a, 2 as b"), old)["path"]
    assert cause in job.refusal(
        parquet(job, query), stages=[], output={"path": path, "format": format, "mode": "append"}
    )


def test_an_input_with_no_rows_empties_an_output_only_if_the_config_allows_it(job):
    output = {"path": job.out, "mode": "overwrite", "partition_by": "d"}
    job.run(job.file("age,d\n1,a\n"), stages=[], output=output)
    for empty in ("age,d\n", "age,d\n,\n"):
        assert "set output.allow_empty to true" in job.refusal(job.file(empty), stages=[], output=output)
    job.run(job.file("age,d\n"), stages=[], output=output | {"options": DYNAMIC})
    assert job.rows() == [("1", "a")]
    assert "Wrote 0 rows" in job.run(job.file("age,d\n"), stages=[], output=output | {"allow_empty": True})
    assert not list(job.folder.rglob("*.parquet"))


def test_a_report_replaces_only_an_earlier_report(job):
    source = job.file("age\n1\n")
    for path in (source["path"], f"{job.folder}/job.yaml"):
        assert "is not a report. Choose another path" in job.refusal(source, checks={"report": path})
    assert (job.folder / "in.csv").read_text() == "age\n1\n"
    for _ in range(2):
        job.run(source, "--overwrite", checks={"report": f"{job.folder}/drift.html"})
