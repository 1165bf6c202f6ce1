"""The commit of files and a model, with a fault at each step. There is no Spark, so every combination is tried."""

import contextlib
import errno
import itertools
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from sparkops.job import locations
from sparkops.job.config import Config, Place
from sparkops.job.writing import Commit, commit, swap
from sparkops.job.writing.output import Replaces
from sparkops.plan.model_folder import write_model
from sparkops.plan.storage import Folder
from tests.plan.test_model_folder import plan, rome_in

CHANGES = [(locations._Local, name) for name in ("make_folder", "write", "rename", "delete", "delete_if_empty")]
CHANGES += [(Folder, name) for name in ("write", "move", "delete")]
OLD = {"y=1/d=a/1.txt": "old", "y=1/d=b/2.txt": "old", "y=1/d=c/3.txt": "old"}
NEW = {"y=1/d=a/4.txt": "new", "y=1/d=b/5.txt": "new", "y=2/d=a/6.txt": "new"}
AFTER = {"all": NEW, "partitions": NEW | {"y=1/d=c/3.txt": "old"}, "nothing": OLD | NEW}
OLD_MODEL, NEW_MODEL = plan(2), plan(3)


class Killed(BaseException):
    pass


class Fault:
    """Fails the change with the given number. After a kill, no later change happens either."""

    def __init__(self, patch, at, error):
        self.count, self.at, self.error = 0, at, error
        for owner, name in CHANGES:
            patch.setattr(owner, name, self.guarded(getattr(owner, name)))

    def guarded(self, method):
        def change(*arguments, **keywords):
            self.count += 1
            if self.count == self.at or (self.count > self.at and isinstance(self.error, Killed)):
                raise self.error
            return method(*arguments, **keywords)

        return change


class FileSwap(swap.Swap):
    """Its "frame" is a function that fills a folder."""

    def write_new(self, frame):
        frame(Path(self.new.path))

    def filled(self):
        pass


@pytest.fixture(autouse=True)
def _files_for_rows(monkeypatch):
    def opened(_, place):
        replaces, location = Replaces(place.format), locations._Local("file", "", place.path)
        output = SimpleNamespace(place=place, location=location, replaces=replaces, partition_columns=["y", "d"])
        output.replaces_everything, output.check, output.guarded = replaces == "all", lambda: None, lambda frame: frame
        return output, [FileSwap]

    monkeypatch.setattr(commit, "_open", opened)
    monkeypatch.setattr(swap, "PATIENCE_IF_DISPLACED", 0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def files_in(folder):
    files = (file for file in folder.rglob("*.txt") if ".spark" not in str(file))
    return {str(file.relative_to(folder)): file.read_text() for file in files}


def fill(folder, files=NEW):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def recovered(folder, replaces, source="mine"):
    places = Place(source, None, "csv", {}), Place(str(folder / "out"), None, replaces, {}, mode="overwrite")
    run = Commit(None, Config("job.yaml", *places, save_model=str(folder / "model"), overwrite_model=True))
    run.recover()
    return run


def swap_in(folder, replaces, source="mine", write=fill, model=None):
    run = recovered(folder, replaces, source)
    run.write(write, model, lambda: 3)
    run.end(has_spark=False)


@pytest.mark.parametrize("error", [Killed(), OSError(errno.ENOSPC, "No space left on device")], ids=["kill", "failure"])
@pytest.mark.parametrize("kind", ["folder", "mount point", "object store"])
@pytest.mark.parametrize("replaces", AFTER)
def test_files_and_model_end_both_old_or_both_new(tmp_path, monkeypatch, replaces, kind, error):
    monkeypatch.setattr(locations._Local, "is_root", lambda self: kind == "mount point")
    monkeypatch.setattr(locations._Local, "is_in_object_store", kind == "object store")
    old, new, found = (OLD, 2), (AFTER[replaces], 3), []

    def state():
        return files_in(folder / "out"), rome_in(folder / "model")

    for at in itertools.count(1):
        folder = tmp_path / str(at)
        fill(folder / "out", OLD)
        write_model(OLD_MODEL, folder / "model", overwrite=False)
        outcome = "in place"
        with monkeypatch.context() as patch:
            fault = Fault(patch, at, error)
            try:
                swap_in(folder, replaces, model=NEW_MODEL)
            except type(error) as failure:
                outcome = str(failure)
        if "in place" in outcome:
            assert state() == new
        elif isinstance(error, Killed):
            assert (replaces, kind) != ("all", "folder") or state()[0] in (OLD, {}, NEW)
        else:
            assert state() == old or (kind == "object store" and "could not be undone" in outcome)
        if fault.count < at:
            break
        with monkeypatch.context() as patch, contextlib.suppress(Killed):  # The next run is killed too.
            Fault(patch, 1 + at % 7, Killed())
            recovered(folder, replaces)
        recovered(folder, replaces)
        found.append(state())
        assert not [*folder.rglob("*sparkops-new/*"), *folder.rglob("*.draft")]
    assert old in found and new in found and all(each in (old, new) for each in found)


def test_runs_on_other_inputs_replace_partitions_side_by_side(tmp_path):
    fill(tmp_path / "out", OLD)

    def while_writing(new):
        fill(new, {"y=1/d=c/7.txt": "new"})
        swap_in(tmp_path, "partitions", "other")

    swap_in(tmp_path, "partitions", write=while_writing)
    assert files_in(tmp_path / "out") == NEW | {"y=1/d=c/7.txt": "new"}


def test_of_two_full_overwrites_one_wins_with_its_model(tmp_path):
    def while_writing(new):
        swap_in(tmp_path, "all", "other", model=NEW_MODEL)
        fill(new, OLD)

    with pytest.raises(OSError, match="another run is replacing the same output"):
        swap_in(tmp_path, "all", write=while_writing, model=OLD_MODEL)
    assert (files_in(tmp_path / "out"), rome_in(tmp_path / "model")) == (NEW, 3)


def test_a_run_gives_way_to_one_that_is_swapping_with_a_model(tmp_path, monkeypatch):
    second = recovered(tmp_path, "partitions", "other")

    def meanwhile(self):
        with pytest.raises(OSError, match="Another run is replacing the output"):
            second.write(lambda new: fill(new, OLD), OLD_MODEL, lambda: 3)

    monkeypatch.setattr(FileSwap, "cleared", meanwhile)
    swap_in(tmp_path, "partitions", model=NEW_MODEL)
    assert (files_in(tmp_path / "out"), rome_in(tmp_path / "model")) == (NEW, 3)


def test_what_a_run_on_another_input_left_is_finished_or_after_a_week_removed(tmp_path, monkeypatch):
    def kill(*_):
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(FileSwap, "undo", lambda self: False)
        patch.setattr(FileSwap, "cleared", kill)
        for source, write in {"early": lambda new: kill(fill(new, OLD)), "late": fill}.items():
            with pytest.raises(Killed):
                swap_in(tmp_path, "partitions", source, write)
    for days, left in ((1, 1), (8, 0)):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda days=days: time.time_ns() / 1e9 + days * 24 * 3600)
            recovered(tmp_path, "partitions")
        assert files_in(tmp_path / "out") == NEW and len([*tmp_path.rglob("writing")]) == left
