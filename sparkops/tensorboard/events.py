"""Points as TensorBoard's records."""

import itertools
import struct
import time
from collections.abc import Iterable, Iterator

import numpy as np
from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import HistogramProto, Summary
from tensorboardX.record_writer import masked_crc32c

from sparkops.tensorboard.points import Histogram, Point


def _histogram(histogram: Histogram) -> HistogramProto:
    counts = np.array(histogram.counts, np.float64)
    edges = np.arange(len(counts) + 1) * histogram.width - 0.5
    middles, used = (edges[:-1] + edges[1:]) / 2, np.flatnonzero(counts)
    return HistogramProto(
        min=edges[used[0]],
        max=edges[used[-1] + 1],
        num=counts.sum(),
        sum=counts @ middles,
        sum_squares=counts @ middles**2,
        bucket_limit=edges[1:].tolist(),
        bucket=counts.tolist(),
    )


def event_of(point: Point) -> Event:
    if isinstance(point.value, Histogram):
        value = Summary.Value(tag=point.tag, histo=_histogram(point.value))
    else:
        value = Summary.Value(tag=point.tag, simple_value=float(np.float32(point.value)))
    return Event(wall_time=time.time(), step=point.step, summary=Summary(value=[value]))


def _record(data: bytes) -> bytes:
    """tensorboardX's writers frame a record too, but neither sync nor avoid overwriting."""
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (struct.pack("<Q", len(data)), data))


def encode(events: Iterable[Event], *, header: bool) -> bytes:
    first = [Event(wall_time=time.time(), file_version="brain.Event:2")] * header
    return b"".join(_record(event.SerializeToString()) for event in itertools.chain(first, events))


def decode(data: bytes) -> Iterator[Event]:
    """One event for each scalar or histogram in a file, up to any torn record. tensorboardX has no reader."""
    at = 0
    while at + 12 <= len(data):
        end = at + 12 + struct.unpack_from("<Q", data, at)[0]
        if end + 4 > len(data):
            return
        try:
            event = Event.FromString(data[at + 12 : end])
        except DecodeError:
            return
        for value in event.summary.value:
            if value.WhichOneof("value") in ("simple_value", "histo"):
                yield Event(wall_time=event.wall_time, step=event.step, summary=Summary(value=[value]))
        at = end + 4
