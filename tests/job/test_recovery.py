"""A job that is killed, or meets a full disk, at each step of its commit."""

import itertools
import re
import shutil

import pyarrow.parquet as pq
import pytest

import sparkops
from sparkops.job.writing import swap
from tests.job.faults import FILE_STEPS, PUBLISHING, RENAMES, before_step, is_killed, small_disk, use_up
from tests.job.jobs import DYNAMIC, put_out_of_reach, rows_of

pytestmark = pytest.mark.classic

# Rome is 2 in the old model and 3 in the new.
BEFORE, TODAY = "city,d\nRome,a\nRome,b\n", "city,d\nOslo,b\nOslo,c\nRome,c\n"
OLD, NEW = [("Rome", 2, "a"), ("Rome", 2, "b")], [("Oslo", 2, "b"), ("Oslo", 2, "c"), ("Rome", 3, "c")]
AFTER = {"overwrite": NEW, "append": sorted(OLD + NEW)}
STAGES = [{"op": "vocabulary", "input_col": "city", "output_col": "id"}]
JOURNAL = "sparkops.job.writing.journal:"
COPY_STEPS = [f"{JOURNAL}{kind}Journal.{name}" for kind in ("Folder", "Table") for name in ("add", "delete")]
COPY_STEPS += ["sparkops.job.writing.paths:PathCopy.copy", "sparkops.job.writing.table_copy:TableCopy.copy"]


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(swap, "PATIENCE_IF_DISPLACED", 0)


def giving_rome(id):
    """As a Vocabulary does, without the time that fitting takes."""
    return [{"op": "expression", "expr": f"if(city = 'Rome', {id}, 2)", "output_col": "id"}]


def recover(job, **sections):
    """By a run of the same command, which then finds no input."""
    (job.folder / "in.csv").unlink()
    assert "does not exist" in job.refusal({"path": str(job.folder / "in.csv")}, **sections)


class Daily:
    """A job that has run once, with its rows and its model in one folder."""

    def __init__(self, job, mode, folder=None):
        self.job, self.folder = job, folder or job.folder / "disk"
        output, model = {"path": str(self.folder / "out"), "partition_by": "d"}, {"save": str(self.folder / "model")}
        self.sections = {"stages": giving_rome(2), "output": output, "model": model}
        job.run(job.file(BEFORE), **self.sections)
        self.copy = shutil.copytree(self.folder, job.folder / "first day")
        output["mode"], model["mode"], self.sections["stages"] = mode, "overwrite", giving_rome(3)

    def restore(self):
        for each in self.folder.iterdir():
            shutil.rmtree(each)
        shutil.copytree(self.copy, self.folder, dirs_exist_ok=True)

    def run(self, text=TODAY):
        return self.job.run(self.job.file(text), **self.sections)

    def is_killed(self, steps, at, **keywords):
        return is_killed(self.job, self.job.file(TODAY), steps, at, **keywords, **self.sections)

    def recover(self):
        recover(self.job, **self.sections)

    def state(self):
        rome = sparkops.load(self.folder / "model").transform_row({"city": "Rome"})["id"]
        return sorted(tuple(row.values()) for row in pq.read_table(self.folder / "out").to_pylist()), rome

    def leftovers(self):
        return [*self.folder.rglob("*sparkops*"), *self.folder.rglob("*.draft")]


def in_order(states):
    return [state for state, _ in itertools.groupby(states)]


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_after_a_sigkill_at_any_step_the_next_run_brings_rows_and_model_together(job, mode):
    daily, found = Daily(job, mode), []
    while daily.is_killed(FILE_STEPS, len(found) + 1, watched=daily.folder):
        daily.recover()
        found.append(daily.state())
        if mode == "append":
            daily.run()
            assert (daily.state(), daily.leftovers()) == ((AFTER[mode], 3), [])
        daily.restore()
    assert in_order(found) == [(OLD, 2), (AFTER[mode], 3)] and len(found) >= 10
    assert (daily.state(), daily.leftovers()) == ((AFTER[mode], 3), [])


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_a_full_disk_at_any_step_leaves_both_old_or_both_new(job, monkeypatch, mode):
    with small_disk(job.folder / "disk") as disk:
        daily, found = Daily(job, mode, disk), []
        for at in itertools.count(1):
            daily.restore()
            (disk / "ballast").mkdir()
            with monkeypatch.context() as patch:
                struck = before_step(patch, FILE_STEPS, at, lambda: use_up(disk / "ballast"), disk)
                status, printed = job.start(job.file(TODAY), **daily.sections)
            assert status == 0 or re.search("No space left on device|Mkdirs failed", printed.err)
            found.append((status, daily.state(), daily.leftovers()))
            if not struck:
                break
    failure, success = (1, (OLD, 2), []), (0, (AFTER[mode], 3), [])
    assert all(each in (failure, success) for each in found)
    assert (found[0], found[-1]) == (failure, success) and len(found) >= 10


