import os
import socket
import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from tests.environments import ENVIRONMENTS
from tests.s3 import s3 as s3

ROOT = Path(__file__).parent.parent
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["PYTHONPATH"] = str(ROOT)


def pytest_addoption(parser):
    parser.addoption("--on", choices=ENVIRONMENTS, default="newest", help="the environment, from tests/environments.py")
    parser.addoption("--everything", action="store_true", help="also run what cannot differ from the newest there")


def pytest_configure(config):
    config.environment = ENVIRONMENTS[config.getoption("--on")]
    if not config.environment.jar:
        os.environ["SPARKOPS_JVM"] = "0"


def pytest_collection_modifyitems(config, items):
    environment = config.environment

    def is_run(item):
        marks = {mark.name for mark in item.iter_markers()}
        if ("hive" in marks and not environment.hive) or ("jvm" in item.nodeid and not environment.jar):
            return False
        if environment.connect and (marks & {"classic", "process"} or "spark" not in item.fixturenames):
            return False
        return config.getoption("--everything") or environment.runs(item.nodeid.removeprefix("tests/"))

    items[:] = filter(is_run, items)


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "17",
        # Short queries finish before the optimizing compiler pays off.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m -XX:+UseSerialGC",
        "spark.python.daemon.module": "tests.daemon",
        "spark.python.worker.faulthandler.enabled": "true",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.ui.explainMode": "simple",
        "spark.local.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.driver.memory": "2g",
        "spark.sql.codegen.fallback": "false",  # Otherwise code that does not compile is silently interpreted.
    }
    if request.config.environment.hive:
        home = tmp_path_factory.mktemp("hive")
        settings["spark.sql.catalogImplementation"] = "hive"
        settings["spark.hadoop.javax.jdo.option.ConnectionURL"] = "jdbc:derby:memory:metastore;create=true"
        settings["spark.hadoop.hive.exec.scratchdir"] = str(home / "scratch")
    settings["spark.driver.extraJavaOptions"] += f" -Dderby.stream.error.file={os.devnull}"
    master = "local[2,2]"  # A task may fail once.
    builder = SparkSession.builder.config(map=settings)
    if request.config.environment.connect:
        from pyspark.sql.connect.client.core import DefaultChannelBuilder

        # A port of its own, so that several servers can run at once. A local client has no option for that.
        with socket.create_server(("127.0.0.1", 0)) as spare:
            address, port = spare.getsockname()
        DefaultChannelBuilder.default_port = staticmethod(lambda: port)
        binding = {"spark.connect.grpc.binding.address": address, "spark.connect.grpc.binding.port": str(port)}
        builder = builder.config(map=binding).remote(master)
    else:
        builder = builder.master(master)
    session = builder.getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def job(spark, tmp_path, capsys):
    from tests.job.jobs import Job

    return Job(spark, tmp_path, capsys)


@pytest.fixture(params=["jvm", "native", "arrow", "pandas"])
def engine(request):
    return request.param


@pytest.fixture(params=["ansi", "not ansi"])
def ansi(request, spark):
    from tests.helpers import setting

    with setting(spark, "spark.sql.ansi.enabled", request.param == "ansi"):
        yield
