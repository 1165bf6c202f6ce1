"""Running a plan's ONNX file on ONNX Runtime, and reading its outputs by the layout that the manual gives."""

import datetime
import itertools
import re

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from tests.helpers import exact

onnxruntime.set_default_logger_severity(4)


def session_of(plan, folder, **options):
    plan.to_onnx(file := folder / "model.onnx", **options)
    onnx.checker.check_model(file, full_check=True)
    assert {node.domain for node in onnx.load(file).graph.node} <= {"", "ai.onnx.ml"}
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, settings)


def tensors_of(session, feed):
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, feed), strict=True))


def _with_nulls(items, mask):
    return items if mask is None else [None if null else item for item, null in zip(items, mask.ravel(), strict=True)]


def _cells(tensors, name, ddl):
    values, depth = tensors[name], ddl.count("array<")
    if ddl == "vector":
        assert values.dtype == np.float64
        return _with_nulls(values.tolist(), tensors.get(f"{name}:null"))
    leaf = ddl.replace("array<", "").rstrip(">")
    types = {"boolean": "?", "tinyint": "i1", "smallint": "i2", "int": "i4", "bigint": "i8", "date": "i4"}
    assert values.dtype == (types | {"float": "f4", "double": "f8", "string": "O"})[leaf]
    items = values.ravel().tolist()
    if leaf == "date":
        items = [datetime.date(1970, 1, 1) + datetime.timedelta(days) for days in items]
    items = _with_nulls(items, tensors.get(f"{name}:null{depth or ''}"))
    for at in reversed(range(depth)):
        lengths = [values.shape[1]] * len(values) if values.ndim == 2 else tensors[f"{name}:lengths{at or ''}"]
        left = iter(items)
        items = [list(itertools.islice(left, length)) for length in lengths]
        assert not list(left)
        items = _with_nulls(items, tensors.get(f"{name}:null{at or ''}"))
    return items


def columns_from(session, plan, rows):
    """By output, with each Vector as a list."""
    tensors = tensors_of(session, plan.onnx_inputs(rows))
    return {name: _cells(tensors, name, ddl) for name, ddl in plan.outputs.items() if name in tensors}


def densely(cell):
    if not isinstance(cell, dict) or cell["type"]:
        return cell["values"] if isinstance(cell, dict) else cell
    stored = dict(zip(cell["indices"], cell["values"], strict=True))
    return [stored.get(at, 0.0) for at in range(cell["size"])]


def _failure(session, plan, row):
    try:
        session.run(None, plan.onnx_inputs([row]))
    except (InvalidArgument, ValueError) as error:
        return str(error)
    return ""


def assert_as_the_plan(session, plan, rows, close=(), may_refuse=None):
    """Each row gives the plan's values, or fails in the same column. Returns how many gave values.

    The `close` columns may differ by 1e-12. `may_refuse` is a message that the graph alone may fail a row with.
    """
    vectors, batches = [name for name, ddl in plan.inputs.items() if ddl == "vector"], {}
    for row in rows:
        row = {name: row[name] for name in {path.partition(".")[0] for path in plan.inputs} & row.keys()}
        if may_refuse and may_refuse in _failure(session, plan, row):
            continue
        try:
            result = plan.transform_row(row)
        except ValueError as error:
            result = error
        if isinstance(result, ValueError):
            assert re.match(r'.*?"\w+" \w+', str(result))[0] in _failure(session, plan, row), row
        else:  # A matrix holds Vectors of one size.
            sizes = tuple(len(densely(row[name]) or ()) for name in vectors)
            batches.setdefault(sizes, []).append((row, result))
    for batch in ([], *batches.values(), *(own[:1] for own in batches.values())):
        for name, cells in columns_from(session, plan, [row for row, _ in batch]).items():
            expected = [densely(result[name]) for _, result in batch]
            if name in close:
                np.testing.assert_allclose(cells, expected, 0, 1e-12)
                continue
            for cell, own, (row, _) in zip(cells, expected, batch, strict=True):
                assert exact(cell) == exact(own), (name, row)
    return sum(map(len, batches.values()))
