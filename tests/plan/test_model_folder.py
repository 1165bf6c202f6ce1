"""A model folder that readers and writers share, on a local disk and on S3."""

import concurrent.futures
import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import sparkops
from sparkops import ops
from sparkops.plan.binding import Plan
from sparkops.plan.model_file import model_files
from sparkops.plan.model_folder import Draft, drafts_in, model_digest, write_model
from sparkops.plan.schema import Field, Schema
from sparkops.plan.steps import Step
from sparkops.plan.storage import Folder

NAME = "0123456789abcdef_0123456789abcdef"


def plan(rome):
    """A model of two label files, in both of which Rome has the id `rome`. Each has a manifest of another length."""
    steps = []
    for column in ("a", "b"):
        labels = [f"{column}{at}" for at in range(1001)]
        labels.insert(rome - 2, "Rome")
        steps.append(Step(ops.Vocabulary(labels, 1), ["city"], column, "Vocabulary" + "s" * rome))
    return Plan(Schema([Field("city", "string")]), steps)


def rome_in(location):
    row = sparkops.load(location).transform_row({"city": "Rome"})
    assert row["a"] == row["b"]
    return row["a"]


def kinds(location):
    return sorted(name.rpartition(".")[2] for name in Folder.at(location).names())


ONE_MODEL = ["json", "parquet", "parquet"]


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else lambda key: str(tmp_path / key)


@pytest.fixture
def location(place):
    write_model(plan(2), place("model"), overwrite=False)
    return place("model")


def export_at_once(location, plans, overwrite):
    """Whether each export succeeded."""
    barrier = threading.Barrier(len(plans))

    def export(each):
        barrier.wait()
        try:
            write_model(each, location, overwrite=overwrite)
        except FileExistsError:
            return False
        return True

    with concurrent.futures.ThreadPoolExecutor(len(plans)) as pool:
        return list(pool.map(export, plans))


def test_of_exports_at_once_one_wins_whole_and_each_load_gets_a_model(location):
    done = threading.Event()

    def load_until_done():
        seen = {rome_in(location)}
        while not done.is_set():
            seen.add(rome_in(location))
        return seen

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        reader = pool.submit(load_until_done)
        try:
            for _ in range(6):
                assert export_at_once(location, [plan(3), plan(3), plan(4)], overwrite=True) == [True] * 3
                assert rome_in(location) in (3, 4)
                assert kinds(location) == ONE_MODEL
        finally:
            done.set()
        assert reader.result() <= {2, 3, 4}


def test_of_two_first_exports_one_wins(place):
    for attempt in range(4):
        location = place(f"model{attempt}")
        won = export_at_once(location, [plan(3), plan(4)], overwrite=False)
        if Folder.at(location).is_local:
            assert (won, rome_in(location)) in (([True, False], 3), ([False, True], 4))
        assert won[rome_in(location) - 3]
        assert kinds(location) == ONE_MODEL


def before_call(monkeypatch, methods, number, action):
    """Run `action` before one of the calls to these methods of Folder. The result says whether it ran."""
    calls, ran = itertools.count(), []

    def patched(original):
        def method(*args, **keywords):
            if next(calls) == number:
                ran.append(True)
                action(*args)
            return original(*args, **keywords)

        return method

    for name in methods:
        monkeypatch.setattr(Folder, name, patched(getattr(Folder, name)))
    return ran


@pytest.mark.parametrize("interrupted", ["load", "export"])
def test_an_export_between_any_two_steps_of_another_user(tmp_path, interrupted):
    write_model(plan(2), tmp_path, overwrite=False)
    for step in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            methods = ("entries", "size", "read", "write", "move", "delete")
            ran = before_call(patch, methods, step, lambda *_: write_model(plan(4), tmp_path, overwrite=True))
            rome_in(tmp_path) if interrupted == "load" else write_model(plan(3), tmp_path, overwrite=True)
        assert rome_in(tmp_path) in (3, 4)
        assert kinds(tmp_path) == ONE_MODEL
        if not ran:
            break
    assert step > 4


def test_a_read_that_is_cut_short_is_made_again(tmp_path, monkeypatch):
    write_model(plan(2), tmp_path, overwrite=False)
    read, cuts = Folder.read, iter([-1])
    monkeypatch.setattr(Folder, "read", lambda folder, name: read(folder, name)[: next(cuts, None)])
    assert rome_in(tmp_path) == 2


