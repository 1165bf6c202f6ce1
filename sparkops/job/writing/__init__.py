"""Writing the output so that a failed or killed job leaves the old or the new one whole.

Spark's own overwrite deletes first and computes afterwards. Here the new rows are complete before the old ones move.
"""

from pyspark.sql import SparkSession

from sparkops.job.config import Config
from sparkops.job.writing.output import Output
from sparkops.job.writing.paths import PathOutput
from sparkops.job.writing.tables import TableOutput

__all__ = ["Output", "open_output"]


def open_output(spark: SparkSession, config: Config) -> Output:
    return TableOutput(spark, config) if config.output.table else PathOutput(spark, config)
