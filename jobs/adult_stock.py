"""Fit and save a pipeline of stock stages on UCI Adult (Becker and Kohavi, CC BY 4.0). It does not import sparkops.

`spark-submit jobs/adult_stock.py path/to/adult.data out/stock`. `adult_export.py` then makes it servable.
"""

import sys

from pyspark.ml import Pipeline
from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.feature import (
    IndexToString,
    OneHotEncoder,
    QuantileDiscretizer,
    StandardScaler,
    StringIndexer,
    VectorAssembler,
)
from pyspark.sql import DataFrame, SparkSession

SCHEMA = (
    "age int, workclass string, fnlwgt int, education string, education_num int, marital_status string, "
    "occupation string, relationship string, race string, sex string, capital_gain int, capital_loss int, "
    "hours_per_week int, native_country string, income string"
)
BINNED = ["age", "hours_per_week"]
SCALED = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week", "fnlwgt"]
LABELS = ["workclass", "education", "marital_status", "occupation", "relationship", "race", "sex", "native_country"]


def pipeline(classifier: object) -> Pipeline:
    ids, hot = ([f"{name}_{suffix}" for name in BINNED + LABELS] for suffix in ("id", "hot"))
    return Pipeline(
        stages=[
            StringIndexer(inputCol="income", outputCol="label", stringOrderType="alphabetAsc"),
            QuantileDiscretizer(inputCols=BINNED, outputCols=ids[: len(BINNED)], numBuckets=10),
            StringIndexer(inputCols=LABELS, outputCols=ids[len(BINNED) :], handleInvalid="keep"),
            OneHotEncoder(inputCols=ids, outputCols=hot),
            VectorAssembler(inputCols=SCALED, outputCol="numbers"),
            StandardScaler(inputCol="numbers", outputCol="z", withMean=True),
            VectorAssembler(inputCols=[*hot, "z"], outputCol="features"),
            classifier,
            IndexToString(inputCol="prediction", outputCol="predicted_income", labels=["<=50K", ">50K"]),
        ]
    )


def read(spark: SparkSession, path: str) -> DataFrame:
    return spark.read.csv(path, SCHEMA, ignoreLeadingWhiteSpace=True, nullValue="?", mode="FAILFAST")


def main(spark: SparkSession, path: str, folder: str, trees: int = 100) -> None:
    pipeline(RandomForestClassifier(numTrees=trees, maxDepth=8, seed=1)).fit(read(spark, path)).save(folder)


if __name__ == "__main__":
    main(SparkSession.builder.getOrCreate(), *sys.argv[1:3])