def test_a_model_whose_path_cannot_be_made_leaves_the_rows(job):
    daily = Daily(job, "overwrite")
    assert "job.yaml" in job.refusal(job.file(TODAY), "--save-model", f"{job.folder}/job.yaml/m", **daily.sections)
    assert (daily.state(), daily.leftovers()) == ((OLD, 2), [])


def test_only_a_second_try_of_an_append_adds_nothing(job):
    daily = Daily(job, "append")
    assert daily.is_killed(PUBLISHING, 1)
    assert "Wrote 1 rows" in daily.run("city,d\nLima,a\n")  # The next day's file, under the same name.
    assert "An interrupted run has already added these rows" in daily.run()
    assert len(daily.state()[0]) == 6 and not daily.leftovers()
    assert "Wrote 3 rows" in daily.run()
    assert len(daily.state()[0]) == 9


def test_a_second_try_does_not_claim_rows_that_were_deleted_since(job):
    daily = Daily(job, "append")
    assert daily.is_killed(PUBLISHING, 1)
    daily.recover()
    shutil.rmtree(daily.folder / "out/d=c")
    message = job.refusal(job.file(TODAY), **daily.sections)
    assert "2 of the rows are no longer there" in message
    (record,) = daily.leftovers()
    assert f'delete "{record}"' in message
    record.unlink()
    assert "Wrote 3 rows" in daily.run()


def test_a_second_try_may_replace_what_the_first_made_and_a_third_may_not(job):
    sections = {"stages": STAGES, "model": {"save": str(job.folder / "model")}}
    assert is_killed(job, job.file(TODAY), PUBLISHING, 1, **sections)
    assert "Wrote 3 rows" in job.run(job.file(TODAY), **sections)
    assert "already exists" in job.refusal(job.file(TODAY), **sections)
    assert len(job.rows()) == 3 and not job.leftovers()


def test_a_model_on_s3_changes_with_the_rows(job, s3):
    model = s3("my model").replace("s3://", "s3a://")
    sections = {"stages": STAGES, "model": {"save": model, "mode": "overwrite"}}
    sections["output"] = {"path": job.out, "partition_by": "d", "mode": "overwrite"}

    def state():
        return job.rows(), sparkops.load(model).transform_row({"city": "Rome"})["id"]

    job.run(job.file(BEFORE), **sections)
    assert is_killed(job, job.file(TODAY), PUBLISHING, 1, **sections)
    assert state() == (NEW, 2)
    assert not any("endpoint" in file.read_text() for file in job.folder.rglob("filling"))
    assert "give this job the same path" in job.refusal(job.file(b"\xff"), output=sections["output"])
    recover(job, **sections)
    assert state() == (NEW, 3)


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_out_of_reach_the_next_run_finishes_a_copy(job, monkeypatch, mode):
    daily, found = Daily(job, mode), []
    put_out_of_reach(monkeypatch)
    while daily.is_killed([*COPY_STEPS, *PUBLISHING], len(found) + 1, out_of_reach=True):
        daily.recover()
        found.append(daily.state())
        daily.restore()
    assert in_order(found) == [(OLD, 2), (AFTER[mode], 3)]


