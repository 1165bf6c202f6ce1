"""Columns with no values: which of them may be absent, and what type one of only nulls is read as."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from sparkops.ops import Op
from sparkops.ops.base import OfTrainingColumns
from sparkops.ops.types import Spec, element, is_vector, nest, rank
from sparkops.plan.steps import Step

_MOST_TRIES = 2000


def optional_columns(steps: Sequence[Step], key: Callable[[str], str]) -> set[str]:
    """The keys of the columns that are read only for an `OfTrainingColumns`, directly or through other steps."""
    is_needed: dict[str, bool] = {}
    for step in reversed(steps):
        needs_inputs = is_needed.pop(key(step.output), True) and not isinstance(step.op, OfTrainingColumns)
        for name in map(key, step.inputs):
            is_needed[name] = needs_inputs or is_needed.get(name, False)
    return {name for name, needed in is_needed.items() if not needed}


def is_untyped(spec: Spec) -> bool:
    return bool(pa.types.is_null(element(spec.type)))


def as_numbers(spec: Spec) -> Spec:
    """Doubles for a column of only nulls, and any other as it is."""
    return Spec(nest(pa.float64(), rank(spec.type))) if is_untyped(spec) else spec


def completed(given: Spec, recorded: Spec) -> Spec:
    """A column of only nulls gets the type that fitting saw, and one that has lost its metadata gets back its ids."""
    if is_untyped(given) and rank(given.type) <= rank(recorded.type) - is_vector(recorded.type):
        return recorded
    return replace(given, ids=recorded.ids, has_null_id=recorded.has_null_id) if given.type == recorded.type else given


def _guesses(op: Op, sources: Sequence[Spec]) -> Iterator[list[Spec]]:
    """First with one type for all that have none, and then with every mixture."""
    usual, others = op.likely_types(), [source.type for source in sources if not is_untyped(source)]
    types = list(dict.fromkeys([*usual, *(nest(dtype, 1) for dtype in usual), *others]))
    count = sum(map(is_untyped, sources))
    for chosen in map(
        iter, itertools.chain(([each] * count for each in types), itertools.product(types, repeat=count))
    ):
        yield [replace(s, type=nest(next(chosen), rank(s.type))) if is_untyped(s) else s for s in sources]


def typed_for(op: Op, sources: Sequence[Spec]) -> list[Spec]:
    """The sources, where each that holds only nulls has a type that the op takes, if there is one."""
    for guess in itertools.islice(_guesses(op, sources), _MOST_TRIES):
        try:
            op.resolve(*guess).output(*guess)
        except ValueError:
            continue
        return guess
    return next(_guesses(op, sources))
