"""Make the pipeline that `adult_stock.py` saved servable: `spark-submit jobs/adult_export.py out/stock out/served`.

`sparkops.load("out/served")` then serves it in Python, and `node examples/node/score.mjs out/served.onnx` in Node.
"""

import sys

from pyspark.ml import PipelineModel
from pyspark.sql import SparkSession

import sparkops
from sparkops.ml import export


def main(saved: str, folder: str) -> None:
    export(PipelineModel.load(saved), folder, outputs=["predicted_income", "probability"], overwrite=True)
    sparkops.load(folder).to_onnx(f"{folder}.onnx")


if __name__ == "__main__":
    SparkSession.builder.getOrCreate()
    main(*sys.argv[1:3])
