"""A table, as Spark's catalog describes it."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import unquote

from pyspark.sql import Row, SparkSession

from sparkops.engine import sql_text as sql
from sparkops.engine.workarounds import SessionCatalog, is_connect
from sparkops.job.session import setting

_NAME_PART = r"`(?:[^`]|``)+`|[^.`\s]+"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Partition = Mapping[str, str | None]


def partition_of(folder: str) -> Partition:
    """From its path inside a table, such as `year=2026/city=New%2FOld`."""
    pairs = (part.split("=", 1) for part in folder.split("/"))
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def partition_clause(partition: Partition) -> str:
    values = (f"{sql.name(key)} = {'null' if value is None else sql.quoted(value)}" for key, value in partition.items())
    return f"partition ({', '.join(values)})"


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


@dataclass(frozen=True)
class Table:
    spark: SparkSession
    catalog: str
    namespace: tuple[str, ...]
    name: str

    @classmethod
    def named(cls, spark: SparkSession, text: str) -> Self:
        if not re.fullmatch(rf"\s*({_NAME_PART})(\s*\.\s*({_NAME_PART}))*\s*", text):
            raise ValueError(f'"{text}" is not the name of a table. Put a part with spaces or dots between backticks.')
        *namespace, name = map(_unquoted, re.findall(_NAME_PART, text))
        current = spark.catalog.currentCatalog()
        if not namespace:
            namespace = [part.strip("`") for part in re.findall(_NAME_PART, spark.catalog.currentDatabase())]
        elif len(namespace) > 1 or setting(spark, f"spark.sql.catalog.{namespace[0]}"):
            current = namespace.pop(0)
        return cls(spark, current, tuple(namespace), name)

    def __str__(self) -> str:
        """As SQL."""
        return sql.name(self.catalog, *self.namespace, self.name)

    def is_same(self, other: "Table") -> bool:
        return str(self).lower() == str(other).lower()

    def run(self, statement: str) -> list[Row]:
        return self.spark.sql(statement).collect()

    def exists(self) -> bool:
        return self.spark.catalog.tableExists(str(self))

    def drop(self) -> None:
        self.run(f"drop table if exists {self}")

    def companion(self, role: str) -> Self:
        """A table that the job keeps beside this one while it writes."""
        return replace(self, name=f"{self.name}_sparkops_{role}")

    def companion_roles(self) -> list[str]:
        prefix = self.companion("").name.lower()
        names = (row[1].lower() for row in self.run(f"show tables in {sql.name(self.catalog, *self.namespace)}"))
        return sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix))

    @property
    def in_session_catalog(self) -> bool:
        """Spark's built-in catalog, or Hive's."""
        is_there = self.catalog.lower() == "spark_catalog" and len(self.namespace) == 1
        return is_there and self.spark.catalog.databaseExists(sql.name(self.catalog, *self.namespace))

    @property
    def definitions(self) -> SessionCatalog | None:
        """Where the job can see and change the table's definition."""
        is_open = not is_connect(self.spark) and self.in_session_catalog
        return SessionCatalog(self.spark, self.namespace[0]) if is_open else None

    def details(self) -> dict[str, str]:
        """Provider, Type, Location and the like. Empty if there is no such table."""
        if not self.exists():
            return {}
        rows = self.run(f"describe table extended {self}")
        below = itertools.dropwhile(lambda row: row[0] != "# Detailed Table Information", rows)
        return {row[0]: row[1] for row in below}

    def location(self) -> str | None:
        """None for a view, a table that is not made of files, and one that does not exist."""
        described = self.details().get("Location")
        return definitions.location(self.name) if described and (definitions := self.definitions) else described

    def partition_columns(self) -> list[str]:
        """For a partition such as Iceberg's `days(time)`, on which `listColumns` fails, the column that it reads."""
        rows = self.run(f"describe table {self}")
        below = itertools.dropwhile(lambda row: row[1] or not row[0].startswith("# Partition"), rows)
        section = list(itertools.takewhile(lambda row: row[1], itertools.islice(below, 1, None)))
        if section and section[0][0] == "# col_name":
            return [_unquoted(row[0]) for row in section[1:]]
        return [_unquoted(re.sub(r"^\w+\((?:\d+, )?(.*?)(?:, \d+)?\)$", r"\1", row[1])) for row in section]

    def options(self) -> dict[str, str]:
        """Those that it was created with, by lower-case key."""
        with_prefix = {key.lower(): value for key, value in self.run(f"show tblproperties {self}")}
        return {key.removeprefix("option."): value for key, value in with_prefix.items() if key.startswith("option.")}

    def tracks_partitions(self) -> bool:
        """Whether the catalog lists them. Otherwise Spark finds them in the table's folder."""
        return self.details().get("Partition Provider") == "Catalog" and bool(self.partition_columns())

    def partition_folders(self) -> list[str]:
        return [row[0] for row in self.run(f"show partitions {self}")]

    def drop_partitions(self, folders: Sequence[str]) -> None:
        # Only Spark's own name for the null partition finds it in every catalog.
        partitions = ({key: value or _NULL_PARTITION for key, value in partition_of(f).items()} for f in folders)
        if folders:
            self.run(f"alter table {self} drop if exists {', '.join(map(partition_clause, partitions))}")

    def add_partitions(self, folders: Sequence[str], location: str) -> None:
        clauses = (f"{partition_clause(partition_of(f))} location {sql.quoted(f'{location}/{f}')}" for f in folders)
        if folders:
            self.run(f"alter table {self} add if not exists {' '.join(clauses)}")
