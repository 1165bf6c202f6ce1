"""What a form is: a function of an op, its step's context and its columns, which gives the op's result as tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import Spec, element
from sparkops.plan.steps import Step
from sparkops.serving.onnx.columns import Column, Entries, Flattened, as_cells
from sparkops.serving.onnx.graph import BOOL, DOUBLE, INT, TEXT, Graph, Mask, joined, unless
from sparkops.serving.onnx.layout import NotInOnnx, as_stored, stored_as

Form = Callable[..., Column]
A_VALUE = "holds a value"
"""A graph's message cannot say which."""


@dataclass(frozen=True)
class Context:
    graph: Graph
    step: Step
    sources: Sequence[Spec]
    result: Spec

    @property
    def source(self) -> pa.DataType:
        """The type of the first column's elements."""
        return element(self.sources[0].type)

    def refuse(self, marked: Mask, text: str, position: int | None = None) -> None:
        """As raising `ColumnError` in a kernel."""
        self.graph.refuse(marked, str(ColumnError(text, position).about(self.step.stage, self.step.shown_inputs)))

    def sized(self, vectors: Entries, size: int, text: str) -> Entries:
        """The Vectors, which must have this size."""
        if vectors.size is not None:
            return vectors
        graph = self.graph
        self.refuse(
            unless(vectors.null, ~(graph.filled(0, INT, graph.rows) + vectors.values.length).equals(size)), text
        )
        values = joined([vectors.values, graph.filled(0.0, DOUBLE, size, graph.rows)]).first(size)
        return replace(vectors, values=values, size=size)


def held_as(dtype: pa.DataType) -> np.dtype[Any]:
    """Inside the graph, where a float32 is the double of the same value."""
    return {"b": BOOL, "i": INT, "f": DOUBLE, "O": TEXT}[stored_as(dtype).kind]


def as_constant(values: pa.Array) -> Flat:
    return as_stored(values).astype(held_as(values.type), copy=False)


def value_of(scalar: pa.Scalar) -> Any:
    return as_constant(pa.repeat(scalar, 1)).tolist()[0]


def refuse_decimals(dtype: pa.DataType, most_digits: int = 0) -> None:
    if pa.types.is_decimal(dtype) and dtype.precision > most_digits:
        raise NotInOnnx("is a decimal whose digits count, and ONNX has only doubles. Fit on a double.")


def element_wise(form: Callable[[Any, Context, Flattened], Flattened]) -> Form:
    """From a form for flat elements, one that keeps any shape."""

    def of_cells(op: Any, context: Context, column: Column) -> Flattened:
        cells = as_cells(column)
        return replace(form(op, context, replace(cells, axes=())), axes=cells.axes, ids=op.ids)

    return of_cells
