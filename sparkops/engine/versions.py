"""What each Spark version can do."""

from dataclasses import dataclass

import pyspark
from pyspark.sql import SparkSession
from pyspark.sql import functions as F


@dataclass(frozen=True)
class SparkVersion:
    number: tuple[int, ...]

    @classmethod
    def of(cls, session: SparkSession | None) -> "SparkVersion":
        """The server's version, which on Connect may not be the client's."""
        version = session.version if session else pyspark.__version__
        return cls(tuple(int(part) for part in version.split(".")[:2]))

    @property
    def validates_utf8(self) -> bool:
        return self.number >= (4, 0)

    @property
    def keeps_json_digits(self) -> bool:
        """Whether a JSON fraction that is read as text is the file's own, rather than a double's digits."""
        return self.number >= (4, 0)

    @property
    def has_arrow_udf(self) -> bool:
        return self.number >= (4, 1) and hasattr(F, "arrow_udf")

    @property
    def reads_udf_input_by_column(self) -> bool:
        return self.number >= (4, 2)

    @property
    def compiles_lambdas(self) -> bool:
        """Whether `transform` and `aggregate` run as generated code rather than in the interpreter."""
        return self.number >= (4, 3)