def test_out_of_reach_an_append_that_spark_half_committed_gets_the_rest(job, monkeypatch):
    daily = Daily(job, "append")
    put_out_of_reach(monkeypatch)
    assert daily.is_killed(PUBLISHING, 1, out_of_reach=True)
    shutil.rmtree(daily.folder / "out/d=c")
    assert "already added" in daily.run()
    assert daily.state() == (AFTER["append"], 3)


TABLE_STEPS = [*RENAMES, *(f"sparkops.engine.workarounds:SessionCatalog.{name}" for name in ("copy", "set_columns"))]
TABLE_STEPS += [f"sparkops.job.catalog:Table.{name}" for name in ("drop", "drop_partitions", "add_partitions")]
TO_NUMBERS = [{"op": "cast", "input_col": "age", "output_col": "age", "to": "int8"}]
AGES, OLD_AGES, NEW_AGES = "age,d\n3,b\n4,c\n", [("1", "a"), ("2", "b")], [("3", "b"), ("4", "c")]


def make_table(job, location=""):
    job.sql(f"drop table if exists {job.table}")
    if location is not None:
        columns = "(age string, d string) using orc partitioned by (d)"
        job.sql(f"create table {job.table} {columns} {location.format(job.folder)}")
        job.sql(f"insert overwrite {job.table} values ('1', 'a'), ('2', 'b')")


def rows_in_table(job):
    return rows_of(job.spark.table(job.table)) if job.spark.catalog.tableExists(job.table) else None


@pytest.mark.parametrize(
    ("location", "output", "stages", "expected"),
    [
        ("", {}, TO_NUMBERS, [(3, "b"), (4, "c")]),
        ("location '{}/ext'", {"options": DYNAMIC}, [], [("1", "a"), *NEW_AGES]),
        ("", {"mode": "append"}, [], OLD_AGES + NEW_AGES),
        (None, {}, [], NEW_AGES),
    ],
    ids=["retyped", "dynamic", "append", "new"],
)
def test_a_table_is_old_or_new_after_a_sigkill_at_any_step(job, location, output, stages, expected):
    sections = {"stages": stages, "output": {"table": job.table, "partition_by": "d", "mode": "overwrite"} | output}
    found = []
    make_table(job, location)
    while is_killed(job, job.file(AGES), TABLE_STEPS, len(found) + 1, **sections):
        recover(job, **sections)
        found.append(rows_in_table(job))
        if found[-1] != found[0]:
            shutil.rmtree(job.folder / "ext", ignore_errors=True)
            make_table(job, location)
    assert in_order(found) == [None if location is None else OLD_AGES, expected]
    assert rows_in_table(job) == expected and not job.leftovers()


@pytest.mark.parametrize("output", [{}, {"options": DYNAMIC}, {"mode": "append"}], ids=["all", "dynamic", "append"])
def test_a_table_is_put_back_when_the_model_cannot_take_its_place(job, monkeypatch, output):
    def refuse():
        raise OSError("The store is down.")

    make_table(job)
    sections = {"output": {"table": job.table, "mode": "overwrite"} | output, "model": {"save": f"{job.out}-model"}}
    before_step(monkeypatch, PUBLISHING, 1, refuse)
    stages = [{"op": "cast", "input_col": "age", "output_col": "age" if output else "years", "to": "string"}]
    assert job.refusal(job.file(AGES), stages=stages, **sections) == "The store is down.\n"
    assert rows_in_table(job) == OLD_AGES and not job.leftovers()
    assert job.sql(f"show partitions {job.table}") == [("d=a",), ("d=b",)]


@pytest.mark.parametrize(("mode", "expected"), [("overwrite", NEW_AGES), ("append", OLD_AGES + NEW_AGES)])
def test_out_of_reach_a_second_try_finishes_a_table(job, monkeypatch, mode, expected):
    sections = {"stages": [], "output": {"table": job.table, "mode": mode}}
    put_out_of_reach(monkeypatch)
    for at in (3, 4):  # Before the copy, and after it.
        make_table(job)
        assert is_killed(job, job.file(AGES), COPY_STEPS, at, out_of_reach=True, **sections)
        assert rows_in_table(job) == (OLD_AGES if at == 3 else expected)
        job.run(job.file(AGES), **sections)
        assert rows_in_table(job) == expected and not job.leftovers()
