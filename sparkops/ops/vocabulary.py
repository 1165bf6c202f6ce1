"""Vocabulary."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import nulls, raw, single, wrap
from sparkops.ops.arrays.hashing import hash_bucket, hash_buckets
from sparkops.ops.arrays.label_index import LabelIndex
from sparkops.ops.arrays.text import text_function, to_text
from sparkops.ops.base import ElementWise, OfLabels, RowFunction
from sparkops.ops.errors import checked_int, shown
from sparkops.ops.types import element, is_plain_label, require

USE_HASHING = " For more labels than that, use HashBucket."
_SAMPLED_LABELS = 20


def check_label_count(given: Any) -> None:
    checked_int("the number of labels", len(given), 0, limits.VOCABULARY, USE_HASHING)


def checked_labels(given: Any) -> pa.Array:
    check_label_count(given)
    labels = single(given) if isinstance(given, pa.Array | pa.ChunkedArray) else pa.array(given)
    if labels.null_count or not (labels.type in (pa.string(), pa.null()) or pa.types.is_integer(labels.type)):
        raise ValueError("labels must be all strings or all integers.")
    return labels.cast(pa.int64() if pa.types.is_integer(labels.type) else pa.string())


def checked_oov_buckets(given: Any) -> int:
    return checked_int("numOovBuckets", given, 1, limits.IDS - limits.VOCABULARY - 1)


def _is_text_of(label: pa.Array, dtype: pa.DataType) -> bool:
    try:
        return bool(to_text(label.cast(dtype)).equals(label))
    except pa.ArrowInvalid:
        return False


@dataclass(frozen=True)
class Vocabulary(OfLabels, ElementWise):
    """0 for null, a hash in 1..`num_oov_buckets` for an unseen value, and the labels in order after those."""

    labels: pa.Array
    num_oov_buckets: int = 1

    def __post_init__(self) -> None:
        self._store(labels=checked_labels(self.labels), num_oov_buckets=checked_oov_buckets(self.num_oov_buckets))

    @property
    def first_label_id(self) -> int:
        return 1 + self.num_oov_buckets

    @property
    def ids(self) -> int:
        return self.first_label_id + len(self.labels)

    def labels_as(self, source: pa.DataType) -> pa.Array:
        return self.labels

    @property
    def batch_rows(self) -> int:
        return min(2 * len(self.labels), 2**15)

    def element_type(self, source: pa.DataType) -> pa.DataType:
        leaf, text = element(source), self.labels.type == pa.string()
        if len(self.labels) and (is_plain_label(leaf) or not text):
            alike = leaf == pa.string() if text else pa.types.is_integer(leaf)
            require(source, alike, f"{'strings' if text else 'integers'}, as it did in fitting")
        elif len(self.labels):  # With labels from another type, such as "1" for 1.0, every value would be unseen.
            sampled = (self.labels[at : at + 1] for at in range(min(len(self.labels), _SAMPLED_LABELS)))
            alike = any(_is_text_of(label, leaf) for label in sampled)
            require(source, alike, f"values such as {shown(self.labels[0].as_py())}, as it did in fitting")
        return pa.int32()

    def for_null(self, source: pa.DataType) -> int:
        """Without building the kernel's table."""
        return 0

    def on_values(self, values: pa.Array) -> pa.Array:
        if not len(self.labels):
            return self._ids(values, pa.nulls(len(values), pa.int32()))
        values = to_text(values) if self.labels.type == pa.string() else values.cast(self.labels.type)
        return self._ids(values, self._index.places(values))

    @cached_property
    def _index(self) -> LabelIndex:
        return LabelIndex(self.labels)

    def _ids(self, values: pa.Array, places: pa.Array) -> pa.Array:
        ids = raw(places) + np.int32(self.first_label_id)
        if places.null_count:
            unseen = nulls(places)
            buckets = self.num_oov_buckets
            ids[unseen] = 1 + (raw(hash_buckets(values.filter(wrap(unseen)), buckets)) if buckets > 1 else 0)
            ids[nulls(values)] = 0
        return wrap(ids)

    def on_value(self, source: pa.DataType) -> RowFunction:
        buckets, text = self.num_oov_buckets, text_function(source)

        def unseen(label: Any) -> int:
            return 1 if buckets == 1 else 1 + hash_bucket(str(label), buckets)

        look_up = self._index.id_function(self.first_label_id, 0, unseen)
        return look_up if is_plain_label(source) else lambda x: 0 if x is None else look_up(text(x))
