"""Read, fit, transform, write."""

import contextlib
import shlex
import sys
import threading
import time
from collections.abc import Iterator

from pyspark.sql import Column, DataFrame, Observation, SparkSession
from pyspark.sql import functions as F

from sparkops.job import reading
from sparkops.job.config import Config, Place
from sparkops.job.failures import in_brief
from sparkops.job.paths import check_inputs_survive
from sparkops.job.stages import parsing_text
from sparkops.job.writing import check_output, write
from sparkops.ml import ExportedModel, FeaturePipeline, FeaturePipelineModel, export
from sparkops.ml.fitting import Fitting
from sparkops.tensorboard import ScalarLogger

_METRIC_PATIENCE = 10


class _Count:
    """A number from the job's own scan."""

    def __init__(self, frame: DataFrame, count: Column) -> None:
        self._observation = Observation()
        self.frame = frame.observe(self._observation, count.alias("count"))

    def get(self) -> int | None:
        """None where a data source does not report metrics: `Observation.get` would then wait for ever."""
        found = {}

        def wait() -> None:
            with contextlib.suppress(Exception):
                found.update(self._observation.get)

        waiter = threading.Thread(target=wait, daemon=True)
        waiter.start()
        waiter.join(_METRIC_PATIENCE)
        return found.get("count")


def progress(message: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {message}", file=sys.stderr, flush=True)


def run(spark: SparkSession, config: Config, logger: ScalarLogger | None) -> list[str]:
    """Returns the lines of the summary."""
    check_output(config.output, spark)
    progress(f"Reading {config.input}")
    with _explained(spark, config.input, None):
        frame = reading.read(spark, config.input)
    check_inputs_survive(config, frame.inputFiles())
    with _explained(spark, config.input, frame):
        return _process(frame, config, logger)


def _process(frame: DataFrame, config: Config, logger: ScalarLogger | None) -> list[str]:
    stages, empty_rows, lines = config.stages, None, []
    is_csv = config.input.format == "csv"
    if is_csv:
        stages = parsing_text(stages, [name for name, dtype in frame.dtypes if dtype == "string"])
    empty = reading.is_empty_row(frame) if is_csv and len(frame.columns) > 1 else None
    training = frame if empty is None else frame.where(~empty)
    if empty is not None:
        empty_rows = _Count(frame, F.count_if(empty))
        frame = empty_rows.frame.where(~empty)

    if fits := any(isinstance(stage, Fitting) for stage in stages):
        progress("Fitting")
    model = ExportedModel(path=config.load_model) if config.load_model else FeaturePipeline(stages=stages).fit(training)
    result = model.transform(frame)
    if logger and config.logging:
        result = logger.watch(result, config.logging.watch, config.logging.aggregates)
    if fits and isinstance(model, FeaturePipelineModel):
        lines += [str(model.summary()), ""]

    progress(f"Writing {config.output}")
    rows = _Count(result, F.count(F.lit(1)))
    write(rows.frame, config.output)
    written = rows.get()
    lines.append(f"Wrote {'the' if written is None else f'{written:,}'} rows to {config.output}")
    if empty_rows and (skipped := empty_rows.get()):
        lines.append(f"Skipped {skipped:,} rows with no value in any column")
    if config.save_model:
        export(model, config.save_model, schema=training.schema, overwrite=config.overwrite_model)
        lines.append(f"Saved the model to {config.save_model}")
    if logger and config.logging:
        logger.flush(config.logging.step)
        lines.append(f"See the curves with: tensorboard --logdir {shlex.quote(config.logging.log_dir)}")
    return lines


@contextlib.contextmanager
def _explained(spark: SparkSession, source: Place, frame: DataFrame | None) -> Iterator[None]:
    """Add to a failure what only the input can tell: where a malformed row is, and which columns were found."""
    try:
        yield
    except Exception as error:
        text, message = str(error), None
        if source.format in ("csv", "json") and ("MALFORMED" in text or "Malformed" in text or "INVALID_JSON" in text):
            message = reading.first_malformed(spark, source, frame.schema if frame else None)
        misshapen = message or "does not exist" in text or "CSV header" in text
        if frame and source.format == "csv" and misshapen:
            message = (
                f"{message or in_brief(error).partition(' The columns are')[0]}\n{reading.csv_advice(frame.columns)}"
            )
        if message is None:
            raise
        raise ValueError(message) from error
