"""A table as the output. `make test ON=hive` runs these with Hive's catalog too."""

import os
from datetime import date

import pytest

from sparkops.job import locations
from tests.helpers import setting
from tests.job.jobs import DYNAMIC, SESSION_MODE, put_out_of_reach, rows_of

DAYS = "age,d\n1,a/b\n2,it's ${x}\n3,\n"
OLD = [("1", "a/b"), ("2", "it's ${x}"), ("3", None)]


def write(job, text, mode="overwrite", stages=(), **output):
    printed = job.run(job.file(text), stages=list(stages), output={"table": job.table, "mode": mode} | output)
    assert f"Wrote {len(text.splitlines()) - 1} rows to table" in printed
    assert not job.leftovers()
    return rows_of(job.spark.table(job.table))


def refusal(job, text, stages=(), **output):
    return job.refusal(job.file(text), stages=list(stages), output={"table": job.table, "mode": "overwrite"} | output)


def definition(job):
    lasting = ("Type", "Provider", "Location", "Comment", "Serde Library", "Num Buckets", "Storage Properties")
    details = {row[0]: row[1] for row in job.sql(f"describe table extended {job.table}") if row[0] in lasting}
    partitioning = [column.name for column in job.spark.catalog.listColumns(job.table) if column.isPartition]
    return details, partitioning, dict(job.sql(f"show tblproperties {job.table}")).get("team")


@pytest.fixture(params=[pytest.param("in reach", marks=pytest.mark.classic), "out of reach"])
def _reach(request, monkeypatch):
    if request.param == "out of reach":
        put_out_of_reach(monkeypatch)


@pytest.mark.usefixtures("_reach")
def test_each_mode_replaces_what_it_says_and_a_failure_nothing(job):
    assert write(job, DAYS, "error", partition_by="d") == OLD
    before = definition(job)
    assert before[0]["Type"] == "MANAGED"
    assert "already exists" in refusal(job, DAYS, mode="error")
    for changes in ({}, {"options": DYNAMIC}, {"mode": "append"}):
        assert "does not fit" in refusal(job, "age,d\n9,a/b\n9\n", **changes)
    assert write(job, "D,AGE\na/b,4\n,5\n", options=DYNAMIC, partition_by="d") == [OLD[1], ("4", "a/b"), ("5", None)]
    with setting(job.spark, SESSION_MODE, "dynamic"):
        assert write(job, "age,d\n6,it's ${x}\n") == [("4", "a/b"), ("5", None), ("6", "it's ${x}")]
        assert write(job, "age,d\n7,c\n", options={"partitionOverwriteMode": "static"}) == [("7", "c")]
    assert write(job, "age,d\n8,c\n9,e\n", "append") == [("7", "c"), ("8", "c"), ("9", "e")]
    assert write(job, DAYS) == OLD
    assert len(job.sql(f"show partitions {job.table}")) == 3
    assert definition(job) == before


@pytest.mark.usefixtures("_reach")
@pytest.mark.parametrize(
    "storage",
    [
        "(age string, d string) using orc partitioned by (d)",
        "(d string, age varchar(3)) using csv options (sep ';', escape '\\\\') clustered by (d) into 2 buckets",
        pytest.param("(age string) partitioned by (d string) stored as orc", marks=pytest.mark.hive),
        pytest.param("(age string, d string) row format delimited fields terminated by '|'", marks=pytest.mark.hive),
    ],
    ids=["orc", "csv", "hive orc", "hive text"],
)
def test_an_external_table_keeps_its_definition(job, storage):
    folder = job.folder / "ext #1"
    job.sql(f"create table {job.table} {storage} location '{folder}' comment 'ours' tblproperties ('team' = 'ml')")
    job.sql(f"insert into {job.table} values ('old', 'old')")
    before, old_files = definition(job), list(folder.rglob("part-*"))
    write(job, "age,d\n1,a\n")
    assert rows_of(job.spark.table(job.table).select("age", "d")) == [("1", "a")]
    assert definition(job) == before and before[2] == "ml"
    assert old_files and not any(file.exists() for file in old_files) and list(folder.rglob("part-*"))
    write(job, "age,d\n2,a\n", "append")
    assert rows_of(job.spark.table(job.table).select("age", "d")) == [("1", "a"), ("2", "a")]


@pytest.mark.classic
@pytest.mark.parametrize("location", ["", "location '{}/ext'"], ids=["managed", "external"])
def test_a_full_overwrite_gives_a_table_the_jobs_columns(job, location):
    columns = "(age string comment 'years', gone int, wide bigint, d date) using parquet partitioned by (d)"
    job.sql(f"create table {job.table} {columns} {location.format(job.folder)} tblproperties ('team' = 'ml')")
    job.sql(f"insert into {job.table} values ('old', 1, 1, date'2020-01-01')")
    before = definition(job)
    stages = [
        {"op": "cast", "input_cols": ["age", "wide"], "output_cols": ["age", "wide"], "to": "int16"},
        {"op": "hash_bucket", "input_col": "age", "output_col": "id", "num_buckets": 1},
    ]
    assert write(job, "d,wide,age\n2026-01-02,2,1\n", stages=stages) == [(1, 2, 0, date(2026, 1, 2))]
    table = job.spark.table(job.table)
    assert table.dtypes == [("age", "smallint"), ("wide", "bigint"), ("id", "int"), ("d", "date")]
    assert table.schema["age"].metadata["comment"] == "years" and definition(job) == before
    stages[1]["num_buckets"] = 5
    write(job, "d,wide,age\n2026-01-02,2,1\n", stages=stages)
    assert job.spark.table(job.table).schema["id"].metadata["ml_attr"]["num_vals"] == 5


