"""A path as the output."""

import warnings

from pyspark.sql import DataFrame, SparkSession

from sparkops.job.config import OVERWRITE_MODE, Config
from sparkops.job.locations import Location, Reachable, literally, spark_finds
from sparkops.job.writing import swap
from sparkops.job.writing.output import Output, Replaces
from sparkops.ml.persistence import make_empty_folder


class PathOutput(Output):
    location: Location

    def __init__(self, spark: SparkSession, config: Config) -> None:
        super().__init__(spark, config)
        self.location = self.resolver.resolve(str(self.place.path))
        self._replaces = self.replaces(self.place.partition_by)
        self._copy = self.location.parent.child(f"{self.location.name}.sparkops-new")

    def prepare(self) -> None:
        if isinstance(self.location, Reachable):
            swap.recover(self.location, self._replaces, self.input_tag, swap.Listener())
        elif self._exists(self._copy.child("state/ready")):
            warnings.warn(f'Finishing the interrupted overwrite of "{self.place}".', stacklevel=1)
            self._copy_into_place()
        self._refuse_existing()
        if self.format != "delta" and self._exists(self.location.child("_delta_log")):
            if self.place.names_format:
                raise ValueError(f'The output "{self.place}" is a Delta table. Set output.format to delta.')
            self.format = "delta"
        if self.format != "delta" and isinstance(self.location, Reachable):
            self.check_layout(self.location)

    def write(self, frame: DataFrame) -> None:
        location, replaces = self.location, self._replaces
        # An object store's own committer adds files without the copy that a rename costs there.
        by_spark = self.format == "delta" or (replaces is Replaces.NOTHING and location.is_in_object_store)
        if isinstance(location, Reachable) and not by_spark:

            def fill(work: swap.Swap) -> None:
                self.writer(frame, "error", without=[OVERWRITE_MODE]).save(str(work.new))
                if not location.contains(work.folder):
                    self._refuse_existing()

            swap.write_and_swap(location, replaces, self.input_tag, swap.Listener(), fill)
            self.spark.catalog.refreshByPath(str(self.resolver.qualify(str(self.place.path))))
        elif by_spark or replaces is not Replaces.ALL or not self._exists(location):
            self.writer(frame, self.place.mode).save(str(location))
        else:
            self._refuse_existing()
            self._write_and_copy(frame)

    def _exists(self, location: Location) -> bool:
        if isinstance(location, Reachable):
            return location.exists()
        return spark_finds(self.spark, literally(str(location)), self.place.options)

    def _refuse_existing(self) -> None:
        if self.place.mode == "error" and self._exists(self.location):
            raise self.already_exists()

    def _write_and_copy(self, frame: DataFrame) -> None:
        """Where the job cannot rename. All that can fail on the data is done before the old output is touched."""
        rows = str(self._copy.child("rows"))
        # Fails now for a type or an option that the format cannot write.
        self.writer(self.spark.createDataFrame([], frame.schema), "overwrite").save(rows)
        frame.write.mode("overwrite").parquet(rows)
        make_empty_folder(self.spark, str(self._copy.child("state/ready")))
        self._copy_into_place()

    def _copy_into_place(self) -> None:
        rows = self.spark.read.parquet(literally(str(self._copy.child("rows"))))
        writer = self.writer(rows, "overwrite", without=[OVERWRITE_MODE]).option(OVERWRITE_MODE, "static")
        writer.save(str(self.location))
        make_empty_folder(self.spark, str(self._copy.child("state")))
        make_empty_folder(self.spark, str(self._copy))
