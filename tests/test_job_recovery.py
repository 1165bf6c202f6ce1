"""A job that is stopped at each step of putting its output in place."""

import contextlib
import errno
import itertools
import os
import time

import pytest

from sparkops.engine.workarounds import SessionCatalog
from sparkops.job import catalog, locations
from sparkops.job.writing import paths, swap, table_copy
from sparkops.job.writing.output import Replaces
from tests.jobs import DYNAMIC, put_out_of_reach, rows_of

CHANGES = ("make_folder", "make_file", "rename", "delete", "delete_if_empty")


class Killed(BaseException):
    pass


class Fault:
    """Fails the change with the given number. After a kill, no later change happens either."""

    def __init__(self, patch, at, error, methods):
        self.count, self.at, self.error = 0, at, error
        for owner, name in methods:
            patch.setattr(owner, name, self.guarded(getattr(owner, name)))

    def guarded(self, method):
        def change(*arguments, **keywords):
            self.count += 1
            if self.count == self.at or (self.count > self.at and isinstance(self.error, Killed)):
                raise self.error
            return method(*arguments, **keywords)

        return change

    @property
    def struck(self):
        return self.count >= self.at


def files_in(folder):
    return {
        str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*.txt") if ".spark" not in str(file)
    }


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


OLD = {"y=1/d=a/1.txt": "old", "y=1/d=b/2.txt": "old", "y=1/d=c/3.txt": "old"}
NEW = {"y=1/d=a/4.txt": "new", "y=1/d=b/5.txt": "new", "y=2/d=a/6.txt": "new"}
AFTER = {"all": NEW, "partitions": NEW | {"y=1/d=c/3.txt": "old"}, "nothing": OLD | NEW}


def swap_in(folder, replaces, tag="mine", write=None):
    target = locations._Local("file", "", str(folder))
    write = write or (lambda work: fill(folder / work.new.path, NEW))
    swap.write_and_swap(target, Replaces(replaces), tag, swap.Listener(), write)


def recover(folder, replaces, tag="mine"):
    swap.recover(locations._Local("file", "", str(folder)), Replaces(replaces), tag, swap.Listener())


@pytest.mark.parametrize("error", [Killed(), OSError(errno.ENOSPC, "No space left on device")], ids=["kill", "full"])
@pytest.mark.parametrize("kind", ["folder", "mount point", "object store"])
@pytest.mark.parametrize("replaces", AFTER)
def test_a_swap_ends_as_the_old_or_the_new_files(tmp_path, monkeypatch, replaces, kind, error):
    monkeypatch.setattr(locations._Local, "is_root", lambda self: kind == "mount point")
    monkeypatch.setattr(locations._Local, "is_in_object_store", kind == "object store")
    methods, outcomes = [(locations._Local, name) for name in CHANGES], []
    for at in itertools.count(1):
        folder = tmp_path / str(at) / "out"
        fill(folder, OLD)
        with monkeypatch.context() as patch:
            fault = Fault(patch, at, error, methods)
            try:
                swap_in(folder, replaces)
            except type(error):
                if (replaces, kind) == ("all", "folder"):
                    assert files_in(folder) in (OLD, {}, NEW)
        if not fault.struck:
            break
        with monkeypatch.context() as patch:  # The next run is killed too.
            Fault(patch, 1 + at % 4, Killed(), methods)
            with contextlib.suppress(Killed):
                recover(folder, replaces)
        recover(folder, replaces)
        outcomes.append(files_in(folder))
        assert not list(folder.parent.rglob(".*sparkops*"))
    assert files_in(folder) == AFTER[replaces]
    assert {str(sorted(each)) for each in outcomes} == {str(sorted(OLD)), str(sorted(AFTER[replaces]))}


def test_runs_on_other_inputs_replace_partitions_side_by_side(tmp_path):
    fill(tmp_path, OLD)

    def while_writing(work):
        fill(tmp_path / work.new.path, {"y=1/d=c/7.txt": "new"})
        recover(tmp_path, "partitions", "other")
        swap_in(tmp_path, "partitions", "other")

    swap_in(tmp_path, "partitions", write=while_writing)
    assert files_in(tmp_path) == NEW | {"y=1/d=c/7.txt": "new"}


