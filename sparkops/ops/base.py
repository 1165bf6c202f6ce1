"""What an op is."""

import dataclasses
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat
from sparkops.ops.arrays.cells import for_each
from sparkops.ops.arrays.nested import pack, unpack
from sparkops.ops.arrays.vectors import dense, require_densifiable
from sparkops.ops.types import INSTANT, Spec, element, is_vector, nest, rank, refuse_retyped, refuse_timestamps

RowFunction = Callable[..., Any]


class InputNames(NamedTuple):
    """The names of the positions and the ids of an op's input, which are made only when they are asked for."""

    positions: Callable[[], list[str]]
    ids: Callable[[int], list[str]]
    """Gives a name for each id below a count."""
    labels: Callable[[int], list[str]]
    """The same, without the column's name."""
    column: str
    is_named: bool
    """Whether its positions have better names than their numbers."""


class Op(ABC):
    """A frozen dataclass whose fields are its parameters, as a model file stores them."""

    name: ClassVar[str]
    """In a model file. A name with no dot is sparkops' own, and any other op's starts with its namespace."""
    by_name: ClassVar[dict[str, type["Op"]]] = {}
    restates: ClassVar[bool] = False
    """Whether it only rescales, fills, looks up or rearranges its inputs, so that it can drift only if they do."""

    def __init_subclass__(cls, *, namespace: str | None = None, abstract: bool = False) -> None:
        """The namespace is the package that defines the op, unless it names another."""
        if abstract:
            return
        package, own = cls.__module__.partition(".")[0], re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()
        cls.name = own if package == "sparkops" else f"{namespace or package}.{own}"
        # The same module may define it again, as when a notebook's cell is run twice.
        if (other := Op.by_name.get(cls.name, cls).__module__) != cls.__module__:
            raise ValueError(f'{other} already has an op "{cls.name}". Rename one, or give it another namespace.')
        Op.by_name[cls.name] = cls

    @property
    def params(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}  # type: ignore[arg-type]

    def _store(self, **checked: Any) -> None:
        """Store parameters in their checked form, from `__post_init__`."""
        vars(self).update(checked)

    @property
    def reads_text(self) -> bool:
        """Whether a value of any type gives the same result as its text."""
        return False

    @property
    def batch_rows(self) -> int:
        """How many rows the kernel should get at once, where each call has a fixed cost."""
        return 1

    @property
    def first_label_id(self) -> int | None:
        """For an op that gives ids to known labels: the first of those. Lower ids are for null and unseen values."""
        return None

    @property
    def leaks_labels(self) -> bool:
        """Whether a row that it was fitted on would see its own label in the result."""
        return False

    def labels_as(self, source: pa.DataType) -> pa.Array:
        """For such an op: its labels in order, for a column of type `source`."""
        raise NotImplementedError

    def id_names(self) -> list[str] | None:
        """For an op that gives ids, what Spark's metadata calls them, if it does."""
        return None

    def position_names(self, *parts: InputNames) -> list[str] | None:
        """A name for each position of its output, where it knows better than their numbers."""
        return None

    def moves_with(self, moving: Sequence[bool]) -> bool:
        """Whether its result moves on from day to day, given which of its inputs do."""
        return any(moving)

    def time_inputs(self) -> set[int]:
        """The positions of the inputs that it reads as dates or times, whatever their types."""
        return set()

    def grown(self, old: Spec, new: Spec, positions: Callable[[], Flat]) -> "Op":
        """The op for a first input to which an update has added ids or positions. May raise `ColumnError`.

        `positions` gives, for each of the new positions, where it was before, or -1.
        """
        return self

    def tolerant(self) -> "Op":
        """The op that gives null for a value which it has not learnt yet, if this one raises."""
        return self

    def about_input(self, position: int) -> str:
        """A sentence to add when that input cannot be found or read."""
        return ""

    def accept(self, source: Spec) -> None:
        """Raise `ColumnError` for a column that only some ops can read. Those override this."""
        refuse_timestamps(source.type)
        refuse_retyped(source)

    def likely_types(self) -> list[pa.DataType]:
        """What to try reading a column of only nulls as, in order."""
        return [pa.float64(), pa.string(), pa.int64(), pa.bool_(), pa.date32()]

    def with_maps_opened(self, maps: Collection[int]) -> "tuple[Op, Sequence[tuple[int, str]]] | None":
        """For an op that can read maps, which are at these positions: the op that reads their two arrays instead.

        With it comes, for each of its inputs, an old position and `MAP_KEYS`, `MAP_VALUES` or "".
        """
        return None

    def resolve(self, *sources: Spec) -> "Op":
        """The op with any parameter that it takes from its columns filled in."""
        return self

    @abstractmethod
    def output(self, *sources: Spec) -> Spec:
        """What the op gives for these columns. Raises `ColumnError` if they do not suit it."""

    @abstractmethod
    def apply(self, *columns: pa.Array) -> pa.Array:
        """The kernel, which defines the result."""

    def on_row(self, *sources: Spec) -> RowFunction:
        """The kernel as a function of one row's Python values. Serving is far faster where an op has its own."""

        def by_kernel(*cells: Any) -> Any:
            columns = (pa.array([cell], of.type) for cell, of in zip(cells, sources, strict=True))
            return self.apply(*columns)[0].as_py()

        return by_kernel


