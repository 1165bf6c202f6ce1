"""Finding values among sorted cuts and among labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops import Cast
from sparkops.ops.arrays.buffers import Flat, truth
from sparkops.ops.arrays.text import to_text
from sparkops.ops.types import to_ddl
from sparkops.serving.onnx.forms.context import as_constant, refuse_decimals
from sparkops.serving.onnx.graph import BOOL, DOUBLE, INT, TEXT, Tensor, where

ABSENT = -1
_FEW_CUTS = 16


def count_at_or_below(cuts: Flat, x: Tensor) -> Tensor:
    """The result for NaN is 0."""
    if not len(cuts):
        return x.graph.filled(0, INT, x.length)
    if len(cuts) <= _FEW_CUTS:
        return (x >= cuts[:, None]).count(keeps_axis=False)
    # Each step asks for the cut that is so many further on. The last step can start where the cuts end.
    table, count, left = x.graph.tensor(np.append(cuts[:1], cuts), x.dtype), x.graph.filled(0, INT, x.length), len(cuts)
    while left:
        step = (left + 1) // 2
        count, left = where(x >= table.take(count + step), count + step, count), left - step
    return count


def _float_places(keys: Flat, places: Flat, x: Tensor) -> Tensor:
    """NaN and -0.0 are values of their own."""
    is_nan, is_negative_zero = np.isnan(keys), (keys == 0) & np.signbit(keys)
    is_plain = ~(is_nan | is_negative_zero)
    distinct, first = np.unique(keys[is_plain], return_index=True)
    at = count_at_or_below(distinct, x)
    found = x.graph.take(np.append(ABSENT, places[is_plain][first]), at)
    found = where(x.graph.take(np.append(np.nan, distinct), at).equals(x), found, ABSENT)
    for is_own, marked in ((is_nan, x.is_nan()), (is_negative_zero, x.is_negative_zero())):
        found = where(marked, np.append(places[is_own], ABSENT)[0], found)
    return found


def places_among(keys: Flat, x: Tensor, places: Flat | None = None) -> Tensor:
    """The place of the first key that equals each value, or `ABSENT`."""
    places = np.arange(len(keys)) if places is None else places
    if x.dtype == DOUBLE:
        return _float_places(keys, places, x)
    if not len(keys):
        return x.graph.filled(0, INT, x.shape) + ABSENT
    table = dict(zip(keys[::-1].tolist(), places[::-1].tolist(), strict=True))
    x = x.cast(INT) if x.dtype == BOOL else x
    listed = {"keys_strings": list(table)} if x.dtype == TEXT else {"keys_int64s": list(map(int, table))}
    attributes = {"domain": "ai.onnx.ml", "values_int64s": list(table.values()), "default_int64": ABSENT} | listed
    return x.graph.node("LabelEncoder", [x], INT, **attributes)


def places_by_text(labels: pa.Array, x: Tensor, source: pa.DataType) -> Tensor:
    """Of each value's text among the labels, which may be integers for integers. It reads them, and writes no text."""
    refuse_decimals(source)
    if labels.type != pa.string() or source == pa.string():
        return places_among(as_constant(labels), x)
    if source == pa.date32():
        keys = pc.strptime(labels, "%Y-%m-%d", "s", error_is_null=True).cast(source)
    else:
        keys = Cast(to_ddl(source), "null").on_values(labels)
    can_match = truth(pc.equal(to_text(keys), labels))
    return places_among(as_constant(keys)[can_match], x, np.flatnonzero(can_match))
