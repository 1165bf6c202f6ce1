"""Which files the job reads, and what it takes from their names."""

from datetime import date

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from tests.helpers import setting
from tests.job.jobs import mounted, put_out_of_reach
from tests.job.reading import read

A, B, C = "age\n1\n", "age\n2\n", "age\n3\n"


def test_a_subfolder_and_a_hidden_file_stop(job):
    source = job.files({"a.csv": A, "_b.csv": B, "2024/c.csv": C, "_SUCCESS": "", "docs/README.md": "#"})
    message = job.refusal(source)
    assert f'pass over "{job.folder}/in/2024/c.csv" in' in message and "recursiveFileLookup" in message
    flat = source | {"options": {"recursiveFileLookup": False}}
    assert f'does not read "{job.folder}/in/_b.csv", since' in job.refusal(flat)
    (job.folder / "in/_b.csv").rename(job.folder / "in/b.csv")
    assert read(job, source, recursiveFileLookup=True, pathGlobFilter="*.csv") == [("1",), ("2",), ("3",)]


@pytest.mark.parametrize("hidden", ["_late/b.csv", "d=1/_late/2024/b.csv", "d=2/_b.csv.gz"])
def test_hidden_data_stops_at_any_depth(job, hidden):
    message = job.refusal(job.files({"d=1/a.csv": A, hidden: B}))
    assert "Spark does not read" in message and ("_late" not in hidden or hidden in message)


def test_a_hidden_file_is_found_among_many_folders(job):
    source = job.files({f"d={day}/a.csv": A for day in range(100, 310)} | {"d=309/_b.csv": B})
    with setting(job.spark, "spark.sql.sources.parallelPartitionDiscovery.threshold", 1000):  # It is a task a folder.
        assert "in/d=309/_b.csv" in job.refusal(source)


def test_a_hidden_file_stops_a_path_that_names_it(job):
    job.files({"a.csv": A, "_b.csv": B})
    for name in ("*.csv", "_b.csv"):
        assert "in/_b.csv" in job.refusal({"path": f"{job.folder}/in/{name}", "schema": "age string"})


def test_the_hidden_work_of_spark_and_the_job_is_no_data(job):
    folders = ["_temporary/0", ".sparkops-new", ".sparkops-1f/rows", ".d.sparkops-new", "d.sparkops-new"]
    others = ["_SUCCESS", "._SUCCESS.crc", ".gone.csv.crc", "._a.csv", ".sparkops-done-1f", "_committed_1"]
    source = job.files({"a.csv": A} | {f"{folder}/b.csv": B for folder in folders} | dict.fromkeys(others, ""))
    assert read(job, source) == [("1",)]


def test_a_hidden_file_is_noticed_out_of_reach(job, monkeypatch):
    put_out_of_reach(monkeypatch)
    source = job.files({"a.csv": A, "_b.csv": B})
    assert 'set input.options.pathGlobFilter to "[!_.]*"' in job.refusal(source)
    assert read(job, source, pathGlobFilter="[!_.]*") == [("1",)]


@pytest.mark.parametrize("other", ["d=1/b.csv", "2024/b.csv"])
def test_a_folder_of_folders_is_not_read_in_part(job, other):
    source = job.files({"a.csv" if "=" in other else "2023/a.csv": A, other: B})
    assert '/a.csv"' in job.refusal(source)


def test_a_model_may_live_in_the_input_folder(job):
    source = job.files({"a.json": '{"age": 1}'}, "json")
    for _ in range(2):
        job.run(source, "--save-model", str(job.folder / "in/model"), "--overwrite")
    assert job.rows() == [(1, 0)]


@pytest.mark.parametrize("name", ["a 10:30.csv", "a[1]*{,b}%41#?.csv"])
def test_a_path_that_exists_is_read_as_it_is(job, name):
    job.file(B, "a1%41#x.csv")
    assert read(job, job.file(A, name)) == [("1",)]


@pytest.mark.classic
def test_a_colon_that_hadoop_cannot_take_is_named(job):
    job.files({"a 10:30.csv": A})
    with mounted(job.spark, job.folder) as root:
        assert '"a 10:30.csv" this way, because of the colon' in job.refusal(
            {"path": f"{root}/data/in", "format": "csv"}
        )


