"""A path as the output: what it may not overlap, and what an overwrite replaces."""

import getpass
import os

import pytest

from tests.helpers import setting
from tests.job.jobs import DYNAMIC, SESSION_MODE, mounted, put_out_of_reach

DAYS = "age,d\n1,a\n2,b\n3,c\n"
OLD = [("1", "a"), ("2", "b"), ("3", "c")]


@pytest.mark.parametrize("output", ["data/in.csv", "data", "other/../data/", "link"])
def test_an_output_over_the_input_is_refused(job, output):
    source = job.file(DAYS, "data/in.csv")
    (job.folder / "link").symlink_to("data")
    for given in (source, {"path": f"file://{job.folder}/d*/*.csv"}):
        assert "is, or contains, the input" in job.refusal(given, "--output", f"{job.folder}/{output}", "--overwrite")
    assert (job.folder / "data/in.csv").read_text() == DAYS


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (lambda job: {"output": {"path": f"{job.folder}/in/out"}}, "is inside the input"),
        (lambda job: {"model": {"save": f"{job.out}/model"}}, "contains the model"),
        (
            lambda job: {"tensorboard": {"log_dir": f"file:{job.out}/runs", "watch": "bucket"}},
            "contains the log folder",
        ),
        (lambda job: {"output": {"path": os.getcwd()}}, "contains the current folder"),
        (lambda job: {"tensorboard": {"log_dir": f"{job.folder}/job.yaml/runs", "watch": "a"}}, "cannot be written to"),
    ],
)
def test_an_output_over_anything_else_that_the_job_needs_is_refused(job, sections, message):
    assert message in job.refusal(job.files({"a.csv": DAYS}), **sections(job))
    assert not os.path.exists(job.out)


@pytest.mark.parametrize("scheme", ["viewfs", "hdfs"])
def test_the_input_is_safe_on_another_default_file_system(job, scheme):
    job.files({"a.csv": DAYS})
    with mounted(job.spark, job.folder, scheme, default=True) as root:
        job.sql(f"create table {job.table} (age int, d string) using csv location '{root}/data/in'")
        for source in ({"table": job.table}, {"path": f"file:{job.folder}/in/a.csv"}):
            assert "is, or contains, the input" in job.refusal(source, "--output", "/data/in", "--overwrite")
        job.sql(f"drop table {job.table}")
    assert (job.folder / "in/a.csv").read_text() == DAYS


def test_the_input_is_safe_behind_a_link_that_the_job_cannot_see(job, monkeypatch):
    put_out_of_reach(monkeypatch)
    source = job.file(DAYS, "data/in 1%41.csv")
    (job.folder / "link").symlink_to("data")
    assert "is, or contains, the input" in job.refusal(source, "--output", f"{job.folder}/link", "--overwrite")


@pytest.mark.classic
@pytest.mark.parametrize("scheme", ["viewfs", "hdfs", "s3a"])
def test_a_relative_output_is_swapped_where_spark_resolves_it(job, scheme):
    home = job.folder / "home" / getpass.getuser()
    with mounted(job.spark, job.folder, scheme, default=True):
        for text in (DAYS, "age,d\n9,z\n"):
            job.file(text)
            printed = job.run({"path": "/data/in.csv"}, "--output", "out", "--overwrite", stages=[])
        assert "Wrote 1 rows to out" in printed
        assert "working folder" in job.refusal({"path": "/data/in.csv"}, "--output", ".", "--overwrite")
    assert job.rows(home / "out") == [("9", "z")]
    assert not job.leftovers() and not os.path.exists("out")


@pytest.mark.parametrize("name", ["a#1", "a?1", "%61"])
def test_only_the_path_that_was_named_changes(job, name):
    job.file("mine", "a/keep")
    job.file("old", f"{name}/old")
    job.run(job.file(DAYS), "--output", f"file:{job.folder}/{name}", "--overwrite", stages=[])
    assert os.listdir(job.folder / "a") == ["keep"]
    assert job.rows(job.folder / name) == OLD


@pytest.mark.parametrize("where", ["local", pytest.param("hdfs", marks=pytest.mark.classic), "out of reach"])
def test_each_mode_replaces_what_it_says_and_a_failure_nothing(job, where, monkeypatch):
    if where == "out of reach":
        put_out_of_reach(monkeypatch)
    with mounted(job.spark, job.folder, "hdfs") as root:
        output = {"path": f"{root}/data/out" if where == "hdfs" else job.out, "partition_by": "d"}

        def written(text, mode, **options):
            printed = job.run(job.file(text), stages=[], output=output | {"mode": mode, "options": options})
            assert f"Wrote {text.count(',') - 1} rows" in printed
            return job.rows()

        assert written(DAYS, "error") == OLD
        for changes in ({"mode": "overwrite"}, {"mode": "overwrite", "options": DYNAMIC}, {"mode": "append"}):
            assert "does not fit" in job.refusal(job.file("age,d\n9,a\n9\n"), stages=[], output=output | changes)
        assert written("age,d\n4,b\n", "overwrite", **DYNAMIC) == [OLD[0], OLD[2], ("4", "b")]
        with setting(job.spark, SESSION_MODE, "DYNAMIC"):
            assert written("age,d\n5,b\n", "overwrite") == [OLD[0], OLD[2], ("5", "b")]
            assert written("age,d\n6,c\n", "overwrite", partitionOverwriteMode="static") == [("6", "c")]
        assert written("age,d\n7,c\n", "append") == [("6", "c"), ("7", "c")]
    assert job.leftovers() == ([job.folder / "out.sparkops-new"] if where == "out of reach" else [])


def test_partitions_are_not_mixed_with_another_layout(job):
    source = job.file(DAYS)
    job.run(source, stages=[], output={"path": job.out, "partition_by": "d"})
    for output in ({"options": DYNAMIC}, {"options": DYNAMIC, "partition_by": "age"}):
        message = job.refusal(source, "--overwrite", output={"path": job.out} | output)
        assert 'is partitioned by "d", but output.partition_by is' in message
    job.run(source, "--overwrite", stages=[], output={"path": job.out, "options": {"partitionOverwriteMode": "static"}})
    assert job.rows() == OLD


def test_a_delta_folder_is_left_to_delta(job):
    job.file("{}", "out/_delta_log/00000000000000000000.json")
    message = job.refusal(job.file(DAYS), "--overwrite", output={"path": job.out, "format": "parquet"})
    assert "is a Delta table. Set output.format to delta" in message
    # Delta is not installed here, so asking for it shows as Spark's failure to find it.
    assert "delta" in job.refusal(job.file(DAYS), "--overwrite")
    assert os.listdir(job.out) == ["_delta_log"]
