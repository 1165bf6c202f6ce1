"""HashBucket."""

from dataclasses import dataclass

import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.hashing import hash_bucket, hash_buckets
from sparkops.ops.arrays.text import text_function
from sparkops.ops.base import ElementWise, OfLabels, RowFunction
from sparkops.ops.errors import checked_int


@dataclass(frozen=True)
class HashBucket(OfLabels, ElementWise):
    """The non-negative remainder of each label's hash."""

    num_buckets: int

    def __post_init__(self) -> None:
        self._store(num_buckets=checked_int("numBuckets", self.num_buckets, 1, limits.IDS))

    @property
    def reads_text(self) -> bool:
        return True

    @property
    def ids(self) -> int:
        return self.num_buckets

    def element_type(self, source: pa.DataType) -> pa.DataType:
        return pa.int32()

    def on_values(self, values: pa.Array) -> pa.Array:
        return hash_buckets(values, self.num_buckets)

    def on_value(self, source: pa.DataType) -> RowFunction:
        text = text_function(source)
        return lambda x: None if x is None else hash_bucket(text(x), self.num_buckets)
