"""One quick scan of text files as raw lines, on the executors, for what their parser would misread."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkops.job.locations import Location
from sparkops.job.reading.files import LINE

IS_FILLED = f"trim({LINE}) != ''"


@dataclass
class Scanned:
    """One file. Lines count from 1."""

    file: Location
    lines: int = 0
    first_line: int | None = None
    """A hash of the first line that counts."""
    total: int = 0
    """The sum of the scan's `term` over the lines that count."""
    found: dict[str, int] = field(default_factory=dict)
    """For each sign that was seen, its first line."""
    last_found: dict[str, int] = field(default_factory=dict)

    def place_of(self, sign: str) -> str:
        return f"{self.file.shown}, line {self.found[sign]}"


def scan(lines: DataFrame, signs: Mapping[str, str], counts: str, term: str) -> list[Scanned]:
    """The files that have a line that counts. `signs` and `counts` are SQL tests of a line, and `term` a number."""
    numbered = lines.selectExpr(
        "_metadata.file_path as file",
        "_metadata.file_block_start as block",
        "monotonically_increasing_id() as id",
        f"if({counts}, xxhash64({LINE}), null) as hash",
        f"if({counts}, {term}, 0) as term",
        *(f"({test}) and {counts} as sign{at}" for at, test in enumerate(signs.values())),
    )
    # Only numbers are aggregated, since text would make Spark sort the lines.
    ends = [f"{end}(if(sign{at}, id, null)) - min(id) + 1" for at in range(len(signs)) for end in ("min", "max")]
    facts = map(F.expr, ["count(*)", "first(hash, true)", "sum(term)", *ends])
    files: dict[str, Scanned] = {}
    for uri, _, count, hashed, total, *numbers in sorted(numbered.groupBy("file", "block").agg(*facts).collect()):
        own = files.setdefault(uri, Scanned(Location.of_uri(uri)))
        for sign, first, last in zip(signs, numbers[::2], numbers[1::2], strict=True):
            if first:
                own.found.setdefault(sign, own.lines + first)
                own.last_found[sign] = own.lines + last
        own.first_line = hashed if own.first_line is None else own.first_line
        own.lines, own.total = own.lines + count, own.total + total
    return [each for each in files.values() if each.first_line is not None]
