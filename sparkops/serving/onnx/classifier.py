"""Feeding another library's ONNX model from a plan's one output."""

import math
import os
from collections.abc import Mapping
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import compose, helper, version_converter

from sparkops.ops.errors import listing, subject
from sparkops.ops.types import rank, require_numbers
from sparkops.plan.binding import Plan
from sparkops.serving.inputs import MODEL, about
from sparkops.serving.onnx.columns import Column, Entries
from sparkops.serving.onnx.graph import Graph, where

_FEATURES, _PREFIX = "sparkops/features", "then/"


def read(then: Any) -> onnx.ModelProto:
    if isinstance(then, str | os.PathLike):
        try:
            return onnx.load(then, format="protobuf")
        except DecodeError:
            raise ValueError(f'"{then}" is not an ONNX model. Convert it with skl2onnx or onnxmltools.') from None
    if not isinstance(then, onnx.ModelProto):
        raise TypeError(
            f"to_onnx: then must be an ONNX model or its path, not {type(then).__name__}. "
            "Convert it with skl2onnx or onnxmltools."
        )
    return then


def _only_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    constants = {each.name for each in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in constants]
    tensor = inputs[0].type.tensor_type if len(inputs) == 1 else None
    if not (
        tensor and len(tensor.shape.dim) == 2 and tensor.elem_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
    ):
        raise ValueError(
            f"then takes {listing(each.name for each in inputs)}, and must take one matrix of floats. "
            "Convert it with initial_types=[('x', FloatTensorType([None, SIZE]))]."
        )
    return inputs[0]


def _xgboost_splits(model: onnx.ModelProto) -> list[tuple[int, float, bool]]:
    """The position, the threshold, and whether a missing value counts as below it. Only XGBoost uses `<`."""
    splits = []
    for node in (node for node in model.graph.node if node.op_type.startswith("TreeEnsemble")):
        own = {each.name.removeprefix("nodes_"): helper.get_attribute_value(each) for each in node.attribute}
        parts = (own.get(name, ()) for name in ("modes", "featureids", "values", "missing_value_tracks_true"))
        splits += [(at, x, bool(low)) for mode, at, x, low in zip(*parts, strict=False) if mode == b"BRANCH_LT"]
    return splits


def _takes_zero_as_missing(splits: list[tuple[int, float, bool]], flags: tuple[range, ...]) -> bool:
    """XGBoost does, if it was trained on a sparse matrix. Its splits of one-hot positions tell whether it was."""
    if all((threshold > 0) == missing_is_low for _, threshold, missing_is_low in splits):
        return False
    for position, threshold, missing_is_low in splits:
        parts_zero, parts_missing = 0 < threshold <= 1, missing_is_low != (threshold > 1)
        if parts_zero != parts_missing and any(position in own for own in flags):
            return parts_missing
    raise ValueError(
        "then is an XGBoost model, which reads a zero as missing if it was trained on a sparse matrix, and its trees "
        "do not show whether it was. Pass sparse=True or sparse=False."
    )


def add_features(
    graph: Graph, plan: Plan, columns: Mapping[int, Column], model: onnx.ModelProto, sparse: bool | None
) -> None:
    if len(plan.outputs) != 1:
        raise ValueError(
            f"then takes one column, and the plan gives {listing(plan.outputs)}. Export it with outputs=[the features]."
        )
    ((name, slot),), wanted = plan.outputs.items(), _only_input(model).type.tensor_type
    column, spec, expected = columns[slot], plan.specs[slot], wanted.shape.dim[1].dim_value
    with about((name,)):
        require_numbers(spec.type, or_booleans=True)
    size, named = spec.size if rank(spec.type) else 1, subject(MODEL, [name])
    if not size:
        raise ValueError(f'"{name}" has no fixed length, which then needs. Pad it, or Assemble it.')
    if expected not in (0, size):
        raise ValueError(f'then takes {expected} features, and "{name}" has {size}. Train it on this plan\'s output.')
    holds_null = f"{named} holds null, which the classifier cannot take. Impute its parts first."
    graph.refuse(column.null, holds_null)
    splits = _xgboost_splits(model)
    if isinstance(column, Entries):
        matrix = column.matrix()
        if sparse is None and not spec.is_dense:  # `to_sklearn` gives a dense matrix for any other column.
            sparse = _takes_zero_as_missing(splits, column.flags)
    else:
        for axis in column.axes:
            graph.refuse(axis.null, holds_null)
        matrix = column.doubles.reshape(graph.rows + graph.checked, size)
    if sparse and splits:
        matrix = where(matrix.equals(0), math.nan, matrix)
    graph.add_output(_FEATURES, matrix.cast(helper.tensor_dtype_to_np_dtype(wanted.elem_type)), ["rows", size])


def merged(ours: onnx.ModelProto, theirs: onnx.ModelProto) -> onnx.ModelProto:
    """Its outputs are the classifier's."""
    versions = {each.domain: each.version for each in ours.opset_import}
    if any(not each.domain and each.version < versions[""] for each in theirs.opset_import):
        theirs = version_converter.convert_version(theirs, versions[""])
    if taken := {each.name for each in ours.graph.input} & {each.name for each in theirs.graph.output}:
        raise ValueError(f"then gives {listing(taken)}, and the plan reads a column of that name. Rename one.")
    for each in theirs.opset_import:
        versions[each.domain] = max(each.version, versions.get(each.domain, 0))
    following, result = compose.add_prefix(theirs, _PREFIX), ours
    result.graph.node.append(helper.make_node("Identity", [_FEATURES], [_only_input(following).name]))
    result.graph.node.extend(following.graph.node)
    result.graph.node.extend(helper.make_node("Identity", [_PREFIX + o.name], [o.name]) for o in theirs.graph.output)
    result.graph.initializer.extend(following.graph.initializer)
    result.functions.extend(following.functions)
    del result.graph.output[:], result.opset_import[:]
    result.graph.output.extend(theirs.graph.output)
    result.opset_import.extend(helper.make_opsetid(domain, version) for domain, version in versions.items())
    result.ir_version = max(ours.ir_version, helper.find_min_ir_version_for(result.opset_import, ignore_unknown=True))
    return result
