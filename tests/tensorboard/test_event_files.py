"""The logger's files, read back by TensorBoard itself."""

import builtins
import concurrent.futures
import contextlib
import errno
import json
import socket
import subprocess
import sys
import time
import urllib.request

import pyarrow.fs
import pytest

from sparkops.plan.storage import Folder
from sparkops.tensorboard import ScalarLogger
from tests.helpers import scalars


def test_tags_steps_and_values(tmp_path):
    with ScalarLogger(tmp_path) as log:
        log.scalar("rate 😀", 0.1, step=1.9)
        log.visualize("conv1", "weight", "mean", step=2**40, value=float("inf"))
        log.visualize("ignored", "training_loss", "", step=0, value=2)
        log.visualize("fc1", "bias", "training_loss", step=1, value=3)
        for bad in (("", 1, 1), ("x", "1", 1), ("x", 1, 2**63), ("x", 1, float("nan"))):
            with pytest.raises(ValueError, match="must be a"):
                log.scalar(*bad)
    assert scalars(tmp_path) == {
        "rate 😀": [(1, 0.10000000149011612)],
        "mean_weight_conv1": [(2**40, float("inf"))],
        "training_loss": [(0, 2.0), (1, 3.0)],
    }
    with pytest.raises(ValueError, match="closed"):
        log.scalar("x", 1, 1)


def test_a_value_beyond_float32_gets_no_point(tmp_path):
    log = ScalarLogger(tmp_path)
    log.scalar("x", 3.4028235e38, 1)
    log.scalar("x", -3.4028236e38, 2)
    with pytest.warns(UserWarning, match='"x" at step 2: it overflows float32'):
        log.close()
    assert scalars(tmp_path) == {"x": [(1, 2.0**128 - 2.0**104)]}


def test_reopening_keeps_earlier_points(tmp_path):
    for step in range(5):
        with ScalarLogger(tmp_path.as_uri()) as log:
            log.scalar("x", step, step)
    assert scalars(tmp_path) == {"x": [(step, step) for step in range(5)]}


def test_threads_share_a_logger(tmp_path):
    def work(tag):
        for step in range(50):
            log.scalar(tag, step, step)
            log.flush()

    with ScalarLogger(tmp_path) as log, concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    assert scalars(tmp_path) == {tag: [(step, step) for step in range(50)] for tag in "abcd"}
    assert len(list(tmp_path.iterdir())) == 1


def test_a_flushed_point_survives_a_killed_driver(tmp_path):
    script = (
        "import os, sys; from sparkops.tensorboard import ScalarLogger\n"
        "log = ScalarLogger(sys.argv[1]); log.scalar('x', 1, 1); log.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == -9
    assert scalars(tmp_path) == {"x": [(1, 1)]}


def refuse_to_open(monkeypatch, modes, number):
    real = builtins.open

    def refusing(file, mode="r", *args, **kwargs):
        if mode in modes and "tfevents" in str(file):
            raise OSError(number, "refused")
        return real(file, mode, *args, **kwargs)

    monkeypatch.setattr(builtins, "open", refusing)


@pytest.mark.parametrize("store", ["a mount that refuses to append", "an object store"])
def test_every_point_is_written_without_appending(tmp_path, monkeypatch, store):
    if store == "an object store":
        remote = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
        monkeypatch.setattr(Folder, "at", lambda _: Folder(remote, "run"))
    refuse_to_open(monkeypatch, ["ab"], errno.EOPNOTSUPP)
    with ScalarLogger(tmp_path / "run") as log:
        for step in range(12):
            log.scalar("x", step, step)
            log.flush()
    assert scalars(tmp_path / "run") == {"x": [(step, step) for step in range(12)]}


def test_an_unwritable_folder_fails_at_once(tmp_path):
    (tmp_path / "file").touch()
    for location in (tmp_path / "file" / "run", "nosuch://run"):
        with pytest.raises(OSError, match="cannot be written to"):
            ScalarLogger(location)


def test_a_failed_flush_keeps_its_points(tmp_path, monkeypatch):
    with ScalarLogger(tmp_path) as log:
        log.scalar("x", 1, 1)
        with monkeypatch.context() as patch, pytest.raises(OSError, match="refused"):  # noqa: PT012
            refuse_to_open(patch, ["ab", "xb"], errno.ENOSPC)
            log.flush()
        log.scalar("x", 2, 2)
    assert scalars(tmp_path) == {"x": [(1, 1), (2, 2)]}


@pytest.mark.process
def test_a_live_tensorboard_shows_each_flush(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def wait_for(expected):
        seen, deadline = None, time.monotonic() + 90
        while seen != expected and time.monotonic() < deadline:
            time.sleep(0.2)
            url = f"http://127.0.0.1:{port}/data/plugin/scalars/scalars?run=.&tag=x"
            with (
                contextlib.suppress(OSError),
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply,
            ):
                seen = {step: value for _, step, value in json.load(reply)}
        assert seen == expected

    command = [
        "tensorboard",
        "--logdir",
        tmp_path,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--reload_interval",
        "1",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            with ScalarLogger(tmp_path) as log:
                for step, expected in ((1, {1: 1}), (5, {1: 1, 5: 5})):
                    log.scalar("x", step, step)
                    log.flush()
                    wait_for(expected)
            with ScalarLogger(tmp_path) as log:  # A backfill, which on its own would hide step 5.
                log.scalar("x", 3, 3)
                log.flush()
                wait_for({1: 1, 3: 3, 5: 5})
        finally:
            server.terminate()
