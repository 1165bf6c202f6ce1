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
from sparkops.ops.arrays import allowance
from sparkops.ops.arrays.buffers import Flat, nulls, raw, wrap
from sparkops.ops.arrays.cells import elements
from sparkops.ops.arrays.hashing import hash_bucket, hash_buckets
from sparkops.ops.arrays.nested import Axis, check_expansion, check_text_expansion, merged, require_short_text, unpack
from sparkops.ops.arrays.text import joined, text_function, to_text
from sparkops.ops.arrays.vectors import dense, require_densifiable
from sparkops.ops.base import OfLabels, RowFunction
from sparkops.ops.errors import ColumnError, checked_int
from sparkops.ops.types import Spec, element, nest, rank

_SAMPLE = 1024
TOO_MANY = (
    f"is too long: one row makes {{}} combinations, past the limit of {limits.CROSS:,}. Cross fewer or shorter arrays."
)


@dataclass(frozen=True)
class Cross(OfLabels):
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
        copies = [sizes // np.maximum(part.lengths, 1) for part in parts]
        text_bytes = map(_bytes_by_row, parts, (labels for _, labels in unpacked))
        check_text_expansion(np.sum(list(map(np.multiply, copies, text_bytes)), axis=0))
        check_expansion(sizes * len(columns))
        product = Axis.of_lengths(sizes.astype(np.int64), null)
        remaining, chosen = product.positions(), []
        for part, (_, labels) in zip(parts[::-1], unpacked[::-1], strict=True):  # The last column changes fastest.
            remaining, position = np.divmod(remaining, product.spread(part.lengths))
            chosen.append(labels.take(wrap(product.spread(part.offsets[:-1]) + position)))
        return product.around(self._hash(chosen[::-1]))

    def _hash(self, labels: list[pa.Array]) -> pa.Array:
        """Where the labels are few, each combination is hashed once."""
        rows = len(labels[0])
        if (
            rows < _SAMPLE
            or len(labels) > 10
            or math.prod(len(each[:_SAMPLE].unique()) for each in labels) > min(rows // 2, _SAMPLE)
        ):
            return self._hash_each(labels)
        encoded = [each.dictionary_encode(null_encoding="encode") for each in labels]
        shape = [len(each.dictionary) for each in encoded]
        if math.prod(shape) > rows:
            return self._hash_each(labels)
        chosen = np.unravel_index(np.arange(math.prod(shape)), shape)
        buckets = self._hash_each([each.dictionary.take(wrap(at)) for each, at in zip(encoded, chosen, strict=True)])
        return buckets.take(wrap(np.ravel_multi_index([raw(each.indices) for each in encoded], shape)))

    def _hash_each(self, labels: list[pa.Array]) -> pa.Array:
        texts = list(map(to_text, labels))
        parts = [part for text in texts for part in (pc.binary_length(text).cast(pa.string()), ":", text)]
        return hash_buckets(joined(*parts), self.num_buckets)

    def on_row(self, *sources: Spec) -> RowFunction:
        writers = [text_function(element(source.type)) for source in sources]
        depths = [rank(source.type) for source in sources]
        are_texts = all(element(source.type) == pa.string() for source in sources)

        def of_labels(*labels: Any) -> int | None:
            if None in labels:
                return None
            key = ""
            for text in labels if are_texts else map(operator.call, writers, labels):
                key += f"{len(text if text.isascii() else text.encode())}:{text}"
            return hash_bucket(key, self.num_buckets)

        def of_cells(*cells: Any) -> list[int | None] | None:
            parts = list(map(elements, cells, depths))
            if None in cells:
                return None
            _check_combinations(count := math.prod(map(len, parts)))
            if count:
                require_short_text(sum(count // len(part) * _bytes_of(part) for part in parts))
            allowance.spend(count * len(parts))
            return list(itertools.starmap(of_labels, itertools.product(*parts)))

        return of_cells if any(depths) else of_labels


def _bytes_by_row(rows: Axis, labels: pa.Array) -> Flat:
    """Only text counts, since a label of any other type is short."""
    if labels.type != pa.string():
        return np.zeros(len(rows.null))
    return np.bincount(rows.owners(), raw(pc.binary_length(labels).fill_null(0)), len(rows.null))


def _bytes_of(labels: list[Any]) -> int:
    return sum(len(label.encode()) for label in labels if type(label) is str)


def _check_combinations(count: float) -> None:
    if count > limits.CROSS:
        raise ColumnError(TOO_MANY.format(f"{count:,.0f}"))
