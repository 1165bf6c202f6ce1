"""The job's Spark session."""

import contextlib
import logging
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from importlib import resources

from pyspark.sql import SparkSession

from sparkops.engine.workarounds import JVM_ERRORS, cloned_session, has_observation, observing_spoils_session


def setting(spark: SparkSession, key: str) -> str | None:
    try:
        return spark.conf.get(key)
    except JVM_ERRORS:  # It is not set, or is one of the many that Databricks serverless does not show.
        return None


def _prepare_local_launch(verbose: bool) -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=os.path.join(home, "bin") if home else None):
        raise OSError("Spark needs Java 17 or later, and none was found. Install it, or correct JAVA_HOME.")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    quiet = resources.files("sparkops.job") / "quiet.properties"
    if not verbose and isinstance(quiet, os.PathLike):
        option = f'"-Dlog4j2.configurationFile={os.fspath(quiet)}"'
        os.environ["SPARK_SUBMIT_OPTS"] = f"{option} {os.environ.get('SPARK_SUBMIT_OPTS', '')}"


@contextlib.contextmanager
def session(master: str | None, remote: str | None, verbose: bool, needed: Mapping[str, str]) -> Iterator[SparkSession]:
    """The job starts a session and stops it, unless one is active.

    It runs with the `needed` settings, where its Spark has them. An active session is cloned rather than changed.
    """
    active = SparkSession.getActiveSession()
    with contextlib.nullcontext(active) if active else _own_session(master, remote, verbose) as spark:
        lacking = {key: value for key, value in needed.items() if (setting(spark, key) or value).lower() != value}
        in_words = " and ".join(f"{key} to {value}" for key, value in lacking.items())
        needs_clone = lacking or (has_observation(spark) and observing_spoils_session(spark))
        with cloned_session(spark, in_words) if active and needs_clone else contextlib.nullcontext(spark) as ours:
            for key, value in lacking.items():
                ours.conf.set(key, value)
            yield ours


@contextlib.contextmanager
def _own_session(master: str | None, remote: str | None, verbose: bool) -> Iterator[SparkSession]:
    remote = remote or os.environ.get("SPARK_REMOTE")
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if not submitted and not (remote or "").startswith("sc://"):
        _prepare_local_launch(verbose)
    builder = SparkSession.builder.remote(remote) if remote else SparkSession.builder
    if master:
        builder = builder.master(master)
    if not remote:
        builder = builder.config("spark.ui.showConsoleProgress", sys.stderr.isatty())
        builder = builder if submitted else builder.appName("sparkops")
        # The job reports a failure itself, in a few lines.
        builder = builder if verbose else builder.config("spark.log.level", "FATAL")
    if not verbose:
        logging.disable(logging.ERROR)
    spark = builder.getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()
