"""The two kinds of table that serving takes, behind one pair of functions."""

from typing import Any

import pyarrow as pa

from sparkops.ops.buffers import single
from sparkops.plan.conform import from_python


def column_names(table: Any) -> list[str]:
    if isinstance(table, pa.Table | pa.RecordBatch):
        return list(table.schema.names)
    if not hasattr(table, "iloc") or not hasattr(table, "columns"):
        raise TypeError(
            f"transform takes an Arrow table or a pandas frame, not {type(table).__name__}. "
            "Use transform_row for a dict, and sparkops.ml.ExportedModel for a Spark DataFrame."
        )
    return [str(name) for name in table.columns]


def read_column(table: Any, position: int, wanted: pa.DataType) -> pa.Array:
    if isinstance(table, pa.Table | pa.RecordBatch):
        return single(table.column(position))
    series = table.iloc[:, position]
    if series.dtype != object:
        return single(pa.array(series, from_pandas=False) if series.dtype.kind == "f" else pa.array(series))
    if wanted == pa.string():
        try:
            return single(pa.array(series, wanted))
        except (pa.ArrowException, UnicodeError):
            pass  # Not all text: the general path says what it is.
    return from_python(series.tolist(), wanted)


def with_columns(table: Any, columns: dict[str, pa.ChunkedArray]) -> Any:
    """A new table of the same kind. A column whose name exists takes its place."""
    names = column_names(table)
    places = {name.lower(): at for at, name in enumerate(names)}
    arrow = isinstance(table, pa.Table | pa.RecordBatch)
    result = pa.table(table) if arrow else table.copy(deep=False)
    added = {}
    for name, values in columns.items():
        at = names.index(name) if name in names else places.get(name.lower())
        if arrow:
            result = result.append_column(name, values) if at is None else result.set_column(at, name, values)
        elif at is None:
            added[name] = _for_pandas(values)
        else:
            result.isetitem(at, _for_pandas(values))
            result = result.rename(columns={result.columns[at]: name}) if names[at] != name else result
    if isinstance(table, pa.RecordBatch):
        return pa.RecordBatch.from_arrays([single(column) for column in result.columns], schema=result.schema)
    if added:
        import pandas as pd

        return pd.concat([result, pd.DataFrame(added, index=result.index, copy=False)], axis=1)
    return result


def _for_pandas(values: pa.ChunkedArray) -> Any:
    """Arrow-backed, which is the only kind of pandas column that keeps null, NaN and int64 apart at any depth."""
    import pandas as pd

    return pd.arrays.ArrowExtensionArray(values)
