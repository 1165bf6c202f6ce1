"""The job from end to end, run in the tests' own session."""

import json
import re

import pytest

import sparkops
from tests.helpers import scalars
from tests.jobs import PEOPLE, ROWS


@pytest.mark.parametrize("kind", ["csv", "json", "orc", "table"])
def test_every_format_is_read_and_written(job, kind):
    place = {"table": f"people_{abs(hash(job.out))}"} if kind == "table" else {"path": f"{job.out}.{kind}"}
    job.run(job.file(PEOPLE), stages=[], output=place)
    job.run(place, stages=[{"op": "cast", "input_col": "age", "output_col": "years", "to": "int8"}])
    result = job.spark.read.parquet(job.out).select("id", "zip", "age", "note", "years").collect()
    assert sorted(map(tuple, result)) == [(*ROWS[0][:4], 17), (*ROWS[1][:4], 40)]


def test_a_failed_run_leaves_the_earlier_output_and_model(job):
    model = {"save": str(job.folder / "model")}
    job.run(job.file(PEOPLE), model=model)
    assert "already exists. Pass --overwrite" in job.refusal(job.file(PEOPLE))
    assert 'holds "old"' in job.refusal(job.file("age\n1\nold\n"), "--overwrite", model=model)
    assert job.rows() == ROWS
    assert sparkops.load(job.folder / "model").transform_row({"age": 39})["bucket"] == 1


def test_a_model_is_fitted_once_and_daily_runs_draw_one_curve(job):
    model, runs = str(job.folder / "model"), str(job.folder / "runs")
    sections = {
        "stages": [
            {"op": "vocabulary", "input_col": "city", "output_col": "city_id"},
            {"op": "scale", "input_col": "age", "output_col": "z"},
        ],
        "tensorboard": {"log_dir": runs, "watch": ["z"], "aggregates": ["mean"]},
    }
    first = [{"age": 10.0, "city": "b"}, {"age": 20.0, "city": "a"}, {"age": 30.0, "city": "b"}]
    printed = job.run(job.file("\n".join(map(json.dumps, first)), "in.jsonl"), "--save-model", model, **sections)
    assert "vocabulary coverage" in printed and f"tensorboard --logdir {runs}" in printed
    later = job.file("age,city\n50,a\n")
    job.run(later, "--load-model", model, "--overwrite", "--step", "20260102", **sections)
    assert job.rows() == [("50", "a", 3, 3.0)]
    assert scalars(runs) == {"mean_output_z": [(0, 0), (20260102, 3)]}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda job: {"path": str(job.folder / "none.csv")}, "does not exist"),
        (lambda job: {"table": "no_such_table"}, "cannot be found"),
        (lambda job: job.file(PEOPLE) | {"schema": "age itn"}, "ITN"),
        (lambda job: job.file(PEOPLE, "in.parquet"), "(?i)parquet"),
        (lambda job: job.file('{"age": NaN}', "in.jsonl"), 'column "age" holds NaN. Set handle_invalid'),
    ],
)
def test_mistakes_get_a_few_lines(job, source, message):
    assert re.search(message, job.refusal(source(job)))
