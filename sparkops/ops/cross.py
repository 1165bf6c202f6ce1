"""Cross."""

import itertools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import nulls, wrap
from sparkops.ops.arrays.cells import elements
from sparkops.ops.arrays.hashing import hash_bucket, hash_buckets
from sparkops.ops.arrays.nested import Axis, check_expansion, merged, unpack
from sparkops.ops.arrays.text import joined, text_function, to_text
from sparkops.ops.arrays.vectors import dense, require_densifiable
from sparkops.ops.base import Op, RowFunction
from sparkops.ops.errors import ColumnError, checked_int
from sparkops.ops.types import Spec, element, nest, rank

TOO_MANY = (
    f"is too long: one row makes {{}} combinations, past the limit of {limits.CROSS:,}. Cross fewer or shorter arrays."
)


@dataclass(frozen=True)
class Cross(Op):
    """Hash each combination of the columns' labels, written as `<bytes>:<text>` one after another."""

    num_buckets: int

    def __post_init__(self) -> None:
        self._store(num_buckets=checked_int("numBuckets", self.num_buckets, 1, limits.IDS))

    def output(self, *sources: Spec) -> Spec:
        for source in sources:
            require_densifiable(source.size)
        return Spec(nest(pa.int32(), any(rank(source.type) for source in sources)), ids=self.num_buckets)

    def apply(self, *columns: pa.Array) -> pa.Array:
        if not any(rank(column.type) for column in columns):
            return self._hash(list(columns))
        unpacked = [unpack(dense(column)) for column in columns]
        parts = [merged(axes, len(columns[0])) for axes, _ in unpacked]
        null = np.any([nulls(column) for column in columns], axis=0)
        sizes = np.prod([part.lengths for part in parts], axis=0, dtype=np.float64) * ~null
        _check_combinations(sizes.max(initial=0))
        check_expansion(sizes * len(columns))
        product = Axis.of_lengths(sizes.astype(np.int64), null)
        remaining, chosen = product.positions(), []
        for part, (_, labels) in zip(parts[::-1], unpacked[::-1], strict=True):  # The last column changes fastest.
            remaining, position = np.divmod(remaining, product.spread(part.lengths))
            chosen.append(labels.take(wrap(product.spread(part.offsets[:-1]) + position)))
        return product.around(self._hash(chosen[::-1]))

    def _hash(self, labels: list[pa.Array]) -> pa.Array:
        texts = list(map(to_text, labels))
        parts = [part for text in texts for part in (pc.binary_length(text).cast(pa.string()), ":", text)]
        return hash_buckets(joined(*parts), self.num_buckets)

    def on_row(self, *sources: Spec) -> RowFunction:
        writers = [text_function(element(source.type)) for source in sources]
        depths = [rank(source.type) for source in sources]

        def of_labels(*labels: Any) -> int | None:
            if None in labels:
                return None
            texts = map(operator.call, writers, labels)
            return hash_bucket("".join([f"{len(text.encode())}:{text}" for text in texts]), self.num_buckets)

        def of_cells(*cells: Any) -> list[int | None] | None:
            parts = list(map(elements, cells, depths))
            if None in cells:
                return None
            _check_combinations(math.prod(map(len, parts)))
            return list(itertools.starmap(of_labels, itertools.product(*parts)))

        return of_cells if any(depths) else of_labels


def _check_combinations(count: float) -> None:
    if count > limits.CROSS:
        raise ColumnError(TOO_MANY.format(f"{count:,.0f}"))
