"""Distributed gradient descent on sparkops features, logged under SystemML's tags.

spark-submit jobs/train_with_logging.py runs/training
tensorboard --logdir runs/training
"""

import sys
from collections.abc import Iterable, Iterator

import numpy as np
from pyspark.sql import Row, SparkSession

from sparkops.ml import Assemble, Discretize, FeaturePipeline, OneHot, Scale
from sparkops.tensorboard import ScalarLogger

Batch = tuple[np.ndarray, np.ndarray]
LEARNING_RATE = 2.0


def as_batch(rows: Iterable[Row]) -> Iterator[Batch]:
    if held := list(rows):
        yield np.array([row.features.toArray() for row in held]), np.array([row.label for row in held])


def main(spark: SparkSession, log_dir: str, epochs: int = 40) -> None:
    people = spark.range(0, 5000, 1, 4).selectExpr("id", "18 + 60 * rand(1) as age", "40 + 10 * randn(2) as hours")
    people = people.selectExpr("*", "double(hours / 10 - abs(age - 45) / 6 + randn(3) > 1.5) as label")
    stages = [
        Discretize(inputCol="age", outputCol="age_bucket", numBuckets=10),
        OneHot(inputCol="age_bucket", outputCol="age_hot"),
        Scale(inputCol="hours", outputCol="hours_scaled"),
        Assemble(inputCols=["age_hot", "hours_scaled"], outputCol="features"),
    ]
    features = FeaturePipeline(stages=stages).fit(people.where("id % 5 != 0")).transform(people)
    training, validation = (
        features.where(f"id % 5 {test} 0").rdd.mapPartitions(as_batch).cache() for test in ("!=", "=")
    )
    weights = np.zeros(features.schema["features"].metadata["ml_attr"]["num_attrs"])

    with ScalarLogger(log_dir) as log:
        recorder = log.recorder()

        def summed_gradient(batch: Batch) -> tuple[np.ndarray, int]:
            x, y = batch
            logits = x @ weights
            recorder.scalar("training_loss", np.mean(np.logaddexp(0, logits) - y * logits), epoch, weight=len(y))
            return x.T @ (1 / (1 + np.exp(-logits)) - y), len(y)

        def validate(batch: Batch) -> None:
            x, y = batch
            recorder.scalar("validation_accuracy", np.mean((x @ weights > 0) == y), epoch, weight=len(y))

        for epoch in range(epochs):
            sums, counts = zip(*training.map(summed_gradient).collect(), strict=True)
            gradient = np.sum(sums, axis=0) / sum(counts)
            weights = weights - LEARNING_RATE * gradient
            validation.foreach(validate)
            for var_type, values in (("weight", weights), ("dweight", gradient)):
                log.visualize("dense", var_type, "mean", epoch, values.mean())
                log.visualize("dense", var_type, "sd", epoch, values.std(ddof=1))
            log.flush()


if __name__ == "__main__":
    main(SparkSession.builder.getOrCreate(), sys.argv[1] if len(sys.argv) > 1 else "runs/training")
