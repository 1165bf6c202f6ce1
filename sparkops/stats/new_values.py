"""Values that the baseline lacks, in bounded memory, and the same for any order and partitioning.

Of more than a thousand different ones, those with the least hashes are kept. That is a random sample, in which each
count is exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import raw, wrap
from sparkops.ops.arrays.hashing import xxhash64
from sparkops.ops.arrays.text import to_text
from sparkops.stats.base import State

MOST_KEPT = 1000
MOST_LETTERS = 100
NONE = pa.schema({"hash": pa.uint64(), "text": pa.string(), "count": pa.int64()}).empty_table()
"""A sample's rows are in the order of their hashes."""


def sample_of(values: pa.Array) -> State:
    """`values` hold no null."""
    texts, counts = pc.value_counts(to_text(values)).flatten()
    hashes = xxhash64(texts).view(np.uint64)
    kept = np.argsort(hashes)[:MOST_KEPT]
    texts = pc.utf8_slice_codeunits(texts.take(wrap(kept)), 0, MOST_LETTERS)
    return pa.table([hashes[kept], texts, raw(counts)[kept]], schema=NONE.schema)


def merged(samples: State) -> State:
    hashes, firsts, places = np.unique(samples["hash"].to_numpy(), return_index=True, return_inverse=True)
    totals = np.bincount(places, samples["count"].to_numpy()).astype(np.int64)
    return pa.table([hashes, samples["text"].take(wrap(firsts)), totals], schema=NONE.schema)[:MOST_KEPT]


class NewValues(NamedTuple):
    hashes: Sequence[int] = ()
    texts: Sequence[str] = ()
    counts: Sequence[int] = ()

    @property
    def is_sample(self) -> bool:
        return len(self.hashes) == MOST_KEPT

    @property
    def distinct(self) -> int:
        """How many there are. From a sample, to within about 3%."""
        if not self.is_sample:
            return len(self.hashes)
        return int(float(f"{(MOST_KEPT - 1) * 2.0**64 / self.hashes[-1]:.2g}"))

    def most_frequent(self, most: int) -> list[tuple[str, int]]:
        return sorted(zip(self.texts, self.counts, strict=True), key=lambda pair: (-pair[1], pair[0]))[:most]
