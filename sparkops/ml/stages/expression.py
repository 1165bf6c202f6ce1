"""Expression."""

import contextlib
from typing import Any, Self

from sparkops import ops
from sparkops.ml.base import PerColumn, RowWise
from sparkops.ml.params import Param, accessors
from sparkops.ops.errors import listing, shown
from sparkops.ops.expression.parser import Parsed, parse
from sparkops.ops.expression.times import checked_zone
from sparkops.ops.expression.tree import ELEMENT
from sparkops.plan.steps import Step


def _parsed(text: object) -> Parsed:
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"expr must be a Spark SQL expression, not {shown(text)}.")
    return parse(text)


def _check_text(name: str, text: object) -> None:
    _parsed(text)


def _check_zone(name: str, zone: object) -> None:
    checked_zone(zone)


class Expression(PerColumn, RowWise):
    """A column from a Spark SQL expression. With input columns, `_` stands for each element of each.

    >>> df = spark.sql("select 3 as age, array(-5, 0) as counts")
    >>> Expression(expr="10 / (age + 1)", outputCol="y").transform(df).first().y
    2.5
    >>> Expression(inputCol="counts", outputCol="counts", expr="log1p(greatest(_, 0))").transform(df).first().counts
    [0.0, 0.0]
    """

    expr: Param[str | None] = Param("the expression", check=_check_text)
    getExpr, setExpr = accessors(expr)
    timeZone: Param[str] = Param("the zone of date parts, and of times with none", "UTC", _check_zone)
    getTimeZone, setTimeZone = accessors(timeZone)

    _saved: tuple[str, Parsed] | None = None
    """For a loaded stage, its text and what that meant when it was saved."""

    def _meaning(self) -> Parsed:
        text = self._need("expr")
        return self._saved[1] if self._saved and self._saved[0] == text else _parsed(text)

    def _saved_state(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError):  # A stage can be saved before it is complete.
            return self._meaning()._asdict()
        return {}

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], stages: list[Any]) -> Self:
        stage = super()._restore(params, state, stages)
        if state:
            stage._saved = params["expr"], Parsed(state["tree"], tuple(state["columns"]))
        return stage

    def _make_steps(self) -> list[Step]:
        tree, names = self._meaning()
        op = ops.Expression(tree, self.getTimeZone(), per_element=ELEMENT in names)
        if not names:
            raise ValueError("expr reads no column. Name one in it.")
        if not op.per_element:
            if self.getInputCol() or self.getInputCols() or self.getOutputCols():
                raise ValueError('expr has no "_" to stand for the input columns. Write one, or set only outputCol.')
            return [self._step(op, names, self._name("outputCol"))]
        named, columns = {name.lower() for name in names[1:]}, self._columns()
        replaced = [output for _, output in columns if output.lower() in named]
        if replaced[1:]:
            raise ValueError(f"expr names {listing(replaced)}, which are outputs too. Choose other output names.")
        steps = [self._step(op, [column, *names[1:]], output) for column, output in columns]
        inputs = {column.lower() for column, _ in columns}
        return sorted(steps, key=lambda step: (step.output.lower() in named, step.output.lower() in inputs))
