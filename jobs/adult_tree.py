"""A tree on UCI Adult (Becker and Kohavi, CC BY 4.0), with ids as categories and predictions as the label's own text.

spark-submit jobs/adult_tree.py path/to/adult.data path/to/new/model
"""

import sys

from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.sql import DataFrame, SparkSession

from sparkops.ml import Assemble, FeaturePipeline, FeaturePipelineModel, LabelEncode, Vocabulary, export

SCHEMA = (
    "age int, workclass string, fnlwgt int, education string, education_num int, marital_status string, "
    "occupation string, relationship string, race string, sex string, capital_gain int, capital_loss int, "
    "hours_per_week int, native_country string, income string"
)
NUMBERS = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week"]
LABELS = ["workclass", "marital_status", "occupation", "relationship", "native_country"]


def main(spark: SparkSession, path: str, model_path: str) -> DataFrame:
    people = spark.read.csv(path, SCHEMA, ignoreLeadingWhiteSpace=True, nullValue="?", mode="FAILFAST")
    ids = [f"{name}_id" for name in LABELS]
    stages = [
        LabelEncode(inputCol="income", outputCol="label"),
        Vocabulary(inputCols=LABELS, outputCols=ids),
        Assemble(inputCols=NUMBERS + ids, outputCol="features", categorical=True),
        DecisionTreeClassifier(maxDepth=8, maxBins=64),  # It needs a bin for each id of a feature.
    ]
    model = FeaturePipeline(stages=stages).fit(people)
    export(FeaturePipelineModel(model.stages[1:3]), model_path, schema=people.schema)
    return model.stages[0].inverse("prediction", "predicted_income").transform(model.transform(people))


if __name__ == "__main__":
    main(SparkSession.builder.getOrCreate(), *sys.argv[1:]).groupBy("income", "predicted_income").count().show()
