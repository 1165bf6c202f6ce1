"""Text functions as Spark has them, on Arrow arrays."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import Flat, nulls, raw, truth, wrap
from sparkops.ops.arrays.text import joined


def _in_case(text: pa.Array, of_ascii: Callable[[pa.Array], pa.Array], of_other: Callable[[str], str]) -> pa.Array:
    """Arrow has no "SS" for "ß" and no final sigma, so Python does each distinct text that is not ASCII."""
    is_other = wrap(~truth(pc.string_is_ascii(text)) & ~nulls(text))
    others = text.filter(is_other).dictionary_encode()
    mapped = pa.array(map(of_other, others.dictionary.to_pylist()), pa.string()).take(others.indices)
    return pc.replace_with_mask(of_ascii(text), is_other, mapped)


def _length(text: pa.Array) -> Flat:
    return raw(pc.utf8_length(text).fill_null(0)).astype(np.int64)


def _between(text: pa.Array, start: Flat, end: Flat) -> pa.Array:
    """By characters, from 0."""
    lengths, filled = _length(text), text.fill_null("")
    if not lengths.any():
        return text
    bounds = np.frombuffer(filled.buffers()[1], np.int32, len(text) + 1, 4 * filled.offset)
    data = np.frombuffer(filled.buffers()[2], np.uint8)[bounds[0] : bounds[-1]]
    letters = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
    start = start.clip(0, lengths)
    cuts = np.stack([start, end.clip(start, lengths)], axis=1) + (np.cumsum(lengths) - lengths)[:, None]
    # The parts that are wanted, with those between them.
    buffers = [None, pa.py_buffer(letters[cuts.ravel()].astype(np.int32)), pa.py_buffer(data)]
    parts = pa.Array.from_buffers(pa.string(), 2 * len(text) - 1, buffers)
    return parts.take(wrap(np.arange(0, len(parts), 2), nulls(text)))


def _substring(text: pa.Array, position: pa.Array, length: pa.Array) -> pa.Array:
    first, count = (raw(each).clip(-(2**31), 2**31 - 1) for each in (position, length))
    start = np.where(first < 0, _length(text) + first, np.maximum(first - 1, 0))
    return pc.if_else(wrap(nulls(position) | nulls(length)), None, _between(text, start, start + count))


def _by_patterns(
    function: Callable[..., pa.Array], dtype: pa.DataType, text: pa.Array, *patterns: pa.Array
) -> pa.Array:
    """Arrow takes one pattern at a time, so rows with the same ones go together."""
    names = [f"pattern{at}" for at in range(len(patterns))]
    table = pa.table([*patterns, np.arange(len(text))], [*names, "row"])
    groups = table.group_by(names, use_threads=False).aggregate([("row", "list")])
    parts = [pa.nulls(0, dtype)]
    for rows, *own in zip(groups["row_list"], *(groups[name].to_pylist() for name in names), strict=True):
        parts.append(pa.nulls(len(rows), dtype) if None in own else function(text.take(rows.values), *own))
    return pa.concat_arrays(parts).take(pc.sort_indices(pc.list_flatten(groups["row_list"]).combine_chunks()))


def _replaced(text: pa.Array, old: str, new: str) -> pa.Array:
    return pc.replace_substring(text, old, new) if old else text


FUNCTIONS: dict[str, Callable[..., pa.Array]] = {
    "lower": lambda text: _in_case(text, pc.ascii_lower, str.lower),
    "upper": lambda text: _in_case(text, pc.ascii_upper, str.upper),
    "trim": lambda text: pc.ascii_trim(text, " "),
    "length": lambda text: pc.utf8_length(text).cast(pa.int64()),
    "substring": _substring,
    "concat": joined,
    "replace": lambda *args: _by_patterns(_replaced, pa.string(), *args),
    "contains": lambda *args: _by_patterns(pc.match_substring, pa.bool_(), *args),
    "startswith": lambda text, part: pc.equal(_between(text, 0 * _length(part), _length(part)), part),
    "endswith": lambda text, part: pc.equal(_between(text, _length(text) - _length(part), _length(text)), part),
}
