"""Predict income on UCI Adult (Becker and Kohavi, CC BY 4.0): `spark-submit jobs/adult_model.py path/to/adult.data`."""

import sys

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import DataFrame, SparkSession

from sparkops.ml import Assemble, Cross, Discretize, FeaturePipeline, OneHot, Scale, Vocabulary

SCHEMA = (
    "age int, workclass string, fnlwgt int, education string, education_num int, marital_status string, "
    "occupation string, relationship string, race string, sex string, capital_gain int, capital_loss int, "
    "hours_per_week int, native_country string, income string"
)
BINNED = ["age", "capital_gain", "capital_loss", "hours_per_week"]
SCALED = ["age", "education_num", "hours_per_week", "fnlwgt"]
LABELS = ["workclass", "education", "marital_status", "occupation", "relationship", "race", "sex", "native_country"]


def named(columns: list[str], suffix: str) -> list[str]:
    return [f"{column}_{suffix}" for column in columns]


def feature_stages() -> list[object]:
    ids = [*named(BINNED + LABELS, "id"), "education_x_occupation"]
    return [
        Discretize(inputCols=BINNED, outputCols=named(BINNED, "id"), numBuckets=20),
        Scale(inputCols=SCALED, outputCols=named(SCALED, "z")),
        Vocabulary(inputCols=LABELS, outputCols=named(LABELS, "id")),
        Cross(inputCols=["education", "occupation"], outputCol="education_x_occupation", numBuckets=100),
        OneHot(inputCols=ids, outputCols=named(ids, "hot")),
        Assemble(inputCols=named(ids, "hot") + named(SCALED, "z"), outputCol="features"),
    ]


def read(spark: SparkSession, path: str) -> DataFrame:
    people = spark.read.csv(path, SCHEMA, ignoreLeadingWhiteSpace=True, nullValue="?", mode="FAILFAST").coalesce(1)
    return people.selectExpr("*", "double(income = '>50K') as label", "monotonically_increasing_id() as row")


def main(spark: SparkSession, path: str) -> float:
    people = read(spark, path)
    training, test = people.where("row % 5 != 4"), people.where("row % 5 = 4")
    model = FeaturePipeline(stages=[*feature_stages(), LogisticRegression(regParam=0.01)]).fit(training)
    print(model.summary())
    return BinaryClassificationEvaluator().evaluate(model.transform(test))


if __name__ == "__main__":
    print(f"AUC on every fifth row: {main(SparkSession.builder.getOrCreate(), sys.argv[1]):.4f}")
