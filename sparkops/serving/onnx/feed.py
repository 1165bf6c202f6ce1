"""Rows as the input tensors of a plan's graph."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat, bytes_and_bounds, nulls
from sparkops.ops.arrays.nested import unpack
from sparkops.ops.arrays.vectors import Vectors
from sparkops.ops.base import OfTrainingColumns
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import Spec, is_vector
from sparkops.plan.binding import Plan
from sparkops.serving.arrays import dense_matrix
from sparkops.serving.frames import FrameRunner
from sparkops.serving.inputs import about
from sparkops.serving.onnx.layout import Names, as_stored, input_names


def _matrix(cells: pa.Array, size: int | None) -> Flat:
    vectors = Vectors.read(cells)
    sizes = vectors.sizes[~vectors.rows.null]
    width = size or int(sizes.max(initial=0))
    if (sizes != width).any():
        raise ColumnError(
            f"holds Vectors of sizes {sizes.min()} and {width}, which one matrix cannot. Send them apart."
        )
    return dense_matrix(vectors, width, "Pass fewer rows.")


def _refuse_nul(values: pa.Array) -> None:
    if values.type == pa.string() and len(texts := values.drop_null()) and not bytes_and_bounds(texts)[0].all():
        raise ColumnError("holds the character NUL, at which ONNX Runtime would cut the text short. Remove it.")


def _tensors(cells: pa.Array, spec: Spec, names: Names) -> Iterator[tuple[str, Flat]]:
    if is_vector(spec.type):
        yield from ((names.values, _matrix(cells, spec.size)), (names.null(), nulls(cells)))
        return
    axes, values = unpack(cells)
    _refuse_nul(values)
    yield from ((names.values, as_stored(values)), (names.null(len(axes)), nulls(values)))
    for depth, axis in enumerate(axes):
        yield from ((names.lengths(depth), axis.lengths), (names.null(depth), axis.null))


def feed_of(scoring: Plan, frames: FrameRunner, rows: Any, nan_is_null: bool | None) -> dict[str, Flat]:
    """`frames` is that of the whole plan for these rows."""
    given, plan = frames.read(rows, nan_is_null), frames.inputs.plan
    for node in plan.nodes if scoring.inputs.keys() != plan.inputs.keys() else ():
        is_fold = isinstance(node.step.op, OfTrainingColumns)
        if is_fold and any(folds.null_count < len(folds) for (folds,) in frames.run(rows, nan_is_null, [node.slot])):
            raise ValueError(
                f'onnx_inputs: the rows hold the label "{node.step.inputs[0]}", but the graph only scores, so its '
                f"{node.step.stage} would give them means that hold their own labels. Leave the label out, and train "
                "on what `transform` gives."
            )
    feed = dict[str, Flat]()
    for path, names in input_names(scoring).items():
        with about(path):
            feed.update(_tensors(given[plan.inputs[path]], scoring.specs[scoring.inputs[path]], names))
    return feed
