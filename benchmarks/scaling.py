"""How time and memory grow with rows, columns and stages."""

import os
import re
import time
from pathlib import Path

import numpy as np
from pyspark.ml import PipelineModel
from pyspark.sql import DataFrame

from benchmarks.harness import Bench, consume
from sparkops.ml import AnyReduce, Bucketize, ChooseMaximum, FeaturePipelineModel, OneHot


def worker_peak_megabytes() -> float:
    """The most that any of this session's Python workers has held. Linux only."""
    peaks = [0]
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if b"pyspark.daemon" in (process / "cmdline").read_bytes() and _descends_from_us(process):
                peaks += map(int, re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text()))
        except OSError:
            continue
    return max(peaks) / 1024


def _descends_from_us(process: Path) -> bool:
    parent = re.findall(r"PPid:\s+(\d+)", (process / "status").read_text())[0]
    return int(parent) == os.getpid() or (int(parent) > 1 and _descends_from_us(process.parent / parent))


def _planning_seconds(model: PipelineModel, frame: DataFrame) -> float:
    start = time.perf_counter()
    model.transform(frame)._jdf.queryExecution().executedPlan()
    return time.perf_counter() - start


def run(bench: Bench) -> None:
    cells = "transform(sequence(1, 128), i -> float(hash(id, i) / 1e9D)) as x"
    small, large = (bench.table(f"growth-{rows}", rows, cells) for rows in (200_000, 2_000_000))
    for engine in ("auto", "arrow"):
        stage = Bucketize(inputCol="x", outputCol="y", boundaries=np.linspace(-2, 2, 100), engine=engine)
        runs = {name: lambda f=frame, s=stage: consume(s.transform(f)) for name, frame in (("1", small), ("10", large))}
        times = bench.best_times(runs)
        print(f"Bucketize of arrays, {engine}: ten times the rows take {times['10'] / times['1']:.1f}x the time")

    ids = bench.table("ids", 200_000, "array(int(rand(1) * 1e6), int(rand(9) * 1e6)) as ids")
    for engine in ("auto", "arrow"):
        stages = [
            OneHot(inputCol="ids", outputCol="v", size=1_000_000),
            AnyReduce(inputCol="v", outputCol="any", engine=engine),
            ChooseMaximum(inputCol="v", outputCol="best", selectionCriteria="MAXIMUM_AVERAGE", engine=engine),
        ]
        seconds = bench.best_times({"": lambda s=stages: consume(FeaturePipelineModel(s).transform(ids))})[""]
        print(f"Two reductions of 200k sparse Vectors of size 1,000,000, {engine}: {seconds:.2f} s")
    print(f"Peak memory of a Python worker so far: {worker_peak_megabytes():.0f} MB")

    names = [f"c{at}" for at in range(2000)]
    wide = bench.table("wide", 100, *(f"double(id) as {name}" for name in names))
    boundaries = [np.sort(np.random.default_rng(at).normal(size=100)) for at in range(len(names))]
    stage = Bucketize(inputCols=names, outputCols=[f"{name}_bucket" for name in names], boundariesArray=boundaries)
    print(f"Planning 2,000 columns, 100 boundaries each: {_planning_seconds(PipelineModel([stage]), wide):.1f} s")
    for kind in (FeaturePipelineModel, PipelineModel):
        chains = [
            [Bucketize(inputCol="c0", outputCol="c0", boundaries=[1, 2, 3])] * length for length in (30, 100, 300)
        ]
        seconds = ", ".join(f"{_planning_seconds(kind(chain), wide.select('c0')):.1f}" for chain in chains)
        print(f"Planning 30, 100 and 300 chained stages in a {kind.__name__}: {seconds} s")
