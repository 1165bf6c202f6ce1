"""A real SIGKILL, and a real full disk, at a chosen step of a job."""

import contextlib
import errno
import functools
import itertools
import multiprocessing
import os
import pkgutil
import signal
import subprocess
from pathlib import Path

import pytest
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from sparkops.job.cli import main
from sparkops.job.writing import swap
from tests.job.jobs import put_out_of_reach

RENAMES = ["sparkops.job.locations:_Local.rename"]
PUBLISHING = ["sparkops.plan.storage:Folder.move"]
FILE_STEPS = [
    *(f"sparkops.job.locations:_Local.{name}" for name in ("make_folder", "write", "rename", "delete")),
    *(f"sparkops.plan.storage:Folder.{name}" for name in ("create", "write", "move", "delete")),
    "sparkops.job.writing.paths:PathSwap.write_new",
]

# Each job's process is forked from one that has done the imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.job.faults", "sparkops.job.run", "pandas"])


def before_step(patch, steps, at, action, watched=None):
    """Call `action` before the step with the number `at`. The list that is returned then holds that step's name.

    With a `watched` folder, a step counts only if the files there have changed since the last one that counted.
    """
    states, struck = [], []

    def guarded(step, method):
        @functools.wraps(method)
        def change(*arguments, **keywords):
            state = sorted(Path(watched).rglob("*")) if watched else len(states)
            if not struck and states[-1:] != [state]:
                states.append(state)
                if len(states) == at:
                    struck.append(step)
                    action()
            return method(*arguments, **keywords)

        return change

    for step in steps:
        owner, _, name = step.rpartition(".")
        patch.setattr(pkgutil.resolve_name(owner), name, guarded(step, pkgutil.resolve_name(step)))
    return struck


def is_killed(job, source, steps, at, watched=None, out_of_reach=False, **sections):
    """Run the job in a process of its own, on the tests' JVM. False if it has fewer steps than `at`, and succeeds."""
    address = job.spark.sparkContext._gateway.gateway_parameters
    gateway = {"PYSPARK_GATEWAY_PORT": str(address.port), "PYSPARK_GATEWAY_SECRET": address.auth_token}
    arguments = (dict(os.environ) | gateway, job.config(source, **sections), steps, at, watched, out_of_reach)
    process = _PROCESSES.Process(target=_run_until_killed, args=arguments)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def _run_until_killed(environment, config, steps, at, watched, out_of_reach):
    os.environ.update(environment)
    gateway = launch_gateway()
    session = gateway.jvm.SparkSession.getDefaultSession().get()
    context = gateway.jvm.JavaSparkContext(session.sparkContext())
    SparkSession(SparkContext(gateway=gateway, jsc=context, conf=SparkConf(_jconf=context.getConf())), session)
    swap.PATIENCE_IF_DISPLACED, patch = 0, pytest.MonkeyPatch()
    if out_of_reach:
        put_out_of_reach(patch)
    before_step(patch, steps, at, lambda: os.kill(os.getpid(), signal.SIGKILL), watched)
    os._exit(main(["run", config]))


@contextlib.contextmanager
def small_disk(folder):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m,nr_inodes=300", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("It needs the right to mount a tmpfs. Run the tests as root, or under `unshare -rm`.")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def use_up(ballast):
    """Leave no room on the disk of this folder, for bytes or for names."""
    for name in itertools.count():
        try:
            with open(ballast / str(name), "wb", buffering=0) as file, contextlib.suppress(OSError):
                while file.write(bytes(4096)):
                    pass
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            return
