"""Each test shows the quirk that one workaround is for. When it fails on every supported Spark, delete both."""

import importlib.metadata
import re
import subprocess
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyspark
import pytest
from pyspark import SparkContext
from pyspark.ml.linalg import Vectors
from pyspark.sql import Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.status import SparkStageInfo

from sparkops.engine.workarounds import has_sound_observation, observing_spoils_session
from tests.helpers import ROOT, spark_version

pytestmark = pytest.mark.classic


def public_names(*owners):
    return " ".join(name for owner in owners for name in dir(owner) if not name.startswith("_"))


def test_has_observation():
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert any(each.startswith("pyspark>=3.") for each in requirements)


@pytest.mark.process
def test_observing_spoils_session():
    """Spark 3.5 has no such field."""
    jars = Path(pyspark.__file__).parent / "jars/*"
    fields = subprocess.getoutput(f"javap -p -cp '{jars}' org.apache.spark.sql.classic.SparkSession")
    found = re.search(r"(transient )?\S+ObservationManager observationManager;", fields)
    assert observing_spoils_session(None) == bool(found and not found[1])


def test_has_sound_observation(spark):
    if observing_spoils_session(spark):
        pytest.skip("It would spoil the session for the tests that follow.")
    observation = Observation()
    spark.range(0, 4, 1, 2).observe(observation, F.count("id").alias("rows")).orderBy(F.desc("id")).collect()
    assert observation.get["rows"] == (4 if has_sound_observation(spark) else 8)


def test_require_arrow_and_pandas():
    assert all(
        "extra ==" in each for each in importlib.metadata.requires("pyspark") if re.match("pyarrow|pandas", each)
    )


def test_kept_in_a_projection(spark, tmp_path):
    if spark_version(spark) < (4, 2):
        pytest.skip("The quirk begins with Spark 4.2.")
    spark.createDataFrame([(0.5, Vectors.dense(1))], ["x", "v"]).write.parquet(str(tmp_path / "t"))
    same = F.arrow_udf(lambda values: values, "double")
    with pytest.raises(Exception, match="UNSUPPORTED_DATATYPE"):
        spark.read.parquet(str(tmp_path / "t")).withColumn("y", same("x")).collect()


def test_finished_frame(spark):
    class Loud(pd.Series):
        def apply(self, *_, **__):
            raise RuntimeError("element by element")

    class LoudFrame(pd.DataFrame):
        _constructor_sliced = Loud
        _constructor = property(type)

    @F.pandas_udf("c0 array<array<bigint>>")
    def nested(ids: pd.Series) -> pd.DataFrame:
        return LoudFrame({"c0": [[[each]] for each in ids]})

    with pytest.raises(Exception, match="element by element"):
        spark.range(1).select(nested("id")).collect()


def test_scheduled_stage():
    assert not re.search("rdd|partition", " ".join(SparkStageInfo._fields), re.IGNORECASE)


def test_cloned_session(spark):
    assert not hasattr(spark, "cloneSession")


def test_hadoop():
    assert not re.search("filesystem|rename|hadoopconf", public_names(SparkSession, SparkContext), re.IGNORECASE)


def test_session_catalog(spark):
    spark.sql("create table quirk (x int) using parquet tblproperties ('kept' = 'yes')")
    try:
        spark.sql("create table quirk_copy like quirk")
        assert "kept" not in [row.key for row in spark.sql("show tblproperties quirk_copy").collect()]
    finally:
        spark.sql("drop table quirk")
        spark.sql("drop table if exists quirk_copy")


def test_add_jar_for_every_thread(spark, tmp_path):
    with zipfile.ZipFile(tmp_path / "quirk.jar", "w") as jar:
        jar.writestr("quirk.txt", "")
    session = spark.newSession()
    session.sql(f"add jar '{tmp_path}/quirk.jar'")

    def found():
        return spark._jvm.Thread.currentThread().getContextClassLoader().getResource("quirk.txt")

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(found).result() is None
