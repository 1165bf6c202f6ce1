"""Reading a Spark column as the type that training saw."""

import pyarrow as pa

from sparkops.ops import Cast, Op
from sparkops.ops.errors import ColumnError
from sparkops.ops.fixed_width import FixedWidth
from sparkops.ops.types import Spec, element, is_vector, mistyped, rank, to_ddl


def conversion(given: Spec, trained: Spec) -> Op | None:
    """None if the column is read as it is. Raises `ColumnError` if it cannot be read."""
    have, wanted = element(given.type), element(trained.type)
    if given.type == trained.type:
        return FixedWidth(trained.width) if trained.width and trained.width != given.width else None
    if wanted == pa.string():  # Ops that take text judge other types for themselves.
        return None
    if pa.types.is_timestamp(have) and pa.types.is_timestamp(wanted) and have != wanted:
        raise ColumnError(
            f"is {to_ddl(given.type)}, but the model was trained on {to_ddl(trained.type)}, and only you know the "
            f"zone between them. Set spark.sql.session.timeZone to it, and cast the column to {to_ddl(trained.type)}."
        )
    from_whole = pa.types.is_integer(have) or have == pa.string()
    exact = pa.types.is_floating(wanted) or (from_whole and pa.types.is_integer(wanted))
    if not exact or rank(given.type) != rank(trained.type) or is_vector(trained.type):
        raise mistyped(f"is {to_ddl(given.type)}", trained.type)
    return Cast(to_ddl(wanted))
