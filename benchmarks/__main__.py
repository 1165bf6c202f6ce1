import argparse
import os
import platform
import subprocess
import sys
import tempfile
import warnings

import numpy
import pyarrow
from pyspark.sql import SparkSession

from benchmarks import (
    bucketize,
    cast,
    categorical,
    criteo,
    drift,
    drift_alarms,
    everyday,
    features,
    growth,
    job,
    memory,
    predictions,
    reductions,
    requests,
    scaling,
    serving,
    updating,
    watch,
    whole_job,
)
from benchmarks.harness import Bench

SECTIONS = {
    "whole-job": whole_job.run,
    "kernel": bucketize.kernel,
    "scalars": bucketize.scalars,
    "arrays": bucketize.arrays,
    "reductions": reductions.tensors,
    "cast": cast.run,
    "categorical": categorical.run,
    "everyday": everyday.run,
    "expression": features.expressions,
    "target": features.target_encoding,
    "group": reductions.groups,
    "scaling": scaling.run,
    "memory": memory.run,
    "wide": growth.columns,
    "distinct": growth.values,
    "watch": watch.run,
    "criteo": criteo.run,
    "update": updating.run,
    "drift": drift.run,
    "drift-alarms": drift_alarms.run,
    "drift-memory": drift.memory,
    "job": job.run,
    "serving": serving.run,
    "requests": requests.run,
    "predictions": predictions.run,
}

parser = argparse.ArgumentParser("benchmarks")
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; all by default")
parser.add_argument("--only", default="", help="only the rows whose title matches this pattern")
parser.add_argument("--rounds", type=int, default=3, help="timed runs of each contender; the best counts")
parser.add_argument("--engines", action="store_true", help="also time each forced engine")
parser.add_argument("--data", help="keep the generated tables in this folder for the next run")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"unknown sections: {', '.join(unknown)}")

if len(arguments.sections) != 1:  # What one section leaves in the JVM's heap would slow the next, or end it.
    options = [word for word in sys.argv[1:] if word not in arguments.sections]
    commands = [[sys.executable, "-m", "benchmarks", name, *options] for name in arguments.sections or SECTIONS]
    sys.exit(max(subprocess.run(command, check=False).returncode for command in commands))

warnings.filterwarnings("ignore", module="pyspark")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["PYSPARK_PYTHON"] = sys.executable
quiet = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
spark = SparkSession.builder.config(map=quiet).getOrCreate()
print(
    f"Spark {spark.version}, Python {platform.python_version()}, NumPy {numpy.__version__}, "
    f"PyArrow {pyarrow.__version__}, {os.cpu_count()} cores"
)
with tempfile.TemporaryDirectory() as scratch:
    bench = Bench(spark, arguments.data or scratch, arguments.rounds, arguments.engines, arguments.only)
    print(f"== {arguments.sections[0]}", flush=True)
    SECTIONS[arguments.sections[0]](bench)
