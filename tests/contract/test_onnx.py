"""Every op is exact on ONNX Runtime, nulls and errors included, or is refused with advice."""

import dataclasses
import re
import tempfile
from pathlib import Path

import pytest
from pyspark.sql import types as T

import sparkops
from sparkops import ml
from sparkops.engine.schemas import spark_type
from sparkops.ops.types import from_ddl
from tests.contract import generated
from tests.contract.cases import CELLS, GROUPS, NAMES
from tests.contract.stock_cases import as_served
from tests.helpers import ROOT
from tests.on_onnx import assert_as_the_plan, session_of

SCHEMA = T.StructType([T.StructField(name, spark_type(from_ddl(ddl))) for ddl, name in NAMES.items()])
ROWS = [{NAMES[ddl]: as_served(own[at]) for ddl, own in CELLS.items()} for at in range(generated.ROWS)]
REFUSAL = re.compile(r'to_onnx: \w+: (?:column|one of the columns) (?:"\w+",? )+(.+\. [A-Z].+\.)')


def with_strict_ones(cases):
    for case in cases:
        yield case
        if case.params.get("handleInvalid") == "null":
            yield dataclasses.replace(case, params=case.params | {"handleInvalid": "error"})
        if case.params.get("handleNull") == "zero":
            yield dataclasses.replace(case, params=case.params | {"handleNull": "error"})


def plan_of(case, folder):
    ml.export(case.stage("y"), folder / "plan", schema=SCHEMA, overwrite=True)
    return sparkops.load(folder / "plan")


def rows_to_score(plan):
    """Without the character NUL, which `onnx_inputs` refuses."""
    rows = [{name: row[name] for name in plan.inputs if name not in plan.optional_inputs} for row in ROWS]
    return [row for row in rows if "\\x00" not in repr(row)]


def refusal_of(plan, folder):
    try:
        plan.to_onnx(folder / "model.onnx")
    except ValueError as error:
        return REFUSAL.fullmatch(str(error))[1]
    return None


@pytest.mark.parametrize("group", GROUPS)
def test_exact_or_refused(group, tmp_path):
    exact = 0
    for case in with_strict_ones(GROUPS[group]):
        plan = plan_of(case, tmp_path)
        if not refusal_of(plan, tmp_path):
            try:
                exact += bool(assert_as_the_plan(session_of(plan, tmp_path), plan, rows_to_score(plan)))
            except Exception as error:
                error.add_note(f"{case.kind.__name__} {case.inputs} {case.params}"[:300])
                raise
    assert exact > len(GROUPS[group]) / 3


def support_table(folder):
    """By trying each stage's cases. `python -m tests.contract.test_onnx` prints it."""
    outcomes = {}
    for case in (case for cases in GROUPS.values() for case in cases):
        outcomes.setdefault(case.kind.__name__.removesuffix("Model"), set()).add(
            refusal_of(plan_of(case, folder), folder)
        )
    reasons = sorted({each for own in outcomes.values() for each in own} - {None})
    lines = ["| Stage | Converts | Refused, by the notes below |", "|---|---|---|"]
    for stage, own in sorted(outcomes.items()):
        notes = ", ".join(str(reasons.index(each) + 1) for each in reasons if each in own)
        lines.append(f"| {stage} | {'Yes' if None in own else 'No'} | {notes} |")
    return "\n".join([*lines, "", *(f"{at}. The column {reason}" for at, reason in enumerate(reasons, 1))])


def test_the_table_in_the_docs_is_current(tmp_path):
    assert support_table(tmp_path) in (ROOT / "docs/onnx.md").read_text("utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(support_table(Path(scratch)))
