"""Expression's form. It follows `ops/expression/kernel.py`: a term can be an error only where it is `active`."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sparkops import ops
from sparkops.ops.expression import terms
from sparkops.ops.expression.terms import BRANCHING, OVERFLOWS, TAKING_NULLS, Term
from sparkops.ops.types import is_number, rank
from sparkops.serving.onnx.columns import Column, Flattened, as_cells, blank, marks
from sparkops.serving.onnx.forms import arithmetic
from sparkops.serving.onnx.forms.context import Context, held_as
from sparkops.serving.onnx.forms.numbers import as_float32, cast_values
from sparkops.serving.onnx.graph import BOOL, DOUBLE, INT, TEXT, Tensor, either, unless, where
from sparkops.serving.onnx.layout import NotInOnnx

UNSUPPORTED = (
    "goes into an expression with dates, trigonometry, a search of an array, or more of text than its equality, length "
    "and concatenation, which ONNX cannot do exactly. Compute that part before the model."
)
_LENGTH_BITS = 9
_TOO_LONG = f"holds text of {2**_LENGTH_BITS} characters or more, whose length ONNX cannot count. Serve it in Python."


def _matches(text: Tensor, pattern: str) -> Tensor:
    return text.apply("RegexFullMatch", dtype=BOOL, pattern=f"(?s){pattern}")


def _length(text: Tensor) -> Tensor:
    """No operator gives it, but a pattern tells each of its bits. A Join of several keys needs it."""
    units = [2**bit for bit in range(_LENGTH_BITS)]
    bits = (_matches(text, f"(.{{{2 * unit}}})*.{{{unit},{2 * unit - 1}}}").cast(INT) * unit for unit in units)
    return functools.reduce(operator.add, bits)


def _equal(a: Tensor, b: Tensor) -> Tensor:
    return a.equals(b) | (a.is_nan() & b.is_nan()) if a.dtype == DOUBLE else a.equals(b)


def _less(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype == TEXT:
        raise NotInOnnx(UNSUPPORTED)
    return (a < b) | (~a.is_nan() & b.is_nan()) if a.dtype == DOUBLE else a.cast(INT) < b.cast(INT)


_COMPARISONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "=": _equal,
    "!=": lambda a, b: ~_equal(a, b),
    "<": _less,
    ">": lambda a, b: _less(b, a),
    "<=": lambda a, b: ~_less(b, a),
    ">=": lambda a, b: ~_less(a, b),
}


def _compared(name: str, a: Flattened, b: Flattened) -> Flattened:
    return Flattened(_COMPARISONS[name](a.values, b.values), either(a.null, b.null))


def _nulls(x: Flattened) -> Tensor:
    return marks(x.null, x.values)


def _is_true(x: Flattened) -> Tensor:
    return unless(x.null, x.values)


def _is_nan(x: Flattened) -> Tensor:
    return unless(x.null, x.values.is_nan())


def _negated(x: Flattened) -> Flattened:
    return Flattened(~x.values, x.null)


def _or(a: Flattened, b: Flattened) -> Flattened:
    is_true, null = _is_true(a) | _is_true(b), either(a.null, b.null)
    return Flattened(is_true, None if null is None else null & ~is_true)


def _chosen(condition: Tensor, a: Flattened, b: Flattened) -> Flattened:
    null = None if a.null is None and b.null is None else where(condition, _nulls(a), _nulls(b))
    return Flattened(where(condition, a.values, b.values), null)


def _extreme(name: str, best: Flattened, other: Flattened) -> Flattened:
    return _chosen(_is_true(_compared("<" if name == "least" else ">", other, best)) | _nulls(best), other, best)


_TAKING_NULLS: dict[str, Callable[..., Flattened]] = {
    "<=>": lambda a, b: Flattened(_is_true(_compared("=", a, b)) | (_nulls(a) & _nulls(b))),
    "is null": lambda x: Flattened(_nulls(x)),
    "isnan": lambda x: Flattened(_is_nan(x)),
    "between": lambda x, low, high: _negated(_or(_compared("<", x, low), _compared(">", x, high))),
    "in": lambda x, *listed: functools.reduce(_or, (_compared("=", x, each) for each in listed)),
    "least": lambda *choices: functools.reduce(functools.partial(_extreme, "least"), choices),
    "greatest": lambda *choices: functools.reduce(functools.partial(_extreme, "greatest"), choices),
}


@dataclass
class _TermTracer:
    context: Context
    columns: Sequence[Flattened]
    everywhere: Tensor
    """True for each result."""
    owners: Tensor | None
    """Where the results are those of the first column's elements, the row of each."""
    item: Flattened | None = None

    def of(self, term: Term, active: Tensor) -> Flattened:
        if not (is_number(term.type) or term.type in (terms.BOOL, terms.TEXT, terms.NULL)):
            raise NotInOnnx(UNSUPPORTED)
        if not term.args:
            return self._leaf(term)
        if rank(term.args[0].type):
            return self._of_array(term, active)
        if term.name in BRANCHING:
            return self._case(term, active) if term.name.startswith("case") else self._branching(term, active)
        args = []
        for each in term.args:
            args.append(self.of(each, active))
            active = active if term.name in TAKING_NULLS else unless(args[-1].null, active)
        return _TAKING_NULLS[term.name](*args) if term.name in TAKING_NULLS else self._applied(term, args, active)

    def _for_each_result(self, of_rows: Flattened) -> Flattened:
        return of_rows if self.owners is None else of_rows.take(self.owners)

    def _leaf(self, term: Term) -> Flattened:
        if term.name == "item" and self.item:
            return self.item
        if term.name == "column":
            cells = self.columns[term.value[0]]
            return self._for_each_result(cells) if term.value[0] else cells
        dtype = BOOL if term.type == terms.NULL else held_as(term.type)
        values = self.context.graph.filled(
            blank(dtype) if term.value is None else term.value, dtype, self.everywhere.length
        )
        return Flattened(values, self.everywhere if term.value is None else None)

    def _widened(self, widening: Term, x: Flattened) -> Flattened:
        return replace(self, item=x).of(widening, self.everywhere)

    def _applied(self, term: Term, args: list[Flattened], active: Tensor) -> Flattened:
        if term.name in _COMPARISONS:
            return _compared(term.name, *args)
        if term.name == "nullif":
            is_equal = _is_true(_compared("=", self._widened(term.value, args[0]), args[1]))
            return Flattened(args[0].values, either(args[0].null, is_equal))
        if term.name == "cast":
            return self._cast(term, args[0], active)
        if term.name == "length":
            self.context.refuse(active & ~_matches(args[0].values, f".{{0,{2**_LENGTH_BITS - 1}}}"), _TOO_LONG)
            return Flattened(_length(args[0].values), args[0].null)
        if term.name == "concat":
            text = functools.reduce(lambda a, b: a.apply("StringConcat", b), (each.values for each in args))
            return Flattened(text, either(*(each.null for each in args)))
        if term.name in arithmetic.WITH_VALUE:
            values, null, overflow = arithmetic.WITH_VALUE[term.name](args[0].values, term.value)
        elif term.name in arithmetic.FUNCTIONS:
            values, null, overflow = arithmetic.FUNCTIONS[term.name](*(each.values for each in args))
        else:
            raise NotInOnnx(UNSUPPORTED)
        if overflow is not None and (term.may_overflow or term.name == "round"):
            complaint = arithmetic.LONG_TO_ROUND if term.name == "round" else OVERFLOWS
            self.context.refuse(unless(null, overflow & active), complaint)
        # A double has enough digits for its rounding to give what float32 arithmetic does.
        return Flattened(
            as_float32(values) if term.type == terms.FLOAT else values, either(null, *(x.null for x in args))
        )

    def _cast(self, term: Term, x: Flattened, active: Tensor) -> Flattened:
        (to, complaint), (source,) = term.value, term.args
        if source.name == "constant" and source.value is None:
            return self._leaf(replace(source, type=term.type))
        values, invalid = cast_values(ops.Cast(to, "null"), x.values, source.type)
        if complaint and invalid is not None:
            self.context.refuse(invalid & active, complaint.replace("{}", "a value", 1))
        return Flattened(values, either(x.null, None if complaint else invalid))

    def _case(self, term: Term, active: Tensor) -> Flattened:
        subject = self.of(term.args[0], active) if term.name == "case of" else None
        branches, choices = term.args if subject is None else term.args[1:], []
        for at, (test, value) in enumerate(zip(branches[:-1:2], branches[1::2], strict=True)):
            if subject is None:
                holds = self.of(test, active)
            else:
                key = self.of(test, unless(subject.null, active))
                holds = _compared("=", self._widened(term.value[at], subject), key)
            taken = active & _is_true(holds)
            choices.append((taken, self.of(value, taken)))
            active = active & ~taken
        result = self.of(branches[-1], active)
        for taken, own in choices:
            result = _chosen(taken, own, result)
        return result

    def _branching(self, term: Term, active: Tensor) -> Flattened:
        result = self.of(term.args[0], active)
        for other in term.args[1:]:
            if term.name == "or":
                result = _or(result, self.of(other, active & ~_is_true(result)))
            elif term.name == "and":
                fails = _negated(result)
                result = _negated(_or(fails, _negated(self.of(other, active & ~_is_true(fails)))))
            else:
                is_open = _nulls(result) if term.name == "coalesce" else _is_nan(result)
                result = _chosen(is_open, self.of(other, active & is_open), result)
        return result

    def _of_array(self, term: Term, active: Tensor) -> Flattened:
        if term.args[0].name != "column" or term.name not in ("size", "is null", "element"):
            raise NotInOnnx(UNSUPPORTED)
        cells = self.columns[term.args[0].value[0]]
        arrays = cells.axes[0]
        lengths = self._for_each_result(Flattened(arrays.lengths, arrays.null))
        if term.name != "element":
            return lengths if term.name == "size" else Flattened(_nulls(lengths))
        places = self.of(term.args[1], unless(lengths.null, active))
        at = (
            where(places.values < 0, lengths.values + places.values, places.values - 1) if term.value else places.values
        )
        starts = self._for_each_result(Flattened(arrays.starts)).values
        return cells.slices.take(starts + at, either(places.null, (at < 0) | (at >= lengths.values)))


def expression(op: ops.Expression, context: Context, *columns: Column) -> Flattened:
    cells, graph = list(map(as_cells, columns)), context.graph
    first, axes = cells[0], cells[0].axes if op.per_element else ()
    everywhere = graph.filled(True, BOOL, first.values.length if axes else graph.rows)
    given = [replace(first, axes=()) if axes else first, *cells[1:]]
    writer = _TermTracer(context, given, everywhere, first.merged().owners() if axes else None)
    return replace(writer.of(op.term([source.type for source in context.sources]), everywhere), axes=axes)
