"""XXH64 of the text of integers and booleans, which is what `ops/arrays/hashing.py` hashes. int64 wraps as it needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.hashing import LANES, PRIMES, SEED
from sparkops.serving.onnx.graph import BOOL, INT, Tensor, joined, where
from sparkops.serving.onnx.layout import NotInOnnx

_P1, _P2, _P3, _P4, _P5 = np.array(PRIMES, np.uint64).view(np.int64).tolist()
NO_BYTES = (
    "would be hashed, which ONNX can do only for integers and booleans. Give it ids first, with Vocabulary and "
    "numOovBuckets=1."
)


class Text(NamedTuple):
    """With the values along the second axis. Each one's text is those of its bytes that are kept."""

    bytes: Tensor
    is_kept: Tensor
    most_bytes: int

    @property
    def lengths(self) -> Tensor:
        return self.is_kept.count(keeps_axis=False)


def _digits(x: Tensor, count: int) -> Text:
    units = 10 ** np.arange(count)[::-1, None]
    leading = x / units
    is_kept = ~leading.equals(0) | (units == 1)
    minus = x.graph.filled(ord("-"), INT, 1, x.length)
    digits = abs(leading - leading / 10 * 10) + ord("0")
    return Text(joined([minus, digits]), joined([(x < 0).with_axis(0), is_kept]), count + 1)


def text_of(x: Tensor, source: pa.DataType, position: int | None = None) -> Text:
    if source == pa.bool_():
        letters = x.graph.take(np.array([list(b"false"), list(b"true\0")]).T, x.cast(INT), 1)
        return Text(letters, letters > 0, 5)
    if not pa.types.is_integer(source):
        raise NotInOnnx(NO_BYTES, position)
    return _digits(x, len(str(2 ** (source.bit_width - 1))))


def with_lengths(texts: Sequence[Text]) -> Text:
    """Each as `<bytes>:<text>`, one after another."""
    parts = list[Text]()
    for text in texts:
        graph, count = text.bytes.graph, text.lengths.length
        colon = Text(graph.filled(ord(":"), INT, 1, count), graph.filled(True, BOOL, 1, count), 1)
        parts += [_digits(text.lengths, 2), colon, text]
    letters, kept, sizes = zip(*parts, strict=True)
    return Text(joined(letters), joined(kept), sum(sizes))


def _shifted(x: Tensor, bits: int | Tensor, direction: str) -> Tensor:
    bits = bits.cast(np.uint64) if isinstance(bits, Tensor) else bits
    return x.cast(np.uint64).apply("BitShift", bits, direction=direction).cast(INT)


def _rotated(x: Tensor, bits: int) -> Tensor:
    return _shifted(x, bits, "LEFT") | _shifted(x, 64 - bits, "RIGHT")


def _mixed(word: Tensor, state: Tensor | int = 0) -> Tensor:
    return _rotated(word * _P2 + state, 31) * _P1


def _words(text: Text) -> Tensor:
    """The first eight bytes of every text, then the next eight, and so on."""
    graph, kept, count = text.bytes.graph, text.is_kept.cast(INT), text.lengths.length
    at = kept.running_sum(exclusive=True)
    places, placed = at / 8 * count + graph.range(count), _shifted(text.bytes * kept, at % 8 * 8, "LEFT")
    return graph.filled(0, INT, count * (text.most_bytes // 8 + 4)).put(places.reshape(-1), placed.reshape(-1), "add")


def xxhash64(text: Text) -> Tensor:
    graph, length, words = text.bytes.graph, text.lengths, _words(text)
    count = length.length

    def word(number: Tensor | int) -> Tensor:
        return words.take(count * number + graph.range(count))

    state = graph.filled(SEED + _P5, INT, count)
    if text.most_bytes >= 32:
        lanes = [graph.filled(start, INT, count) for start in np.array(LANES, np.uint64).view(np.int64)]
        for stripe in range(text.most_bytes // 32):
            is_there = length >= 32 * stripe + 32
            lanes = [where(is_there, _mixed(word(4 * stripe + at), lane), lane) for at, lane in enumerate(lanes)]
        long = _rotated(lanes[0], 1) + _rotated(lanes[1], 7) + _rotated(lanes[2], 12) + _rotated(lanes[3], 18)
        for lane in lanes:
            long = (long ^ _mixed(lane)) * _P1 + _P4
        state = where(length >= 32, long, state)
    state = state + length
    for done in range(min(3, text.most_bytes // 8)):
        mixed = _rotated(state ^ _mixed(word(length / 32 * 4 + done)), 27) * _P1 + _P4
        state = where(length % 32 / 8 > done, mixed, state)
    rest, has_half = word(length / 8), length % 8 >= 4
    state = where(has_half, _rotated(state ^ ((rest & 0xFFFFFFFF) * _P1), 23) * _P2 + _P3, state)
    rest = where(has_half, _shifted(rest, 32, "RIGHT"), rest)
    for done in range(3):
        byte = _shifted(rest, 8 * done, "RIGHT") & 0xFF
        state = where(length % 4 > done, _rotated(state ^ (byte * _P5), 11) * _P1, state)
    state = (state ^ _shifted(state, 33, "RIGHT")) * _P2
    state = (state ^ _shifted(state, 29, "RIGHT")) * _P3
    return state ^ _shifted(state, 32, "RIGHT")
