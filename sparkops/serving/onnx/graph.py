"""Writing an ONNX graph as if with NumPy.

A tensor holds booleans, int64, float64 or text. What ONNX Runtime gets wrong is avoided here, once.
"""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

BOOL, INT, DOUBLE, TEXT = map(np.dtype, (np.bool_, np.int64, np.float64, object))
_PREFIX = "sparkops/"


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: "Graph"
    name: str
    dtype: np.dtype[Any]
    __array_ufunc__ = None  # So that NumPy leaves `array * tensor` to the tensor.

    def apply(self, op: str, *others: Any, dtype: np.dtype[Any] | None = None, **attributes: Any) -> "Tensor":
        """Other operands that are not tensors become constants of this one's type."""
        operands = [self, *(self.graph.tensor(each, self.dtype) for each in others)]
        return self.graph.node(op, operands, self.dtype if dtype is None else dtype, **attributes)

    def _arithmetic(self, op: str, other: Any, is_reversed: bool = False) -> "Tensor":
        if not isinstance(other, Tensor) and self.dtype == DOUBLE and np.size(other) == 1:
            # The optimizer drops `x + c` and `x * c` where c is 0 or 1 as a float32, and rewrites `(1 / x) * y`.
            other = self.graph.take(np.ravel(other).astype(DOUBLE), self.graph.zero)
        other = self.graph.tensor(other, self.dtype)
        return other.apply(op, self) if is_reversed else self.apply(op, other)

    def __add__(self, other: Any) -> "Tensor":
        return self._arithmetic("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self._arithmetic("Sub", other)

    def __rsub__(self, other: Any) -> "Tensor":
        return self._arithmetic("Sub", other, True)

    def __mul__(self, other: Any) -> "Tensor":
        return self._arithmetic("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        """Integers are truncated."""
        return self._arithmetic("Div", other)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return self._arithmetic("Div", other, True)

    __radd__, __rmul__ = __add__, __mul__

    def __mod__(self, other: Any) -> "Tensor":
        """Of integers, with the divisor's sign."""
        return self.apply("Mod", other)

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def __abs__(self) -> "Tensor":
        return self.apply("Abs")

    def __lt__(self, other: Any) -> "Tensor":
        return self.apply("Less", other, dtype=BOOL)

    def __le__(self, other: Any) -> "Tensor":
        return self.apply("LessOrEqual", other, dtype=BOOL)

    def __gt__(self, other: Any) -> "Tensor":
        return self.apply("Greater", other, dtype=BOOL)

    def __ge__(self, other: Any) -> "Tensor":
        return self.apply("GreaterOrEqual", other, dtype=BOOL)

    def equals(self, other: Any) -> "Tensor":
        return self.apply("Equal", other, dtype=BOOL)

    def __and__(self, other: Any) -> "Tensor":
        return self.apply("And" if self.dtype == BOOL else "BitwiseAnd", other)

    def __or__(self, other: Any) -> "Tensor":
        return self.apply("Or" if self.dtype == BOOL else "BitwiseOr", other)

    def __xor__(self, other: Any) -> "Tensor":
        return self.apply("Xor" if self.dtype == BOOL else "BitwiseXor", other)

    def __invert__(self) -> "Tensor":
        """Not with Not, for which the optimizer would swap the branches of a Where."""
        return self ^ True

    def __bool__(self) -> bool:
        raise TypeError("A tensor has no value until its graph runs.")

    def cast(self, dtype: Any) -> "Tensor":
        dtype = np.dtype(dtype)
        to = helper.np_dtype_to_tensor_dtype(dtype)
        return self if dtype == self.dtype else self.apply("Cast", dtype=dtype, to=to)

    def is_nan(self) -> "Tensor":
        return ~self.equals(self)

    def is_negative_zero(self) -> "Tensor":
        return self.equals(0) & (1 / self < 0)

    def with_one_zero(self) -> "Tensor":
        """0.0 for -0.0."""
        return where(self.equals(0), 0.0, self)

    @property
    def shape(self) -> "Tensor":
        return self.apply("Shape", dtype=INT)

    @property
    def length(self) -> "Tensor":
        """Of its first axis. Every count is a tensor of one number."""
        return self.apply("Shape", dtype=INT, end=1)

    def reshape(self, *sizes: "Tensor | int") -> "Tensor":
        return self.apply("Reshape", self.graph.shape_of(sizes), allowzero=int(-1 not in sizes))

    def with_axis(self, axis: int) -> "Tensor":
        return self.apply("Unsqueeze", self.graph.tensor([axis], INT))

    def first(self, count: "Tensor | int") -> "Tensor":
        return self.apply("Slice", self.graph.tensor([0], INT), self.graph.shape_of([count]))

    def transposed(self) -> "Tensor":
        return self.apply("Transpose")

    def take(self, places: Any, axis: int = 0) -> "Tensor":
        return self.apply("Gather", self.graph.tensor(places, INT), axis=axis)

    def put(self, places: "Tensor", values: "Tensor", reduction: str = "none") -> "Tensor":
        """A copy of a flat tensor, with the values at those places, or combined with what is there, in order."""
        return self.apply("ScatterElements", places, values, reduction=reduction)

    def running_sum(self, axis: int = 0, *, exclusive: bool = False) -> "Tensor":
        return self.apply("CumSum", self.graph.tensor(axis, INT), exclusive=int(exclusive))

    def sum_in_order(self, axis: int = 0) -> "Tensor":
        return self.running_sum(axis).take(-1, axis)

    def count(self, *, keeps_axis: bool = True) -> "Tensor":
        """The sum along the first axis, which ONNX Runtime takes in doubles."""
        return self.cast(INT).apply("ReduceSum", [0], keepdims=int(keeps_axis))


Mask = Tensor | None
"""None marks nothing, and costs nothing."""


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[bytes, onnx.NodeProto] = {}
        self._constants: dict[Any, onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._ends: list[onnx.NodeProto] = []
        self._checks = 0

    def start(self, one_for_each_row: Tensor) -> None:
        self.rows = one_for_each_row.length
        self.zero = self.rows - self.rows
        """One 0 that the optimizer cannot foresee."""
        self.checked = self.zero
        """One 0 that is there only once every check so far has passed."""

    def add_input(self, name: str, dtype: np.dtype[Any], shape: Sequence[int | str]) -> Tensor:
        self._inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape))
        return Tensor(self, name, dtype)

    def add_output(self, name: str, value: Tensor, shape: Sequence[int | str]) -> None:
        self._outputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape))
        # A size of 0 keeps the one that is there. So no runtime can skip a check as unused.
        unchanged = self.shape_of([self.checked] * len(shape))
        self._ends.append(helper.make_node("Reshape", [value.name, unchanged.name], [name]))

    def tensor(self, value: Any, dtype: np.dtype[Any] | None = None) -> Tensor:
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value, TEXT if isinstance(value, str) else dtype)
        key = (array.dtype, array.shape, tuple(array.flat) if array.dtype == TEXT else array.tobytes())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, f"{_PREFIX}constant{len(self._constants)}")
        return Tensor(self, self._constants[key].name, array.dtype)

    def node(self, op: str, operands: Sequence[Tensor], dtype: np.dtype[Any], **attributes: Any) -> Tensor:
        """Asking twice for the same gives one node. `attributes` may hold its `name` and `domain`."""
        node = helper.make_node(op, [each.name for each in operands], [], **attributes)
        if (key := node.SerializeToString()) not in self._nodes:
            node.output.append(f"{_PREFIX}{len(self._nodes)}")
            self._nodes[key] = node
        return Tensor(self, self._nodes[key].output[0], dtype)

    def take(self, table: Any, places: Tensor, axis: int = 0) -> Tensor:
        return self.tensor(table).take(places, axis)

    def shape_of(self, sizes: Sequence[Tensor | int]) -> Tensor:
        if not any(isinstance(size, Tensor) for size in sizes):
            return self.tensor(sizes, INT)
        return joined([size if isinstance(size, Tensor) else self.tensor([size], INT) for size in sizes])

    def filled(self, value: Any, dtype: np.dtype[Any], *sizes: Tensor | int) -> Tensor:
        if dtype == TEXT:
            return self.tensor(value, dtype).apply("Expand", self.shape_of(sizes))
        one = numpy_helper.from_array(np.array([value], dtype))
        return self.node("ConstantOfShape", [self.shape_of(sizes)], dtype, value=one)

    def range(self, count: Tensor) -> Tensor:
        return self.tensor(0, INT).apply("Range", count.take(0), 1)

    def refuse(self, marked: Mask, message: str) -> None:
        """Fail if any is marked. ONNX cannot raise, but a runtime names the node that reads past a tensor's end."""
        if marked is not None:
            self._checks += 1
            self.checked = self.checked.apply("Gather", marked.count(), name=f"{message} (check {self._checks})")

    def to_proto(self) -> onnx.GraphProto:
        """Without what no output needs."""
        needed, nodes = {each.name for each in self._outputs}, []
        for node in reversed([*self._nodes.values(), *self._ends]):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        constants = [each for each in self._constants.values() if each.name in needed]
        return helper.make_graph(nodes[::-1], "sparkops", self._inputs, self._outputs, constants)


def joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].apply("Concat", *parts[1:], axis=0) if parts[1:] else parts[0]


def _is_plain(value: Any) -> bool:
    return not isinstance(value, Tensor) and not (value == 0 and math.copysign(1, value) < 0)


def where(condition: Mask, marked: Any, other: Any) -> Tensor:
    """One of the two must be a tensor."""
    if condition is None:
        return other
    graph, dtype = condition.graph, (marked if isinstance(marked, Tensor) else other).dtype
    a, b = graph.tensor(marked, dtype), graph.tensor(other, dtype)
    if dtype == BOOL:
        return (condition & a) | (~condition & b)
    # ONNX Runtime's Where loses the sign of a zero in its first branch.
    if dtype != DOUBLE or _is_plain(marked):
        return graph.node("Where", [condition, a, b], dtype)
    if _is_plain(other):
        return graph.node("Where", [~condition, b, a], dtype)
    shape = graph.node("Where", [condition, a, b], dtype).shape
    first, second, choice = (each.apply("Expand", shape).with_axis(0) for each in (b, a, condition.cast(INT)))
    return joined([first, second]).apply("GatherElements", choice).take(0)


def either(*masks: Mask) -> Mask:
    given = [mask for mask in masks if mask is not None]
    return functools.reduce(operator.or_, given) if given else None


def unless(excused: Mask, marked: Tensor) -> Tensor:
    return marked if excused is None else marked & ~excused
