"""Spark's `xxhash64` of text (XXH64, seed 42), for all values of an array at once."""

import functools
import importlib
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat, nulls, wrap
from sparkops.ops.arrays.text import to_text

SEED = 42
PRIMES = (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5)
_P1, _P2, _P3, _P4, _P5 = map(np.uint64, PRIMES)
LANES = [(SEED + start) % 2**64 for start in (PRIMES[0] + PRIMES[1], PRIMES[1], 0, -PRIMES[0])]


def _rotated(words: Flat, bits: int) -> Flat:
    return (words << np.uint64(bits)) | (words >> np.uint64(64 - bits))


def _mixed(words: Flat, state: Flat | np.uint64 = np.uint64(0)) -> Flat:  # noqa: B008
    return _rotated(state + words * _P2, 31) * _P1


def _stripes(words: Flat, starts: Flat, counts: Flat) -> Flat:
    """The state after `counts` 32-byte stripes of each text."""
    order = np.argsort(-counts)  # Longest first, so that the texts still being read are a prefix.
    reading = np.searchsorted(-counts[order], -np.arange(counts.max()))
    places = starts[order][:, None] + np.arange(0, 32, 8)
    lanes = np.tile(np.array(LANES, np.uint64), (len(starts), 1))
    for stripe, rows in enumerate(reading):
        lanes[:rows] = _mixed(words[places[:rows] + 32 * stripe], lanes[:rows])
    state = np.zeros(len(starts), np.uint64)
    for lane, bits in zip(lanes.T, (1, 7, 12, 18), strict=True):
        state += _rotated(lane, bits)
    for lane in lanes.T:
        state = (state ^ _mixed(lane)) * _P1 + _P4
    return state[np.argsort(order)]


def xxhash64(text: pa.Array) -> Flat:
    """Signed hashes. The result for a null is arbitrary."""
    if not len(text):
        return np.zeros(0, np.int64)
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset).astype(np.int64)
    padded = np.append(np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], np.zeros(8, np.uint8))
    words = np.ndarray(len(padded) - 7, "<u8", padded.data, strides=(1,))  # The 8 bytes from each byte on.
    at, length = bounds[:-1] - bounds[0], np.diff(bounds)

    state = np.full(len(text), SEED + PRIMES[4], np.uint64)
    if len(rows := np.flatnonzero(length >= 32)):
        state[rows] = _stripes(words, at[rows], length[rows] >> 5)
    state += length.astype(np.uint64)
    for done in (0, 8, 16):
        rows = np.flatnonzero((length & 24) > done)
        word = words[at[rows] + (length[rows] & ~31) + done]
        state[rows] = _rotated(state[rows] ^ _mixed(word), 27) * _P1 + _P4
    rows = np.flatnonzero(length & 4)
    word = words[at[rows] + (length[rows] & ~7)] & np.uint64(0xFFFFFFFF)
    state[rows] = _rotated(state[rows] ^ (word * _P1), 23) * _P2 + _P3
    for done in range(3):
        rows = np.flatnonzero((length & 3) > done)
        byte = padded[at[rows] + (length[rows] & ~3) + done].astype(np.uint64)
        state[rows] = _rotated(state[rows] ^ (byte * _P5), 11) * _P1

    state = (state ^ (state >> np.uint64(33))) * _P2
    state = (state ^ (state >> np.uint64(29))) * _P3
    return (state ^ (state >> np.uint64(32))).view(np.int64)


def hash_buckets(labels: pa.Array, count: int) -> pa.Array:
    """The bucket of each value's text."""
    return wrap((xxhash64(to_text(labels)) % count).astype(np.int32), nulls(labels))


@functools.cache
def _xxhash() -> Any:
    """Imported late, since executors need not have it."""
    return importlib.import_module("xxhash").xxh64_intdigest


def unsigned_hash(label: str) -> int:
    """Of one label, for serving."""
    return _xxhash()(label.encode(), SEED)


def hash_bucket(label: str, count: int) -> int:
    unsigned = unsigned_hash(label)
    return (unsigned - (unsigned >> 63 << 64)) % count
