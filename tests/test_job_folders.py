"""Which files the job reads, and what it takes from their names."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.jobs import mounted, put_out_of_reach

A, B, C = "age\n1\n", "age\n2\n", "age\n3\n"


def test_a_subfolder_and_a_hidden_file_stop(job):
    source = job.files({"a.csv": A, "_b.csv": B, "2024/c.csv": C, "_SUCCESS": "", "docs/README.md": "#"})
    message = job.refusal(source)
    assert f'pass over "{job.folder}/in/2024/c.csv" in' in message and "recursiveFileLookup" in message
    flat = source | {"options": {"recursiveFileLookup": False}}
    assert f'does not read "{job.folder}/in/_b.csv", since' in job.refusal(flat)
    assert job.read(flat, pathGlobFilter="[!_.]*") == [("1",)]
    (job.folder / "in/_b.csv").rename(job.folder / "in/b.csv")
    assert job.read(source, recursiveFileLookup=True, pathGlobFilter="*.csv") == [("1",), ("2",), ("3",)]
    assert not job.warnings


def test_a_hidden_file_is_noticed_out_of_reach(job, monkeypatch):
    put_out_of_reach(monkeypatch)
    source = job.files({"a.csv": A, "_b.csv": B})
    assert 'set input.options.pathGlobFilter to "[!_.]*"' in job.refusal(source)
    assert job.read(source, pathGlobFilter="[!_.]*") == [("1",)]


@pytest.mark.parametrize("other", ["d=1/b.csv", "2024/b.csv"])
def test_a_folder_of_folders_is_not_read_in_part(job, other):
    source = job.files({"a.csv" if "=" in other else "2023/a.csv": A, other: B})
    assert '/a.csv"' in job.refusal(source)
    assert job.read(source, recursiveFileLookup=True) == [("1",), ("2",)]


def test_a_model_may_live_in_the_input_folder(job):
    source = job.files({"a.json": '{"age": 1}'}, "json")
    for _ in range(2):
        job.run(source, "--save-model", str(job.folder / "in/model"), "--overwrite")
    assert job.rows() == [(1, 0)]


@pytest.mark.parametrize("name", ["a[1].csv", "a 10:30.csv", "{a,b}*%41#?.csv"])
def test_a_path_that_exists_is_read_as_it_is(job, name):
    job.file(B, "a1.csv")
    assert job.read(job.file(A, name)) == [("1",)]


@pytest.mark.classic
def test_a_colon_that_hadoop_cannot_take_is_named(job):
    job.files({"a 10:30.csv": A})
    with mounted(job.spark, job.folder) as root:
        assert '"a 10:30.csv" this way, because of the colon' in job.refusal(
            {"path": f"{root}/data/in", "format": "csv"}
        )


def test_files_named_as_a_table_are_read(job):
    parquet_files(job, {"a.parquet": {"age": [1]}})
    assert job.read({"table": f"parquet.`{job.folder}/in`"}) == [(1,)]


def test_any_other_path_is_a_pattern(job):
    job.files({"a1.csv": A, "a2.csv": B, "a3.csv": C, "old/a1.csv": C, "_b.csv": C})
    assert job.read({"path": f"{job.folder}/in/a[12].csv"}) == [("1",), ("2",)]
    assert not job.warnings


def test_a_folder_name_keeps_its_text(job):
    folders = ["zip=02134/at=12%3A30/v=1.10/n=7/day=2026-01-02", "zip=99501/at=13%3A00/v=1.1/n=8/day=2026-01-03"]
    source = job.files({f"{folder}/a.csv": "age,size\n1,2\n,\n" for folder in folders})
    assert job.read(source) == [
        ("1", "2", "02134", "12:30", "1.10", 7, date(2026, 1, 2)),
        ("1", "2", "99501", "13:00", "1.1", 8, date(2026, 1, 3)),
    ]


def parquet_files(job, tables):
    for name, columns in tables.items():
        (job.folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), job.folder / "in" / name)
    return {"path": str(job.folder / "in")}


def test_a_column_that_only_later_files_have_is_read(job):
    source = parquet_files(job, {"zip=01/a.parquet": {"age": [1]}, "zip=02/b.parquet": {"age": [2], "city": ["Rome"]}})
    assert job.read(source) == [(1, None, "01"), (2, "Rome", "02")]


def test_files_whose_types_differ_are_not_merged_in_silence(job):
    source = parquet_files(job, {"a.parquet": {"age": [1]}, "b.parquet": {"age": ["old"], "city": ["Rome"]}})
    assert "give one column different types. Set input.schema" in job.refusal(source, stages=[])
    assert job.read(source | {"schema": "city string"}) == [("Rome",), (None,)]


def test_a_delta_folder_is_not_read_as_parquet(job):
    source = parquet_files(job, {"removed.parquet": {"age": [1]}})
    job.file("{}", "in/_delta_log/00000000000000000000.json")
    assert "is a Delta table. Set input.format to delta" in job.refusal(source)
