# Databricks notebook source
# MAGIC %md
# MAGIC # sparkops: from a table to features, a model and TensorBoard
# MAGIC Build the wheel with `pip wheel --no-deps .`, upload it to a Volume, and correct the two paths below.
# MAGIC `--no-deps` leaves the platform's PySpark alone: installing another breaks a serverless session.

# COMMAND ----------

# MAGIC %pip install --no-deps /Volumes/main/default/sparkops/sparkops-0.1.0-py3-none-any.whl tzdata

# COMMAND ----------

# MAGIC %pip install tensorboardX tensorboard xxhash pyyaml

# COMMAND ----------

# MAGIC %restart_python

# COMMAND ----------

import os

folder = os.environ.get("SPARKOPS_FOLDER", "/Volumes/main/default/sparkops")
log_dir = f"{folder}/runs"

people = spark.range(2000).selectExpr(
    "if(id % 20 = 0, null, 18 + id * 7 % 60) as age",
    "concat('city ', id % 13) as city",
    "double(18 + id * 7 % 60 between 35 and 55) as label",
)

# COMMAND ----------

from sparkops.ml import Assemble, Discretize, FeaturePipeline, OneHot, Vocabulary

features = FeaturePipeline(
    stages=[
        Discretize(inputCol="age", outputCol="age_bucket", numBuckets=10, handleNull="keep"),
        Vocabulary(inputCol="city", outputCol="city_id"),
        OneHot(inputCols=["age_bucket", "city_id"], outputCols=["age_hot", "city_hot"]),
        Assemble(inputCols=["age_hot", "city_hot"], outputCol="features"),
    ]
).fit(people)
features.explain()
display(features.summary())

# COMMAND ----------

from pyspark.ml.classification import LogisticRegression

from sparkops.tensorboard import ScalarLogger

training = features.transform(people)
classifier = LogisticRegression(regParam=0.01, maxIter=10).fit(training)
scored = classifier.transform(training).selectExpr("age", "age_bucket", "prediction = label as correct")

with ScalarLogger(log_dir) as log:
    totals = log.summarize(scored, ["age", "age_bucket", "correct"], ["mean", "nulls"], step=0)

# COMMAND ----------

import sparkops
from sparkops.ml import export

export(features, f"{folder}/model", overwrite=True)
served = sparkops.load(f"{folder}/model").transform_row({"age": 39, "city": "city 3"})
print(served)

# COMMAND ----------

# MAGIC %load_ext tensorboard
# MAGIC %tensorboard --logdir $log_dir