def test_files_named_as_a_table_are_read(job):
    parquet_files(job, {"a.parquet": {"age": [1]}})
    assert read(job, {"table": f"parquet.`{job.folder}/in`"}) == [(1,)]


def test_any_other_path_is_a_pattern(job):
    job.files({"a1.csv": A, "a2.csv": B, "a3.csv": C, "old/a1.csv": C, "_b.csv": C})
    assert read(job, {"path": f"{job.folder}/in/a[12].csv"}) == [("1",), ("2",)]


def test_a_folder_name_keeps_its_text(job):
    folders = ["zip=02134/at=12%3A30/v=1.10/n=7/day=2026-01-02", "zip=99501/at=13%3A00/v=1.1/n=8/day=2026-01-03"]
    source = job.files({f"{folder}/a.csv": "age,size\n1,2\n,\n" for folder in folders})
    assert read(job, source) == [
        ("1", "2", "02134", "12:30", "1.10", 7, date(2026, 1, 2)),
        ("1", "2", "99501", "13:00", "1.1", 8, date(2026, 1, 3)),
    ]


def parquet_files(job, tables):
    for name, columns in tables.items():
        (job.folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (pa.orc if name.endswith(".orc") else pq).write_table(pa.table(columns), str(job.folder / "in" / name))
    return {"path": str(job.folder / "in")}


def test_a_column_that_only_later_files_have_is_read(job):
    source = parquet_files(job, {"zip=01/a.parquet": {"age": [1]}, "zip=02/b.parquet": {"age": [2], "city": ["Rome"]}})
    assert read(job, source) == [(1, None, "01"), (2, "Rome", "02")]


def test_files_whose_types_differ_stop_with_advice_that_keeps_every_column(job):
    narrow, wide = {"n": pa.array([1], pa.int32())}, {"n": [2**40], "city": ["Rome"]}
    source, rows = parquet_files(job, {"a.parquet": narrow, "b.parquet": wide}), [(1, None), (2**40, "Rome")]
    assert 'b.parquet: the column "n" is bigint here, and int in the files before' in job.refusal(source, stages=[])
    if not job.spark.version.startswith("3."):
        assert read(job, source | {"schema": "n bigint, city string"}) == rows
        return
    cast, alike = {"op": "cast", "input_col": "n", "output_col": "n", "to": "int64"}, str(job.folder / "alike")
    for kind in ("a*", "b*"):
        job.run(source | {"options": {"pathGlobFilter": kind}}, stages=[cast], output={"path": alike, "mode": "append"})
    assert read(job, {"path": alike}) == rows


def test_times_in_nanoseconds_are_read_or_their_column_is_named(job):
    source = parquet_files(job, {"d=1/a.parquet": {"age": [1], "at": pa.array([1001], pa.timestamp("ns"))}})
    assert 'a.parquet: Spark cannot read the times in nanoseconds of the column "at"' in job.refusal(source)
    assert read(job, source | {"schema": "age bigint"}) == [(1, 1)]
    assert read(job, source | {"schema": "age bigint, at bigint"}) == [(1, 1001, 1)]


@pytest.mark.parametrize(
    ("kind", "schema"), [("parquet", ""), ("orc", "age bigint, day bigint"), ("json", ""), ("json", "age int")]
)
def test_a_column_must_agree_with_its_folder(job, kind, schema):
    if kind == "json":
        source = job.files({"day=4/a.json": '{"age": 1, "day": 4}', "day=5/a.json": '{"age": 2, "day": 6}'}, kind)
    else:
        files = {f"day=4/a.{kind}": {"age": [1], "day": [4]}, f"day=5/a.{kind}": {"age": [2], "day": [6]}}
        source = parquet_files(job, files) | {"format": kind}
    message = job.refusal(source | {"schema": schema})
    assert f'day=5/a.{kind} holds "6" in the column "day", but its folder\'s name says "5"' in message
    if kind == "parquet":
        assert read(job, source, recursiveFileLookup=True) == [(1, 4), (2, 6)]


def test_a_delta_folder_is_not_read_as_parquet(job):
    source = parquet_files(job, {"removed.parquet": {"age": [1]}})
    job.file("{}", "in/_delta_log/00000000000000000000.json")
    assert "is a Delta table. Set input.format to delta" in job.refusal(source)
