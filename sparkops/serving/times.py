"""Reading a caller's dates and times."""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import nulled, nulls, raw, truth, wrap
from sparkops.ops.errors import ColumnError
from sparkops.ops.expression.times import instants_of
from sparkops.ops.types import INSTANT, LOCAL_TIME, mistyped

_NO_ZONE = (
    "holds a time with no zone, but the model was trained on instants. Give each time its zone, or name theirs, as in "
    'sparkops.load(path, time_zone="UTC"). toPandas() gives times in the Spark session\'s zone, collect() in the '
    "driver's, and read_parquet in UTC."
)
_NOT_A_DAY = "holds a time of day or a time zone"


def as_iso(value: Any, wanted: pa.DataType) -> Any:
    """A date or a time as text. Among objects, Arrow would give each the zone and the kind of the first."""
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if not isinstance(value, datetime.datetime):
        return value.isoformat() if isinstance(value, datetime.date) and wanted == pa.date32() else value
    if wanted != pa.date32():
        return (value.astimezone(datetime.UTC) if value.tzinfo else value).isoformat()
    if value.tzinfo or value.time() != datetime.time():
        raise mistyped(_NOT_A_DAY, wanted)
    return value.date().isoformat()


def to_dates(values: pa.Array) -> pa.Array:
    """From ISO text, as JSON brings it, or from midnights, as pandas does."""
    try:
        dates = values.cast(pa.date32())
    except pa.ArrowInvalid as error:
        raise mistyped(f"holds a value that is not a date ({str(error)[:200]})", pa.date32()) from None
    if pa.types.is_timestamp(values.type) and (values.type.tz or not dates.cast(values.type).equals(values)):
        raise mistyped(_NOT_A_DAY, pa.date32())
    return dates


def _parsed(text: pa.Array, wanted: pa.DataType, zone: str | None) -> pa.Array:
    text = pc.replace_substring_regex(text, r"(\.\d{6})\d+", r"\1")
    has_zone = truth(pc.match_substring_regex(text, r":.*[Z+-]"))
    try:
        kinds = [
            nulled(text, ~is_such).cast(dtype) for is_such, dtype in ((has_zone, INSTANT), (~has_zone, LOCAL_TIME))
        ]
    except pa.ArrowInvalid as error:
        raise mistyped(f"holds text that is not an ISO time ({str(error)[:200]})", wanted) from None
    return pc.coalesce(*(to_timestamps(each, wanted, zone) for each in kinds))


def to_timestamps(values: pa.Array, wanted: pa.DataType, zone: str | None) -> pa.Array:
    """From ISO text too. `zone` is that of the times that have none."""
    if values.null_count == len(values):
        return pa.nulls(len(values), wanted)
    if values.type == pa.string():
        return _parsed(values, wanted, zone)
    if values.type.tz and not wanted.tz:
        raise mistyped("holds a time zone", wanted)
    if values.type.unit == "ns":
        values = wrap(raw(values.cast(pa.int64())) // 1000, nulls(values)).cast(pa.timestamp("us", values.type.tz))
    if values.type.tz or not wanted.tz:
        return values.cast(wanted)
    if zone is None:
        raise ColumnError(_NO_ZONE)
    local = raw(values.cast(LOCAL_TIME).cast(pa.int64()).fill_null(0))
    return wrap(instants_of(local, zone), nulls(values)).cast(wanted)
