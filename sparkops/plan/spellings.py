"""One value in several spellings: a number with marks in it, and a label that was spelt otherwise in training."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.base import OfLabels
from sparkops.ops.cast import FINITE_NUMBER
from sparkops.ops.types import element
from sparkops.plan.binding import Plan
from sparkops.plan.steps import Node

# Written so that RE2 and Java read them alike.
_WHOLE, _WITH_POINT, _WITH_POINT_ZERO = r"^-?[0-9]+$", r"^-?[0-9]+\.[0-9]+$", r"^-?[0-9]+\.0+$"
_DECIMAL_COMMA = re.compile(r"\.\d+,|^\D*0,|,(\d{1,2}|\d{4,})\D*$")
_MARK = re.compile(r"""[^\w.+'"\\\n-]""")


class Respelling(NamedTuple):
    column: str
    known: str
    """One of its values in training."""
    pattern: str
    """Matches the values that are spelt the other way."""
    type: str
    """What a cast would make both spellings the same in."""


def as_plain_number(text: str) -> tuple[str | None, str]:
    """The number that is left without commas, spaces and currency signs, if any, and an expression that drops them."""
    edits, expression = dict.fromkeys(_MARK.findall(text), ""), "_"
    if _DECIMAL_COMMA.search(text):
        edits = ({".": ""} if "." in text else {}) | edits | {",": "."}
    for old, new in edits.items():
        text, expression = text.replace(old, new), f"replace({expression}, '{old}', '{new}')"
    return text if re.fullmatch(FINITE_NUMBER, text.lower()) else None, expression


def _labels(plan: Plan, node: Node) -> pa.Array:
    """Those that are text."""
    has_them = node.step.op.first_label_id is not None and element(plan.sources(node)[0].type) == pa.string()
    return node.step.op.labels_as(pa.string()) if has_them else pa.array([], pa.string())


def _baseline_values(plan: Plan) -> dict[str, pa.Array]:
    columns = plan.baseline.columns if plan.baseline else ()
    inputs = {".".join(path) for path in plan.inputs}
    values = {each.column: each.bins.values or () for each in columns if each.column in inputs}
    return {name: pa.array([v for v in own if isinstance(v, str)], pa.string()) for name, own in values.items()}


def with_leading_space(plan: Plan) -> tuple[str, str] | None:
    """A column, and a label or a baseline's value of it that starts with a space or a tab."""
    labels = ((node.step.inputs[0], _labels(plan, node)) for node in plan.nodes)
    for column, known in (*labels, *_baseline_values(plan).items()):
        if spaced := known.filter(pc.match_substring_regex(known, "^[ \t]")):
            return column, spaced[0].as_py()
    return None


def _inputs_that_get_ids(plan: Plan) -> set[int]:
    """The text inputs that are still text when an op takes them as labels."""
    origins = {slot: {slot} for slot in plan.inputs.values() if plan.specs[slot].type == pa.string()}
    found = set[int]()
    for node in plan.nodes:
        own = {origin for slot in node.args for origin in origins.get(slot, ())}
        if isinstance(node.step.op, OfLabels):
            found |= own
        elif element(plan.specs[node.slot].type) == pa.string():
            origins[node.slot] = own
    return found


def respelt_numbers(plan: Plan) -> Iterator[Respelling]:
    """Each text input whose labels were all like 3, or all like 3.0 and 3.5.

    pandas writes whole numbers as 3.0 on a day when their column has a gap.
    """
    in_baseline, with_ids = _baseline_values(plan), _inputs_that_get_ids(plan)
    for name, slot in ((".".join(path), slot) for path, slot in plan.inputs.items() if slot in with_ids):
        labels = [_labels(plan, node) for node in plan.nodes if node.args[0] == slot]
        known = pa.concat_arrays([*labels, in_baseline.get(name, pa.array([], pa.string()))])
        whole = known.filter(pc.match_substring_regex(known, f"{_WHOLE}|{_WITH_POINT_ZERO}"))
        for own, other, to in ((_WHOLE, _WITH_POINT_ZERO, "int64"), (_WITH_POINT, _WHOLE, "float64")):
            if whole and pc.all(pc.match_substring_regex(known, own)).as_py():
                yield Respelling(name, whole[0].as_py(), other, to)
