"""Cast in SQL: Spark's own cast where it agrees with the kernel, and the kernel's rules spelt out where not."""

import sys

import pyarrow as pa

from sparkops.engine import sql_text as sql
from sparkops.engine.budget import Sql
from sparkops.engine.sql.forms import Cell, form
from sparkops.ops import Cast
from sparkops.ops import cast as rules
from sparkops.ops.arrays.text import BLANKS
from sparkops.ops.types import element, is_vector, nest, to_ddl


def trimmed(text: str) -> str:
    return f"btrim({text}, {sql.text(BLANKS)})"


def _matches(text: str, pattern: str) -> str:
    anchored = rf"(?i)\A{pattern}\z"
    return f"rlike({text}, {sql.text(anchored)})"


class _CastWriter:
    def __init__(self, op: Cast, cell: Cell) -> None:
        self.op, self.cell = op, cell
        self.source, self.target = cell.element, to_ddl(op.target)
        # Spark's own check is the quickest to pass and slow to fail. For int64 it lets 2**63 through.
        self.checked_by_spark = op.handle_invalid == "error" and op.to in ("int8", "int16", "int32")

    def invalid(self, x: str) -> str:
        if self.op.handle_invalid != "error":
            return f"cast(null as {self.target})"
        return sql.refuse(f"{self.cell.subject} holds ", x, self.source, self.op.complaint)

    def out_of_range(self, x: str, negative: str) -> str:
        if self.op.handle_invalid != "saturate":
            return self.invalid(x)
        most = rules.FLOAT32_MAX if self.op.to == "float32" else sys.float_info.max
        least, most = self.op.range if pa.types.is_integer(self.op.target) else (-most, most)
        return f"if({negative}, {sql.literal(least, self.op.target)}, {sql.literal(most, self.op.target)})"

    def limits(self) -> tuple[str, str] | None:
        """Tests that a number is not too small and not too large, unless every number fits."""
        source, to = self.source, self.op.to
        if to == "float32" and source == pa.float64():
            rounds_to_infinity = 2.0**128 - 2.0**103
            return f"> {sql.double(-rounds_to_infinity)}", f"< {sql.double(rounds_to_infinity)}"
        if not pa.types.is_integer(self.op.target) or source == pa.bool_():
            return None
        least, most = self.op.range
        if pa.types.is_floating(source):
            lower = f">= {sql.double(float(least))}" if to == "int64" else f"> {sql.double(least - 1.0)}"
            return lower, f"< {sql.double(float(most + 1))}"
        bound = 1 << (source.bit_width - 1)
        return None if least <= -bound and bound - 1 <= most else (f">= {least}L", f"<= {most}L")

    def from_number(self, x: str) -> str:
        plain, floating = f"cast({x} as {self.target})", pa.types.is_floating(self.source)
        if self.op.to == "bool":
            return f"if(isnan({x}), {self.invalid(x)}, {x} != 0)" if floating else plain
        if not (limits := self.limits()):
            return plain
        unfit = self.out_of_range(x, f"{x} < 0")
        if self.op.to == "float32":
            # NaN sorts above infinity.
            return f"if(not abs({x}) {limits[1]} and abs({x}) < double('inf'), {unfit}, {plain})"
        if self.checked_by_spark:
            return f"coalesce(try_{plain}, if({x} is null, null, {unfit}))"
        if floating and self.op.handle_invalid == "saturate":
            unfit = f"if(isnan({x}), null, {unfit})"
        return f"if(not ({x} {limits[0]} and {x} {limits[1]}), {unfit}, {plain})"

    def from_decimal(self, x: str) -> str:
        text = sql.as_text(x)
        if self.op.to == "bool":
            return f"{x} != 0"
        if not pa.types.is_integer(self.op.target):
            return f"cast({text} as {self.target})"
        whole = self.whole(f"substring_index({text}, '.', 1)")
        return f"coalesce({whole}, if({x} is null, null, {self.out_of_range(x, f'{x} < 0')}))"

    def whole(self, digits: str) -> str:
        number = f"try_cast({digits} as {self.target})"
        return f"if({number} between 0 and {self.op.range[1]}, {number}, null)" if "uint" in self.op.to else number

    def from_text(self, x: str) -> str:
        """Spark's quick reading, then the careful one for what that leaves, then the verdict on the rest."""
        text = trimmed(x)
        if self.op.to == "string":
            return f"nullif({text}, '')"

        def in_range(number: str) -> str:
            clamped = self.out_of_range(x, f"startswith({text}, '-')")
            return f"coalesce({number}, {clamped})" if self.op.handle_invalid == "saturate" else number

        if self.op.to == "bool":
            # Spark knows the same words, and differs only in what it trims.
            quick, careful = f"try_cast({x} as boolean)", f"try_cast({text} as boolean)"
        elif pa.types.is_integer(self.op.target):
            quick, whole = self.whole(x), self.whole(f"substring_index({text}, '.', 1)")
            careful = f"if({_matches(text, rules.WHOLE_NUMBER)}, {in_range(whole)}, null)"
        else:
            # Java also reads "1d", "1f" and "0x1p3". A suffix of our own rules out the first two.
            suffixed = f"concat({x}, 'd')"
            quick = f"if(contains({x}, 'p') or contains({x}, 'P'), null, {self.finite(suffixed)})"
            special = f"coalesce(try_cast({text} as {self.target}), {self.target}('nan'))"
            careful = (
                f"case when {_matches(text, rules.FINITE_NUMBER)} then {in_range(self.finite(text))} "
                f"when {_matches(text, rules.NON_FINITE)} then {special} end"
            )
        verdict = f", if({text} != '', {self.invalid(x)}, null)" if self.op.handle_invalid == "error" else ""
        return f"coalesce({quick}, {careful}{verdict})"

    def finite(self, text: str) -> str:
        """Null for an infinity, with the text parsed only once."""
        return f"nanvl(try_cast({text} as {self.target}) % {self.target}('inf'), null)"

    def tensor(self) -> str:
        cell = self.cell
        if self.source == pa.string():
            by_row = cell.rank and not cell.compiles_lambdas and self.op.to in ("int8", "int16", "int32", "int64")
            return self.text_tensor() if by_row else cell.each(self.from_text)
        if pa.types.is_decimal(self.source):
            return cell.each(self.from_decimal)
        if not cell.rank or is_vector(cell.type) or self.op.to == "bool":
            return cell.each(self.from_number)
        if not (limits := self.limits()):
            return f"cast({cell.sql} as {to_ddl(nest(self.op.target, cell.rank))})"
        if cell.compiles_lambdas:
            return cell.each(self.from_number)

        # Three passes over a whole array are much faster than an interpreted lambda for each element.
        def row(values: str) -> str:
            fits = f"array_min({values}) {limits[0]} and array_max({values}) {limits[1]}"
            return f"if({fits}, cast({values} as array<{self.target}>), {sql.each(values, 1, self.from_number)})"

        return sql.each(cell.sql, cell.rank - 1, row)

    def text_tensor(self) -> str:
        def row(texts: str) -> str:
            def mended(number: str, at: str) -> str:
                return f"coalesce({number}, {self.from_text(f'{texts}[{at}]')})"

            def checked(numbers: str) -> str:
                complete = sql.surely_lacks_nulls(numbers, self.op.target)
                return f"if({complete}, {numbers}, transform({numbers}, {sql.function(mended, 2)}))"

            return sql.let(f"try_cast({texts} as array<{self.target}>)", checked)

        return sql.each(self.cell.sql, self.cell.rank - 1, row)


# Java's text for a float is not always the shortest, and differs between JDKs.
@form(Cast, when=lambda op, source: op.to != "string" or not pa.types.is_floating(element(source)))
def cast(op: Cast, cell: Cell) -> Sql:
    writer = _CastWriter(op, cell)
    if cell.element == pa.string() or pa.types.is_decimal(cell.element):
        return Sql(writer.tensor(), 30, reads=8)
    if not (writer.limits() or op.to == "bool"):
        return Sql(writer.tensor(), 1)
    return Sql(writer.tensor(), 7 if writer.checked_by_spark else 12, reads=4)
