"""How the library's code reaches executors. The cluster test runs it on executors that lack it."""

import re
import subprocess
import sys

import pytest
from pyspark import cloudpickle

from sparkops import ops
from sparkops.engine.python import shipping
from sparkops.engine.python.shipping import Shipped


@pytest.mark.classic
def test_a_udf_does_not_carry_the_code(spark):
    assert len(cloudpickle.dumps(Shipped(ops.Stack(), spark))) < 4000


def test_a_pickle_that_carries_the_code_opens_without_sparkops(monkeypatch, tmp_path):
    monkeypatch.delattr(shipping.SparkSession, "active")
    script = (
        "import pickle, sys\n"
        "sys.meta_path[:] = [finder for finder in sys.meta_path if 'editable' not in str(finder).lower()]\n"
        "op = pickle.load(sys.stdin.buffer)\n"
        "print(op, op.apply.__code__.co_filename)"
    )
    pickled = cloudpickle.dumps(Shipped(ops.Scale(1, 2)))
    printed = subprocess.check_output(
        [sys.executable, "-I", "-c", script], input=pickled, cwd=tmp_path, env={"TMPDIR": tmp_path}
    )
    assert re.fullmatch(r"Scale.center=1.0, spread=2.0. /dev/fd/\d+/sparkops/ops/base.py\n", printed.decode())
    assert not list(tmp_path.iterdir())
