"""How the memory of a fit and a transform grows with the rows. Each size has a session of its own. Linux only."""

import subprocess
import sys

from pyspark.sql import SparkSession

from benchmarks.harness import Bench, consume
from benchmarks.scaling import worker_peak_megabytes
from sparkops.ml import Vocabulary


def measure(rows: int) -> None:
    spark = SparkSession.builder.config(
        map={"spark.ui.showConsoleProgress": False, "spark.log.level": "OFF"}
    ).getOrCreate()
    frame = spark.range(0, rows, 1, 2).selectExpr("md5(string(id)) as x")
    consume(Vocabulary(inputCol="x", outputCol="y").fit(frame).transform(frame))
    spark._jvm.System.gc()
    heap = spark._jvm.java.lang.management.ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() / 2**20
    print(
        f"{rows:,} distinct values: a Python worker peaks at {worker_peak_megabytes():.0f} MB; live heap {heap:.0f} MB"
    )


def run(bench: Bench) -> None:
    for rows in (500_000, 5_000_000, 15_000_000):
        command = [sys.executable, "-c", f"from benchmarks.memory import measure; measure({rows})"]
        print(subprocess.run(command, check=True, capture_output=True, text=True).stdout, end="", flush=True)
