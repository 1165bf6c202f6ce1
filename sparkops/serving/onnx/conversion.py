"""From a plan to a model file: the inputs, each step's form, and the outputs."""

import collections
import math
from typing import Any

import onnx
import pyarrow as pa
from onnx import helper

from sparkops.ops.arrays.vectors import require_densifiable
from sparkops.ops.errors import ColumnError, listing, subject
from sparkops.ops.types import Spec, element, is_vector, rank
from sparkops.plan.binding import Plan
from sparkops.serving.inputs import MODEL, about
from sparkops.serving.onnx import classifier
from sparkops.serving.onnx.columns import Column, Entries, Flattened, Lists, blank
from sparkops.serving.onnx.forms import converted
from sparkops.serving.onnx.forms.context import held_as
from sparkops.serving.onnx.graph import BOOL, DOUBLE, INT, Graph, Mask, Tensor, either, where
from sparkops.serving.onnx.layout import Names, NotInOnnx, input_names, stored_as

_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 2}, 9
_ROWS = "rows"


def _input(graph: Graph, names: Names, spec: Spec, is_first: bool) -> Column:
    def flat(name: str, dtype: Any, depth: int) -> Tensor:
        return graph.add_input(name, dtype, [f"{names.values}:count{depth}" if depth else _ROWS])

    depth = 0 if is_vector(spec.type) else rank(spec.type)
    if is_vector(spec.type):
        values = graph.add_input(names.values, DOUBLE, [_ROWS, spec.size or f"{names.values}:size"])
    else:
        values = flat(names.values, stored_as(spec.type), depth)
    nulls = [flat(names.null(at), BOOL, at) for at in range(depth + 1)]
    if is_first:
        graph.start(nulls[0])
    lengths = [flat(names.lengths(at), INT, at) for at in range(depth)]
    levels = zip([*lengths, values], nulls, [graph.rows, *(own.count() for own in lengths)], strict=True)
    misfits = [~each.length.equals(count) for own, null, count in levels for each in (own, null)]
    problem = f"{subject(MODEL, [names.values])} has tensors that do not fit each other. See the manual's layout."
    graph.refuse(either(*misfits), problem)
    for own, null in zip(lengths, nulls, strict=False):
        own = own.apply("Reshape", graph.checked)
        graph.refuse((own < 0) | (null & (own > 0)), problem)
    if is_vector(spec.type):
        return Entries(values.transposed(), None, spec.size, nulls[0])
    axes = tuple(Lists(own + graph.checked, null) for own, null in zip(lengths, nulls, strict=False))
    return Flattened(values.cast(held_as(spec.type)), nulls[-1], axes)


def _cleared(values: Tensor, null: Mask) -> Tensor:
    """A client that overlooks a null gets NaN where it can."""
    return where(null, math.nan if values.dtype == DOUBLE else blank(values.dtype), values)


def _output(graph: Graph, names: Names, column: Column, spec: Spec) -> list[tuple[str, Tensor, list[Any]]]:
    """The values come first. A mask is left out where nothing can be null."""
    if pa.types.is_decimal(element(spec.type)):
        raise NotInOnnx("is a decimal, which ONNX lacks. Leave it out of the export's outputs, or make it a double.")
    tensors: list[tuple[str, Mask, list[Any]]]
    if isinstance(column, Entries):
        require_densifiable(spec.size)
        matrix = _cleared(column.matrix(), None if column.null is None else column.null.with_axis(1))
        size = f"{names.values}:size" if column.size is None else column.size
        tensors = [(names.values, matrix, [_ROWS, size]), (names.null(), column.null, [_ROWS])]
    else:
        values, depth = _cleared(column.values, column.null).cast(stored_as(spec.type)), len(column.axes)
        shapes: list[list[Any]] = [[_ROWS], *([f"{names.values}:count{at + 1}"] for at in range(depth))]
        tensors = [(names.values, values, shapes[-1]), (names.null(depth), column.null, shapes[-1])]
        if spec.size and column.null_cells is None:
            given = [(name, own) for name, own, _ in tensors if own is not None]
            rows = graph.rows + graph.checked  # An array of another length fails its own check first.
            return [(name, own.reshape(rows, spec.size), [_ROWS, spec.size]) for name, own in given]
        for at, axis in enumerate(column.axes):
            tensors += [(names.lengths(at), axis.lengths, shapes[at]), (names.null(at), axis.null, shapes[at])]
    return [(name, own, shape) for name, own, shape in tensors if own is not None]


def _computed(plan: Plan, graph: Graph) -> dict[int, Column]:
    columns = dict[int, Column]()
    for path, names in input_names(plan).items():
        with about(path):
            columns[plan.inputs[path]] = _input(graph, names, plan.specs[plan.inputs[path]], not columns)
    for node in plan.nodes:
        if node.slot not in plan.lacking:
            given = [columns[slot] for slot in node.args if slot not in plan.lacking]
            try:
                columns[node.slot] = converted(graph, plan, node, given)
            except ColumnError as error:
                raise error.about(node.step.stage, node.step.shown_inputs) from None
    return columns


def _model(graph: Graph) -> onnx.ModelProto:
    proto = graph.to_proto()
    names = collections.Counter(each.name for each in (*proto.input, *proto.output))
    outputs = {each.name for each in proto.output}
    names.update(node.output[0] for node in proto.node if node.output[0] not in outputs)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"two tensors would be called {listing(repeated)}. Rename the column that has that name.")
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
    return helper.make_model(proto, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="sparkops")


def onnx_model(plan: Plan, then: Any, sparse: bool | None) -> onnx.ModelProto:
    """`plan` is what `to_score` gives."""
    graph = Graph()
    if not plan.inputs:
        raise ValueError("the plan reads no column. Export a model that has a stage.")
    columns = _computed(plan, graph)
    if then is not None:
        following = classifier.read(then)
        classifier.add_features(graph, plan, columns, following, sparse)
        return classifier.merged(_model(graph), following)
    outputs = []
    for name, slot in plan.outputs.items():
        with about((name,)):
            outputs.append(_output(graph, Names(name), columns[slot], plan.specs[slot]))
    for tensor in [own[0] for own in outputs] + [each for own in outputs for each in own[1:]]:
        graph.add_output(*tensor)
    return _model(graph)
