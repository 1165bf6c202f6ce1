"""Delta and Iceberg, which commit all of a write or none. The commit carries the run's name, for the next to find."""

from abc import abstractmethod

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkops.job.session import setting
from sparkops.job.writing import columns
from sparkops.job.writing.journal import JournaledWrite, State
from sparkops.job.writing.output import same_names
from sparkops.job.writing.table_copy import write_by_catalog
from sparkops.job.writing.tables import TableOutput


class FormatCommit(JournaledWrite):
    states = (State.COMMITTING,)
    is_staged = False

    @abstractmethod
    def commit(self, frame: DataFrame) -> None: ...

    @abstractmethod
    def notes(self) -> DataFrame:
        """What each commit in the history carries, as `note`."""

    def stage(self, frame: DataFrame) -> None:
        self._frame = frame
        if self.record.content or self.record.model:  # An overwrite of the rows alone can simply be repeated.
            self.note(State.COMMITTING)

    def apply(self) -> None:
        self.commit(self._frame)

    def has_begun(self) -> bool:
        return self.output.exists() and not self.notes().where(F.col("note").contains(self.record.run)).isEmpty()

    def undo(self) -> bool:
        return not (self.record.state and self.has_begun())


class DeltaCommit(FormatCommit):
    """To a table or a path."""

    def commit(self, frame: DataFrame) -> None:
        output, place = self.output, self.output.place
        if output.replaces_everything and not place.is_on("overwriteschema") and self._is_there():
            way_out = "Set output.options.overwriteSchema to true"
            columns.require_same_features(output.rows(frame.schema).schema, frame.schema, str(place), way_out)
        own = place.options.get("usermetadata") or setting(
            output.spark, "spark.databricks.delta.commitInfo.userMetadata"
        )
        writer = output.writer(frame, place.mode)
        if self.record.state:
            writer = writer.option("userMetadata", f"{own or 'sparkops'} {self.record.run}")
        # Unlike `writeTo`, `saveAsTable` keeps the table's definition and takes replaceWhere and overwriteSchema.
        writer.saveAsTable(output.sql_name) if place.table else writer.save(str(output.location))

    def _is_there(self) -> bool:
        """A first write that failed leaves a folder with no commit."""
        output = self.output
        return output.exists() if output.place.table else output.resolver.exists(output.location.child("_delta_log"))

    def has_begun(self) -> bool:
        return self._is_there() and super().has_begun()

    def notes(self) -> DataFrame:
        return self.output.spark.sql(f"describe history {self.output.sql_name}").selectExpr("userMetadata as note")


def shows_snapshots(output: TableOutput) -> bool:
    """A table that is yet to be made does not, and Databricks keeps the history of Iceberg tables in its own way."""
    try:
        return "summary" in output.spark.table(f"{output.sql_name}.snapshots").columns
    except AnalysisException:
        return False


class IcebergCommit(FormatCommit):
    output: TableOutput

    def commit(self, frame: DataFrame) -> None:
        output, schema = self.output, self.output.schema
        if same_names(sorted(schema.names, key=str.lower), sorted(frame.columns, key=str.lower)):
            frame = output.conformed(frame, schema)
        options = output.place.options | {"snapshot-property.sparkops-run": self.record.run}
        write_by_catalog(output, frame, self.record.replaces, options)

    def notes(self) -> DataFrame:
        snapshots = self.output.spark.table(f"{self.output.sql_name}.snapshots")
        return snapshots.selectExpr("try_element_at(summary, 'sparkops-run') as note")
