"""Everything about a job that is checked before Spark starts."""

import textwrap

import pytest

from sparkops.job import session
from sparkops.job.cli import main
from sparkops.job.config import Overrides, load_config
from tests.helpers import ROOT

ENDS = "input: {path: data/in.csv}\noutput: {path: out}\n"
CAST = "{op: cast, input_col: a, output_col: a, to: int8}"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "session", lambda *_: pytest.fail("Spark was started"))

    def run(text, *options):
        (tmp_path / "job.yaml").write_text(text, "utf-8")
        assert main(["run", "job.yaml", *options]) == 1
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENDS + "stagse: []", 'job.yaml, line 3: unknown key "stagse". Did you mean "stages"?'),
        (ENDS + "stages:\n- op: bucketise", 'line 4, stages[0].op: unknown op "bucketise". Did you mean "bucketize"?'),
        (
            ENDS + f"stages:\n- {CAST}\n- op: cast\n  inputcol: a",
            'line 6, stages[1]: unknown key "inputcol". Did you mean "input_col"?',
        ),
        (ENDS + "stages: [{op: hash_bucket, input_col: a, output_col: b}]", "HashBucket: numBuckets is not set"),
        (ENDS + "stages: [{op: bucketize, input_col: a, output_col: b, boundaries: [1, .inf]}]", "already open"),
        (ENDS + "stages: [cast]", "stages[0]: expected `key: value` pairs"),
        (ENDS + "input: {path: other}", 'the key "input" is given twice'),
        ("input: {path: a, table: b}\noutput: {path: out}", "either a path or a table, not both"),
        ("input: {path: a}", "output needs either a path or a table"),
        ("input: {path: a, format: parqet}", 'Did you mean "parquet"?'),
        (ENDS + "tensorboard: {log_dir: runs, watch: [a], aggregates: [meen]}", 'Did you mean "mean"?'),
        (ENDS + "model: {load: nowhere}", "holds no model.json"),
        (ENDS + "model: {save: m}\nstages: [{op: group_any_reduce, input_col: a, output_col: b}]", "cannot be part of"),
        ("input: {path: a}\noutput: {path: b, options: {partitionOverwriteMode: dinamic}}", "static or dynamic"),
        ("input: [", "is not valid YAML"),
        ("", "is empty"),
        ("input: !!python/object/apply:os.getcwd []", "is not allowed"),
        pytest.param("[" * 5000, "nested more than the limit", id="deep"),
        pytest.param("a: &a [*a]", "nested more than the limit", id="endless"),
        pytest.param(BOMB, "expands to more than the limit", id="aliases"),
        pytest.param("#" * (2**21 + 1), "past the limit of 2,097,152", id="large"),
    ],
)
def test_a_mistake_gets_its_place(refusal, text, message):
    assert message in refusal(text)


def test_a_param_may_be_spelt_as_its_stages_messages_spell_it(refusal, tmp_path):
    stage = ENDS + "stages: [{op: hash_bucket, input_col: a, output_col: b, numBuckets: 7"
    assert 'unknown key "num_buckets". Did you mean "numBuckets"?' in refusal(stage + ", num_buckets: 8}]")
    (tmp_path / "job.yaml").write_text(stage + "}]")
    assert load_config("job.yaml", Overrides()).stages[0].getNumBuckets() == 7


def test_yaml_does_not_guess(tmp_path):
    stages = """\
        stages:
          - &first {op: bucketize, input_cols: [no, 007], output_cols: [on, 1.50], boundaries: [010, 1e3],
                    handle_invalid: null}
          - {<<: *first, input_cols: a, output_cols: b, handle_null: }
        """
    (tmp_path / "job.yaml").write_text("\ufeff" + ENDS + textwrap.dedent(stages), "utf-8")
    first, second = load_config(str(tmp_path / "job.yaml"), Overrides()).stages
    assert (first.getInputCols(), first.getOutputCols()) == (["no", "007"], ["on", "1.50"])
    assert (second.getInputCols(), second.getBoundaries(), second.getHandleInvalid()) == (["a"], [10, 1000.0], "null")


@pytest.mark.parametrize("file", sorted((ROOT / "conf").glob("*.yaml")), ids=lambda file: file.name)
def test_the_shipped_configs_are_valid(file):
    assert len(load_config(str(file), Overrides()).stages) >= 4


def test_a_missing_java_gets_one_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.setattr(session.SparkSession, "getActiveSession", lambda: None)
    assert main(["demo"]) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith("sparkops: error: Spark needs Java 17")


def test_a_bare_checks_section_checks_and_a_bare_limit_is_off(tmp_path):
    def limits(text):
        (tmp_path / "job.yaml").write_text(ENDS + text)
        return load_config(str(tmp_path / "job.yaml"), Overrides()).checks.limits

    assert (limits("checks:").max_psi, limits("checks: {max_psi: ~}").max_psi) == (0.2, None)