def test_a_run_whose_files_another_run_removed_changes_nothing(tmp_path):
    fill(tmp_path / "out", OLD)

    def while_writing(work):
        recover(tmp_path / "out", "all", "other")
        fill(tmp_path / work.new.path, NEW)

    with pytest.raises(OSError, match="another run is replacing the same output"):
        swap_in(tmp_path / "out", "all", write=while_writing)
    assert files_in(tmp_path / "out") == OLD


def test_what_a_run_on_another_input_left_long_ago_is_finished_or_removed(tmp_path):
    left = {"x_1/writing": "", "x_1/new/y=3/8.txt": "half", "x_2/clearing-nothing": "", "x_2/new/y=3/9.txt": "whole"}
    fill(tmp_path / ".sparkops-new", left)
    for each in tmp_path.rglob("*"):
        os.utime(each, (time.time() - 8 * 24 * 3600,) * 2)
    recover(tmp_path, "partitions")
    assert files_in(tmp_path) == {"y=3/9.txt": "whole"} and os.listdir(tmp_path) == ["y=3"]


BEFORE, TODAY = "age,d\n1,a\n2,b\n", "age,d\n3,b\n4,c\n"
TO_NUMBERS = [{"op": "cast", "input_col": "age", "output_col": "age", "to": "int8"}]
OLD_ROWS, NEW_ROWS = [("1", "a"), ("2", "b")], [("3", "b"), ("4", "c")]


def outcomes_of_kills(job, monkeypatch, methods, restore, rows, **sections):
    """The output's rows after each kill, once a next run has started. That one fails on its data."""
    found = []
    for at in itertools.count(1):
        if not found or found[-1] != found[0]:
            restore()
        with monkeypatch.context() as patch:
            Fault(patch, at, Killed(), methods)
            try:
                job.run(job.file(TODAY), "--overwrite", **sections)
                break
            except Killed:
                pass
        assert "not UTF-8" in job.refusal(job.file(b"\xff"), "--overwrite", **sections)
        found.append(rows())
    return found


@pytest.mark.slow
@pytest.mark.classic
@pytest.mark.parametrize(
    ("location", "options", "stages", "expected"),
    [
        ("", {}, TO_NUMBERS, [(3, "b"), (4, "c")]),
        ("location '{}/ext'", {}, TO_NUMBERS, [(3, "b"), (4, "c")]),
        ("", DYNAMIC, [], [("1", "a"), *NEW_ROWS]),
        (None, {}, [], NEW_ROWS),
    ],
    ids=["managed", "external", "dynamic", "new"],
)
def test_a_table_is_old_or_new_after_any_kill(job, monkeypatch, location, options, stages, expected):
    def restore():
        job.sql(f"drop table if exists {job.table}")
        if location is not None:
            columns = "(age string, d string) using orc partitioned by (d)"
            job.sql(f"create table {job.table} {columns} {location.format(job.folder)}")
            job.sql(f"insert overwrite {job.table} values ('1', 'a'), ('2', 'b')")

    def rows():
        assert not job.leftovers()
        return rows_of(job.spark.table(job.table)) if job.spark.catalog.tableExists(job.table) else None

    methods = [(locations._Local, "rename"), (SessionCatalog, "copy"), (SessionCatalog, "copy_columns")]
    methods += [(catalog.Table, name) for name in ("drop", "drop_partitions", "add_partitions")]
    output = {"table": job.table, "partition_by": "d", "options": options}
    found = outcomes_of_kills(job, monkeypatch, methods, restore, rows, stages=stages, output=output)
    assert [each for each, _ in itertools.groupby(found)] == [None if location is None else OLD_ROWS, expected]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["path", "table"])
def test_out_of_reach_the_next_run_finishes_a_copy(job, monkeypatch, kind):
    put_out_of_reach(monkeypatch)
    output = {"partition_by": "d"} | ({"path": job.out} if kind == "path" else {"table": job.table})

    def restore():
        job.run(job.file(BEFORE), "--overwrite", stages=[], output=output)

    def rows():
        return job.rows() if kind == "path" else rows_of(job.spark.table(job.table))

    methods = [(paths, "make_empty_folder"), (paths.PathOutput, "_copy_into_place"), (table_copy, "_copy_into_place")]
    methods += [(type(job.spark.range(0).write), name) for name in ("save", "saveAsTable", "insertInto")]
    found = outcomes_of_kills(job, monkeypatch, methods, restore, rows, stages=[], output=output)
    assert [each for each, _ in itertools.groupby(found)] == [OLD_ROWS, NEW_ROWS]
