"""Cases that were run through BigDL 2.4.0 and OpenVINO Model Server. `original` is where those gave another result."""

import json

import pytest

from sparkops import ml
from tests.helpers import ROOT, exact

CASES = [json.loads(line) for line in (ROOT / "tests/contract/originals.jsonl").read_text("utf-8").splitlines()]


def decoded(value, ddl="double"):
    if isinstance(value, list):
        return [decoded(each, ddl) for each in value]
    floating = "float" in ddl or "double" in ddl
    return float(value) if floating and value is not None and not isinstance(value, bool) else value


def stage_for(case, name, engine):
    params = dict(case["params"], inputCol=name, outputCol=f"{name}_out", engine=engine)
    if "boundaries" in params:
        params["boundaries"] = decoded(params["boundaries"])
    if case["stage"] == "ChooseMaximum":
        params["indexCol"] = f"{name}_index"
    return getattr(ml, case["stage"])(**params)


@pytest.mark.parametrize("stage", ["Bucketize", "Cast", "AnyReduce", "ChooseMaximum"])
def test_results(spark, stage, engine):
    # Cases with the same type and Params are the rows of one column.
    groups = {}
    for case in CASES:
        if case["stage"] == stage and "expected" in case:
            groups.setdefault(json.dumps([case["input_type"], case["params"]]), []).append(case)
    columns = {f"x{at}": cases for at, cases in enumerate(groups.values())}
    rows = [
        [
            decoded(cases[at]["input"], cases[at]["input_type"]) if at < len(cases) else None
            for cases in columns.values()
        ]
        for at in range(max(map(len, columns.values())))
    ]
    frame = spark.createDataFrame(
        rows, ", ".join(f"{name} {cases[0]['input_type']}" for name, cases in columns.items())
    )
    stages = [stage_for(cases[0], name, engine) for name, cases in columns.items()]
    result = ml.FeaturePipelineModel(stages).transform(frame.coalesce(1))
    types, results = dict(result.dtypes), result.collect()
    for name, cases in columns.items():
        for case, row in zip(cases, results, strict=False):
            assert exact(row[f"{name}_out"]) == exact(decoded(case["expected"], types[f"{name}_out"])), case["id"]
            if stage == "ChooseMaximum":
                assert row[f"{name}_index"] == case["expected_index"], case["id"]


REASONS = {
    "boundaries must be finite": ["bucketize-015", "bucketize-016", "bucketize-035", "bucketize-051", "bucketize-072"],
    "boundaries must not decrease": ["bucketize-033", "bucketize-034", "bucketize-069", "bucketize-070"],
    "boundaries must hold from 1": ["bucketize-037", "bucketize-073"],
    "has no axis 2": ["any-013", "any-037"],
    "has no axis -3": ["any-015", "any-039"],
    "has no axis 3": ["any-038"],
    'to must be one of .* not "float16"': ["cast-122"],
    'to must be one of .* not "uint32"': ["cast-123"],
    'selectionCriteria must be one of .* not "MAXIMUM_MEDIAN"': ["choose_maximum-088"],
}


def test_refusals(spark, engine):
    reasons = {name: reason for reason, names in REASONS.items() for name in names}
    refused = [case for case in CASES if case.get("refused")]
    assert {case["id"] for case in refused} == set(reasons)
    for case in refused:
        frame = spark.createDataFrame([], f"x {case['input_type']}")
        with pytest.raises(ValueError, match=f"^{case['stage']}: .*{reasons[case['id']]}"):
            stage_for(case, "x", engine).transform(frame)