@pytest.mark.classic
def test_a_managed_table_on_a_mount_point_keeps_its_columns(job, monkeypatch):
    write(job, "age\n1\n")
    monkeypatch.setattr(locations._Local, "is_root", lambda self: True)
    assert "cannot safely change the columns" in refusal(job, "size\n2\n")
    assert rows_of(job.spark.table(job.table)) == [("1",)]
    assert write(job, "age\n3\n") == [("3",)]


def test_out_of_reach_a_table_can_only_gain_columns(job, monkeypatch):
    put_out_of_reach(monkeypatch)
    write(job, "age,d\n1,a\n", partition_by="d")
    assert write(job, "age,d,size\n2,b,3\n") == [("2", "3", "b")]
    assert 'remove or retype "size"' in refusal(job, "age,d\n1,a\n")
    job.sql(f"drop table {job.table}")
    assert write(job, "age,d\n1,a\n") == [("1", "a")]


@pytest.mark.usefixtures("_reach")
def test_what_a_table_cannot_take_is_refused_before_it_changes(job):
    job.sql(f"create table {job.table} (age varchar(2), d int) using orc partitioned by (d)")
    job.sql(f"insert into {job.table} values ('1', 1)")
    assert "is stored as orc, and stays so. Remove output.format" in refusal(job, "age,d\n2,2\n", format="parquet")
    assert "Remove output.partition_by" in refusal(job, "age,d\n2,2\n", partition_by="age")
    assert 'Only the job has: "size"' in refusal(job, "age,d,size\n2,2,2\n", options=DYNAMIC)
    assert 'column "age" holds "100"' in refusal(job, "age,d\n100,1\n")
    assert 'column "d" holds "x"' in refusal(job, "age,d\n2,x\n", options=DYNAMIC)
    assert write(job, "age,d\n2,2\n", options=DYNAMIC) == [("1", 1), ("2", 2)]


@pytest.mark.classic
def test_a_partition_in_a_folder_of_its_own_is_appended_to_and_replaced(job):
    job.sql(f"create table {job.table} (age string, d string) using parquet partitioned by (d)")
    job.sql(f"alter table {job.table} add partition (d = 'a') location '{job.folder}/own'")
    assert write(job, "age,d\n1,a\n", "append") == [("1", "a")]
    assert write(job, "age,d\n2,a\n", options=DYNAMIC) == [("2", "a")]


@pytest.mark.usefixtures("_reach")
def test_the_input_is_safe_from_a_table(job):
    source = job.files({"a.csv": "1,a\n"}) | {"schema": "age int, d string"}
    job.sql(f"create table {job.table} (age int, d string) using csv location '{job.folder}/in'")
    job.sql(f"create view v{job.table} as select * from {job.table}")
    output = {"table": job.table, "mode": "overwrite"}
    assert "is the input" in job.refusal({"table": f"DEFAULT.`{job.table}`"}, output=output)
    for given in (source, {"table": f"v{job.table}"}):
        assert "is, or contains, the input" in job.refusal(given, output=output)
    new_table = {"table": f"new{job.table}", "mode": "overwrite", "options": {"path": source["path"]}}
    assert "is, or contains, the input" in job.refusal(source, output=new_table)
    assert "is a view" in job.refusal(source, output=output | {"table": f"v{job.table}"})
    assert os.listdir(job.folder / "in") == ["a.csv"]


@pytest.mark.classic
def test_a_new_table_over_old_files_replaces_them_only_when_it_is_whole(job):
    options = {"path": job.out}
    job.run(job.file(DAYS), stages=[])
    assert "already exists" in refusal(job, DAYS, mode="error", options=options)
    assert "does not fit" in refusal(job, "age,d\n9\n", options=options)
    assert job.rows() == OLD and not job.spark.catalog.tableExists(job.table)
    assert write(job, "age,d\n4,a\n", options=options) == job.rows() == [("4", "a")]
    assert definition(job)[0]["Type"] == "EXTERNAL"


@pytest.mark.classic
def test_the_folder_of_a_table_that_the_catalog_has_forgotten(job, request):
    folder = f"{job.spark.conf.get('spark.sql.warehouse.dir')}/{job.table}"
    job.run(job.file(DAYS), stages=[], output={"path": folder, "partition_by": "d"})
    if request.config.environment.hive:
        assert "holds files that may be another table's" in refusal(job, DAYS)
    else:
        assert write(job, "age,d\n4,\n", partition_by="d", options=DYNAMIC) == [*OLD[:2], ("4", None)]


@pytest.mark.classic
def test_a_table_in_another_catalog_is_emptied_only_for_rows_that_are_whole(job):
    name = f"c{job.table}"
    job.spark.conf.set(
        f"spark.sql.catalog.{name}", "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"
    )
    job.spark.conf.set(f"spark.sql.catalog.{name}.url", f"jdbc:derby:memory:{name};create=true")
    output = {"table": f"{name}.APP.t", "mode": "overwrite"}
    job.spark.sql("select 1 as age").writeTo(output["table"]).create()
    job.run(job.file("2\n") | {"schema": "age int"}, stages=[], output=output)
    assert "does not fit" in job.refusal(job.file("3\nx\n") | {"schema": "age int"}, stages=[], output=output)
    assert rows_of(job.spark.table(output["table"])) == [(2,)]
    assert len(job.sql(f"show tables in {name}.APP")) == 1
