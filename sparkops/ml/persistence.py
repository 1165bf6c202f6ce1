"""Saving stages in Spark ML's layout, through DataFrames alone, so that it works on Connect too."""

import importlib
import json
import os
import time
from typing import Any, ClassVar, Self

import pyarrow as pa
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

FORMAT_VERSION = 3


def _to_json(value: Any) -> Any:
    return value.to_pylist() if isinstance(value, pa.Array) else str(value)


def _metadata(spark: SparkSession, path: str) -> dict[str, Any]:
    line = spark.read.text(f"{path}/metadata").first()
    try:
        return dict(json.loads(line[0] if line else ""))
    except ValueError:
        raise ValueError(f'"{path}" is not a saved stage, or its metadata is damaged.') from None


def make_empty_folder(spark: SparkSession, path: str) -> None:
    """On Spark's own file system, replacing what is there. A partitioned write of no rows makes no data file."""
    nothing = spark.range(0).selectExpr("id", "'' as value").write.partitionBy("id")
    nothing.option("partitionOverwriteMode", "static").mode("overwrite").text(path)


def load_any(spark: SparkSession, path: str) -> Any:
    """A stage of whichever class was saved, as Spark ML's own pipeline reader loads it."""
    module, _, name = _metadata(spark, path)["class"].replace("org.apache.spark", "pyspark").rpartition(".")
    return getattr(importlib.import_module(module), name).load(path)


def _stage_paths(path: str, metadata: dict[str, Any]) -> list[str]:
    """As Spark ML lays them out, so that its own pipeline reader finds them. Version 1 only numbered them."""
    count = metadata["sparkops"]["stages"]
    if metadata["sparkops"]["version"] == 1 or not count:
        return [f"{path}/stages/{at}" for at in range(count)]
    uids = metadata["paramMap"]["stageUids"]
    return [f"{path}/stages/{at:0{len(str(count))}}_{uid}" for at, uid in enumerate(uids)]


class Saved(MLReadable[Any], MLWritable):
    """Saves `_saved_params` and `_saved_state` as JSON, and `_saved_stages` in folders of their own."""

    uid: str
    _old_defaults: ClassVar[tuple[tuple[int, str, Any], ...]] = ()
    """For each Param whose default has changed: the last format version with the old one, its name, and that value."""

    def _saved_params(self) -> dict[str, Any]:
        return {}

    def _saved_state(self) -> dict[str, Any]:
        return {}

    def _saved_stages(self) -> list[Any]:
        return []

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], stages: list[Any]) -> Self:
        raise NotImplementedError

    @classmethod
    def _saved_name(cls) -> str:
        return f"{'sparkops.ml' if cls.__module__.startswith('sparkops.ml') else cls.__module__}.{cls.__name__}"

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> Any:
        return _Reader(cls)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.read().load(os.fspath(path))


class _Writer(MLWriter):
    def __init__(self, stage: Saved) -> None:
        super().__init__()
        self.stage = stage

    def save(self, path: str | os.PathLike[str]) -> None:
        spark, stage, path = self.sparkSession, self.stage, os.fspath(path)
        stages = stage._saved_stages()
        for each in stages:
            if not isinstance(each, MLWritable):
                raise ValueError(
                    f"{type(stage).__name__} cannot be saved: its stage {type(each).__name__} is not MLWritable."
                )
        metadata = {
            "class": stage._saved_name(),
            "timestamp": round(time.time() * 1000),
            "sparkVersion": spark.version,
            "uid": stage.uid,
            "paramMap": stage._saved_params(),
            "defaultParamMap": {},
            "sparkops": {"version": FORMAT_VERSION, "stages": len(stages), "state": stage._saved_state()},
        }
        text = json.dumps(metadata, default=_to_json)
        if self.shouldOverwrite:
            make_empty_folder(spark, path)
        spark.createDataFrame([(text,)], "value string").coalesce(1).write.text(f"{path}/metadata")
        for each, folder in zip(stages, _stage_paths(path, metadata), strict=True):
            each.write().session(spark).save(folder)


class _Reader(MLReader[Any]):
    def __init__(self, kind: type[Saved]) -> None:
        super().__init__()
        self.kind = kind

    def load(self, path: str) -> Any:
        metadata = _metadata(self.sparkSession, path)
        if metadata.get("class") != self.kind._saved_name():
            raise ValueError(f'"{path}" holds a {metadata.get("class")}, not a {self.kind._saved_name()}.')
        own = metadata["sparkops"]
        if own["version"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f'"{path}" has format version {own["version"]}, and this release reads up to {FORMAT_VERSION}. '
                "Upgrade sparkops."
            )
        stages = [load_any(self.sparkSession, folder) for folder in _stage_paths(path, metadata)]
        old = {name: value for last, name, value in self.kind._old_defaults if own["version"] <= last}
        stage: Any = self.kind._restore(old | metadata["paramMap"], own["state"], stages)
        stage._resetUid(metadata["uid"])
        return stage
