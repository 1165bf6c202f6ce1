"""Vocabulary, and OneHot with Assemble."""

from pyspark.ml import Pipeline
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks.criteo import LABELS, clicks, named
from benchmarks.harness import Bench
from sparkops.ml import Assemble, FeaturePipelineModel, OneHot, Vocabulary


def _vocabulary(bench: Bench, title: str) -> None:
    frame, ids = clicks(bench).select(LABELS), named(LABELS, "id")
    ours = Vocabulary(inputCols=LABELS, outputCols=ids, maxSize=1_000_000).fit(frame)
    stock = StringIndexer(inputCols=LABELS, outputCols=ids, handleInvalid="keep").fit(frame)

    def from_zero(result: DataFrame) -> DataFrame:
        first = 2 * (result.schema[ids[0]].dataType.typeName() == "integer")
        return result.selectExpr(*(f"int({name}) - {first} as {name}" for name in ids))

    peers = {"StringIndexer": lambda: stock.transform(frame)}
    engines = ("jvm", "arrow", "pandas")
    bench.compare(
        title, frame, lambda e: ours.setEngine(e).transform(frame), peers, engines=engines, comparable=from_zero
    )


def _one_hot(bench: Bench, title: str) -> None:
    names, size = [f"c{at}" for at in range(14)], 20
    frame = bench.table("ids-14", 1_000_000, *(f"int(rand({at * 10}) * {size}) as c{at}" for at in range(14)))
    hot = named(names, "hot")
    encoder = OneHotEncoder(inputCols=names, outputCols=hot, dropLast=False)
    stock = Pipeline(stages=[encoder, VectorAssembler(inputCols=hot, outputCol="features")]).fit(frame)

    def ours(engine: str) -> DataFrame:
        stages = [
            OneHot(inputCols=names, outputCols=hot, size=size, engine=engine),
            Assemble(inputCols=hot, outputCol="features", engine=engine),
        ]
        return FeaturePipelineModel(stages).transform(frame).select("features")

    peers = {"OneHotEncoder and VectorAssembler": lambda: stock.transform(frame).select("features")}
    bench.compare(
        title,
        frame,
        ours,
        peers,
        engines=("jvm", "arrow", "pandas"),
        comparable=lambda result: result.select(F.unwrap_udt("features").alias("features")),
    )


def run(bench: Bench) -> None:
    for title, row in (("Vocabulary, 1M x 26, 1.08M labels", _vocabulary), ("OneHot and Assemble, 1M x 14", _one_hot)):
        if bench.wants(title):
            row(bench, title)