class OfLabels(Op, abstract=True):
    """An op to which a value is only a name, even if it is a number."""

    def likely_types(self) -> list[pa.DataType]:
        return [pa.string(), *super().likely_types()]


class OfTimestamps(Op, abstract=True):
    """An op that takes timestamps too. Few do, since most results would depend on a time zone."""

    def accept(self, source: Spec) -> None:
        refuse_retyped(source)

    def likely_types(self) -> list[pa.DataType]:
        return [*super().likely_types(), INSTANT]


class OfTrainingColumns(Op, abstract=True):
    """An op whose columns only rows to train on need have. It gives null for a row that has no label."""

    @abstractmethod
    def without(self, position: int, column: str) -> Op:
        """An op of the first input alone, for when the one at `position` needs an absent `column`."""


class FromSparkML(Op, abstract=True):
    """An op that stands for a stage of `pyspark.ml`. Those do not record the types of their columns."""

    is_fitted: ClassVar[bool] = True
    """Whether it has learnt from its input, which an update must then leave as it is."""

    def assumed_input(self) -> Spec:
        """What to read a column of unknown type as. Raises `ColumnError` if the result would depend on the choice."""
        return Spec(pa.float64())


class ElementWise(Op, abstract=True):
    """An op that keeps the shape of its one column."""

    @abstractmethod
    def element_type(self, source: pa.DataType) -> pa.DataType:
        """The type of a result's elements, for a column of type `source`."""

    @abstractmethod
    def on_values(self, values: pa.Array) -> pa.Array:
        """The kernel, over flat elements."""

    def on_value(self, source: pa.DataType) -> RowFunction | None:
        """Optionally, `on_row` for one element of type `source`."""
        return None

    def for_null(self, source: pa.DataType) -> Any:
        """What a null element of type `source` becomes."""
        return self.on_values(pa.nulls(1, source))[0].as_py()

    @property
    def ids(self) -> int | None:
        """How many different ids the op gives, if it gives ids."""
        return None

    def output(self, *sources: Spec) -> Spec:
        (source,) = sources
        require_densifiable(source.size)
        result = nest(self.element_type(source.type), rank(source.type))
        return Spec(
            result, kept_length(source) if rank(result) == 1 else None, self.ids, has_null_id=bool(self.first_label_id)
        )

    def apply(self, *columns: pa.Array) -> pa.Array:
        axes, values = unpack(dense(*columns))
        return pack(axes, self.on_values(values))

    def on_row(self, *sources: Spec) -> RowFunction:
        function = self.on_value(element(sources[0].type))
        return for_each(function, sources[0].type) if function else super().on_row(*sources)


def kept_length(source: Spec) -> int | None:
    """The length of arrays that were padded, for an op that keeps it."""
    return None if is_vector(source.type) else source.size
