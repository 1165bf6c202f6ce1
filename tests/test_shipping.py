"""How the library's code reaches executors. The cluster test runs it on executors that lack it."""

import subprocess
import sys

import pytest
from pyspark import cloudpickle

from sparkops import ops
from sparkops.engine.python import shipping
from sparkops.engine.python.shipping import Shipped
from sparkops.ml import Bucketize
from tests.helpers import column


def test_a_udf_does_not_carry_the_code(spark):
    assert len(cloudpickle.dumps(Shipped(ops.Stack(), spark))) < 4000


def test_a_server_that_refuses_an_artifact_gets_the_code_in_each_udf(spark, monkeypatch):
    if not shipping.is_connect(spark):
        pytest.skip("Only Connect takes the code as an artifact.")

    def refuse(*_, **__):
        calls.append(1)
        raise RuntimeError("refused")

    calls = []
    monkeypatch.setattr(shipping, "_sent", {})
    monkeypatch.setattr(type(spark), "addArtifacts", refuse)
    stage = Bucketize(inputCol="id", outputCol="y", boundaries=[1], engine="arrow")
    assert column(stage.transform(spark.range(2))) == column(stage.transform(spark.range(2))) == [0, 1]
    assert len(cloudpickle.dumps(Shipped(ops.Stack(), spark))) > 40_000 and calls == [1]


def test_a_pickle_that_carries_the_code_opens_without_sparkops(monkeypatch, tmp_path):
    monkeypatch.setattr(shipping.SparkSession, "getActiveSession", lambda: None)
    script = (
        "import pickle, sys\n"
        "sys.meta_path[:] = [finder for finder in sys.meta_path if 'editable' not in str(finder).lower()]\n"
        "op = pickle.load(sys.stdin.buffer)\n"
        "print(op, op.apply.__code__.co_filename)"
    )
    pickled = cloudpickle.dumps(Shipped(ops.Scale(1, 2)))
    printed = subprocess.check_output([sys.executable, "-I", "-c", script], input=pickled, cwd=tmp_path)
    assert printed.decode().strip() == "Scale(center=1.0, spread=2.0) <sparkops.ops.base>"
