"""Scanning text files as raw lines, on the executors, for what their parser would misread."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkops.job.locations import Location
from sparkops.job.reading.files import LINE

_CHECKSUMS = 2**24  # Few enough that the sum over any number of rows fits a long.
IS_FILLED = f"trim({LINE}) != ''"
# The lower 33 bits of this id count a task's lines.
IS_EARLY = "(id & 8589934591L) < 1000"


def both(quick: str, slow: str) -> str:
    """As `and`, whose second test Spark would work out for every line if a part of it occurs twice."""
    return f"if({quick}, {slow}, false)"


@dataclass
class File:
    """What a scan saw in one file. Lines count from 1."""

    location: Location
    lines: int = 0
    first_row: int | None = None
    """A hash of it."""
    total: int = 0
    """The sum of the scan's `term` over the rows."""
    first: dict[str, int] = field(default_factory=dict)
    """For each sign that was seen, its first line."""
    last: dict[str, int] = field(default_factory=dict)

    def place_of(self, sign: str) -> str:
        return f"{self.location.shown}, line {self.first[sign]}"


class Scan:
    """Looks for signs of trouble. Telling files apart takes twice as long, so it waits until it is needed."""

    def __init__(self, lines: DataFrame, signs: Mapping[str, str], is_row: str = IS_FILLED, term: str = "0") -> None:
        """`signs` and `is_row` are SQL tests of a line, and `term` is a number."""
        self._lines, self._is_row, self._term = lines, is_row, term
        self._signs = {name: both(test, is_row) for name, test in signs.items()}
        numbered = lines.selectExpr(LINE, "input_file_name() as file", "monotonically_increasing_id() as id")
        # `first` tests no line after the one that it keeps.
        facts = [f"first(if({is_row}, true, null), true)"]
        facts += (f"sum(if({test}, crc32(file) % {_CHECKSUMS} + 1, 0))" for test in self._signs.values())
        has_rows, *sums = numbered.agg(*map(F.expr, facts)).collect()[0]
        self.is_empty, self._sums = not has_rows, dict(zip(signs, sums, strict=True))

    def saw(self, sign: str) -> bool:
        return bool(self._sums.get(sign))

    def saw_once_in_each_file(self, sign: str) -> bool:
        """Each row with the sign has added a checksum of its file's name."""
        return self._sums.get(sign) == self._sum_over_files

    @cached_property
    def _sum_over_files(self) -> int:
        return sum(zlib.crc32(uri.encode()) % _CHECKSUMS + 1 for uri in self._lines.inputFiles())

    def place_of(self, sign: str) -> str | None:
        """The file and line where this sign is first seen."""
        files = self.files if self.saw(sign) else []
        return next((file.place_of(sign) for file in files if sign in file.first), None)

    @cached_property
    def files(self) -> list[File]:
        """Those that have a row."""
        signs = {name: test for name, test in self._signs.items() if self.saw(name)}
        place = ["_metadata.file_path as file", "_metadata.file_block_start as block"]
        numbered = self._lines.selectExpr(LINE, *place, "monotonically_increasing_id() as id")
        # Only numbers are aggregated, since text would make Spark sort the lines.
        facts = [
            "count(*)",
            f"first(if({self._is_row}, xxhash64({LINE}), null), true)",
            f"sum(if({self._is_row}, {self._term}, 0))",
            *(f"{end}(if({test}, id, null)) - min(id) + 1" for test in signs.values() for end in ("min", "max")),
        ]
        blocks = numbered.groupBy("file", "block").agg(*map(F.expr, facts)).collect()
        files: dict[str, File] = {}
        for uri, _, count, hashed, total, *numbers in sorted(blocks, key=lambda row: row[:2]):
            own = files.setdefault(uri, File(Location.of_uri(uri)))
            for sign, first, last in zip(signs, numbers[::2], numbers[1::2], strict=True):
                if first:
                    own.first.setdefault(sign, own.lines + first)
                    own.last[sign] = own.lines + last
            own.first_row = hashed if own.first_row is None else own.first_row
            own.lines, own.total = own.lines + count, own.total + total
        return [file for file in files.values() if file.first_row is not None]