@pytest.mark.parametrize(("step", "rome"), [(0, 2), (1, 2), (2, 2), (3, 2), (4, 3), (6, 3)])
def test_a_failure_at_each_step(location, step, rome):
    """The steps are the draft, two label files, the move, and then the deletions."""

    def fail(folder, name, data=None):
        if isinstance(data, bytes):
            folder.write(name, data[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        ran = before_call(patch, ("write", "move", "delete"), step, fail)
        if rome == 2:
            with pytest.raises(OSError, match="No space left"):
                write_model(plan(3), location, overwrite=True)
            assert kinds(location) == ONE_MODEL
        else:
            write_model(plan(3), location, overwrite=True)
    assert ran and rome_in(location) == rome


def export_and_die(locations):
    """Run in a process of its own. A child dies at step 0 of an export to the first location, and so on."""

    def die(folder, name, data=None):
        if isinstance(data, bytes):
            folder.write(name, data[:10])
        os.kill(os.getpid(), signal.SIGKILL)

    new = plan(3)
    for step, location in enumerate(locations):
        if not os.fork():
            before_call(pytest.MonkeyPatch(), ("write", "move", "delete"), step, die)
            draft = Draft(location, NAME)
            draft.write(new)
            draft.publish(overwrite=True)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGKILL


def test_a_kill_at_each_step(place):
    locations = [place(f"model{step}") for step in range(8)]
    for location in locations:
        write_model(plan(2), location, overwrite=False)
    script = f"from tests.plan.test_model_folder import export_and_die; export_and_die({locations})"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    assert list(map(rome_in, locations)) == [2, 2, 2, 2, 3, 3, 3, 3]
    for location in locations[:3]:
        with pytest.raises(OSError, match="was not written whole"):
            Draft(location, NAME).publish(overwrite=True)
    assert [draft.name for draft in drafts_in(locations[3])] == [NAME]
    Draft(locations[3], NAME).publish(overwrite=True)
    for location in locations:
        Draft(location, NAME).discard()
    assert list(map(rome_in, locations)) == [2, 2, 2, 3, 3, 3, 3, 3]
    assert list(map(kinds, locations)) == [ONE_MODEL] * 8


@pytest.mark.parametrize("then", ["discard", "publish", "write"])
def test_a_move_that_left_both_names(place, then):
    location = place("model")
    draft, folder = Draft(location, NAME), Folder.at(location)
    draft.write(plan(3))
    assert (draft.exists(), model_digest(location)) == (True, "")
    (os.link if folder.is_local else folder.filesystem.copy_file)(*map(folder.child, (f".{NAME}.draft", "model.json")))
    digest = model_digest(location)
    if then == "publish":
        draft.publish(overwrite=False)
    else:
        if then == "write":
            draft.write(plan(4))
        draft.discard()
    assert (rome_in(location), kinds(location), draft.exists()) == (3, ONE_MODEL, False)
    assert model_digest(location) == digest != ""


def test_a_disk_without_hard_links_or_fsync(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(os, "fsync", refuse)
    late = Draft(tmp_path)
    late.write(plan(4))
    write_model(plan(3), tmp_path, overwrite=False)
    with pytest.raises(FileExistsError, match="already holds a model"):
        late.publish(overwrite=False)
    assert rome_in(tmp_path) == 3


def test_only_our_own_files_are_deleted(location):
    folder = Folder.at(location)
    others = ["thesis.draft", ".thesis.draft", "labels-1.parquet", f"labels-{'0' * 64}.parquet"]
    for name in others:
        folder.write(name, b"mine")
    for name, data in model_files(plan(5)).items():  # As a killed export of an earlier release left them.
        if name != "model.json":
            folder.write(name, data)
    write_model(plan(3), location, overwrite=True)
    assert [folder.read(name) for name in others] == [b"mine"] * 4
    assert (len(folder.names()), rome_in(location)) == (7, 3)


def test_a_draft_is_abandoned_after_seven_days(tmp_path):
    for name, days in (("6" * 32, 6), ("8" * 32, 8)):
        Draft(tmp_path, name).write(plan(4))
        os.utime(tmp_path / f".{name}.draft", (time.time() - days * 86400,) * 2)
    write_model(plan(3), tmp_path, overwrite=False)
    assert [draft.name for draft in drafts_in(tmp_path)] == ["6" * 32]
    assert kinds(tmp_path) == ["draft", "json", *["parquet"] * 4]


@pytest.mark.parametrize(
    "content", [json.dumps({"format": "layers-model"}).encode(), b'{"learner": {"attrib', b"[1]", b"\xff\x00binary"]
)
def test_the_model_of_another_library_is_never_replaced(tmp_path, content):
    draft = Draft(tmp_path)
    draft.write(plan(3))
    (tmp_path / "model.json").write_bytes(content)
    for export in (lambda: write_model(plan(3), tmp_path, overwrite=True), lambda: draft.publish(overwrite=True)):
        with pytest.raises(FileExistsError, match="holds a model.json that is not a sparkops model"):
            export()
    assert (tmp_path / "model.json").read_bytes() == content


@pytest.mark.parametrize("length", [0, 9, 300, -1])
def test_a_damaged_model_can_be_replaced(tmp_path, length):
    write_model(plan(2), tmp_path, overwrite=False)
    (tmp_path / "model.json").write_bytes((tmp_path / "model.json").read_bytes()[:length])
    write_model(plan(3), tmp_path, overwrite=True)
    assert (rome_in(tmp_path), kinds(tmp_path)) == (3, ONE_MODEL)
