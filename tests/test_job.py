"""The job, run in the tests' own session."""

import json
import re

import pytest
import yaml

import sparkops
from sparkops.job import writing
from sparkops.job.cli import main
from tests.helpers import scalars

PEOPLE = 'id,zip,age,note\n10000169349117863715,01234,17,"says ""hi"", twice"\n2,99501,40.0,C:\\\n'
ROWS = [("10000169349117863715", "01234", "17", 'says "hi", twice', 0), ("2", "99501", "40.0", "C:\\", 1)]
BUCKETIZE = {"op": "bucketize", "input_col": "age", "output_col": "bucket", "boundaries": [18]}


class Job:
    def __init__(self, spark, folder, capsys):
        self.spark, self.folder, self.capsys = spark, folder, capsys
        self.out = str(folder / "out")

    def file(self, text, name="in.csv"):
        (self.folder / name).write_bytes(text.encode())
        return {"path": str(self.folder / name)}

    def run(self, source, *options, status=0, **sections):
        config = {"input": source, "stages": [BUCKETIZE], "output": {"path": self.out}} | sections
        self.file(yaml.safe_dump(config), "job.yaml")
        code, printed = main(["run", str(self.folder / "job.yaml"), *options]), self.capsys.readouterr()
        assert code == status, printed.err
        if status:
            message = printed.err.partition("sparkops: error: ")[2]
            assert 0 < len(message.splitlines()) <= 5 and "\tat " not in message, message
            return message
        return printed.out

    def rows(self):
        return sorted(map(tuple, self.spark.read.parquet(self.out).collect()))


@pytest.fixture
def job(spark, tmp_path, capsys):
    return Job(spark, tmp_path, capsys)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PEOPLE, {}),
        ("\ufeff" + PEOPLE.replace("\n", "\r\n").replace("age", " AGE ") + ",,,\r\n\r\n", {}),
        ("# People\n" + PEOPLE.replace(",", ";").replace("; ", ", "), {"sep": ";", "comment": "#"}),
    ],
)
def test_csv_as_people_save_it(job, text, options):
    printed = job.run(job.file(text) | {"options": options})
    assert job.rows() == ROWS
    assert f"Wrote 2 rows to {job.out}" in printed
    assert ("Skipped 1 rows" in printed) == (",,," in text)


def test_an_inferred_schema_keeps_codes_and_long_ids(job):
    job.run(job.file("id,zip,age\n12345678901234567,01234,17\n2.5,99501,40\n") | {"options": {"inferSchema": True}})
    assert job.rows() == [("12345678901234567", "01234", 17, 0), ("2.5", "99501", 40, 1)]
    job.run(job.file('{"age": 17.5, "id": 9007199254740993}\n{"age": 40, "id": 2.5}', "in.jsonl"), "--overwrite")
    assert job.rows() == [(17.5, "9007199254740993", 0), (40.0, "2.5", 1)]


@pytest.mark.parametrize(
    ("text", "found"), [("id;age\n1;17\n", '"id;age"'), ("People in May\nid,age\n1,17\n", '"People in May"')]
)
def test_a_misshapen_csv_shows_its_columns_and_the_options(job, text, found):
    message = job.run(job.file(text), status=1)
    assert f"columns found are {found}" in message and "sep for another separator" in message


@pytest.mark.parametrize(
    ("name", "text", "schema"),
    [
        ("in.csv", "id,age\n1,17\n1,18\n2,40,extra\n", None),
        ("in.csv", "1,17\n1,18\n\n2,old\n", "id int, age int"),
        ("in.jsonl", '{"age": 17}\n{"age": 18}\n\n{"age": 40\n', None),
        ("in.jsonl", '{"age": 17}\n{"age": 18}\n\n{"age": "old"}\n', "age int"),
    ],
)
def test_a_malformed_row_fails_with_its_place_unless_allowed(job, name, text, schema):
    source = job.file(text, name) | ({"schema": schema} if schema else {})
    assert f"{name}, line 4: this row does not fit" in job.run(source, status=1)
    job.run(source | {"options": {"mode": "DROPMALFORMED"}})
    assert [row[-1] for row in job.rows()] == [0, 1]


@pytest.mark.parametrize("kind", ["csv", "json", "orc", "table"])
def test_every_format_is_read_and_written(job, kind):
    place = {"table": f"people_{abs(hash(job.out))}"} if kind == "table" else {"path": f"{job.out}.{kind}"}
    job.run(job.file(PEOPLE), stages=[], output=place)
    job.run(place, stages=[{"op": "cast", "input_col": "age", "output_col": "years", "to": "int8"}])
    result = job.spark.read.parquet(job.out).select("id", "zip", "age", "note", "years").collect()
    assert sorted(map(tuple, result)) == [(*ROWS[0][:4], 17), (*ROWS[1][:4], 40)]


@pytest.mark.parametrize("where", ["local", "remote", "table"])
def test_a_failed_overwrite_leaves_the_earlier_output_and_model(job, where, monkeypatch):
    if where == "remote":
        monkeypatch.setattr(writing, "local", lambda path: None)
    table = f"`kept_{abs(hash(job.out))}`"
    output = {"table": table} if where == "table" else {"path": job.out, "partition_by": ["bucket"]}
    sections = {"output": output, "model": {"save": str(job.folder / "model")}}

    def ages():
        frame = job.spark.table(table) if where == "table" else job.spark.read.parquet(job.out)
        return sorted(row.age for row in frame.collect())

    job.run(job.file(PEOPLE), **sections)
    assert "already exists" in job.run(job.file(PEOPLE), status=1, output=output)
    message = job.run(job.file("age\n1\nold\n"), "--overwrite", status=1, **sections)
    assert 'Cast: column "age" holds "old", which is not a valid float64. Set handle_invalid' in message
    assert ages() == ["17", "40.0"]
    assert sparkops.load(job.folder / "model").transform_row({"age": 39})["bucket"] == 1
    job.run(job.file("age\n5\n"), "--overwrite", **sections)
    assert ages() == ["5"]
    assert not list(job.folder.glob(".out*"))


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
    assert re.search(message, job.run(source(job), status=1))
