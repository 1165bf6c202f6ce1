"""JSON as people save it. Each refusal's advice is followed."""

from decimal import Decimal

import pytest
import yaml

from tests.helpers import setting
from tests.job.jobs import BUCKETIZE
from tests.job.reading import read


def lines(job, *objects, **options):
    return job.file("\n".join(objects), "in.jsonl", **options)


def test_a_malformed_row_fails_with_its_place_unless_allowed(job):
    assert "in.jsonl, line 3: this row does not fit" in job.refusal(lines(job, '{"age": 17}', "", '{"age": 40'))
    source = lines(job, '{"id": "a", "age": 17}', '{"id": "b", "age": "old"}') | {"schema": "id string, age int"}
    only_id = {"stages": [], "output": {"path": job.out, "columns": ["id"]}}
    assert "in.jsonl, line 2: this row does not fit" in job.refusal(source, **only_id)
    assert read(job, source, mode="DROPMALFORMED") == [("a", 17)]


@pytest.mark.parametrize("form", ["{}", '{{"user": {}}}'], ids=["top", "nested"])
def test_a_key_in_two_letter_cases_stops(job, form):
    source = lines(job, form.format('{"city": "Oslo", "a": "\\"City\\": "}'), form.format('{"City" : "Rome"}'))
    message = job.refusal(source, stages=[])
    assert "in.jsonl, line" in message and "letter case" in message and "spark.sql.caseSensitive=true" in message
    with setting(job.spark, "spark.sql.caseSensitive", True):
        found = str(read(job, source))
    assert "Oslo" in found and "Rome" in found


def test_a_key_that_the_schema_spells_otherwise_stops(job):
    source = lines(job, '{"city": "\\"City\\": "}', '{"City": "Rome"}') | {"schema": "city string"}
    assert "line 2: a key is in another letter case than in input.schema" in job.refusal(source, stages=[])
    with setting(job.spark, "spark.sql.caseSensitive", True):
        assert read(job, source | {"schema": "city string, City string"}) == [('"City": ', None), (None, "Rome")]


def test_a_key_twice_stops(job):
    assert 'has the key "age" twice' in job.refusal(lines(job, '{"age": 1, "age": 2}'))


def test_two_objects_on_a_line_stop(job):
    harmless = '{"a": "}{", "b": [{"c": 1}, {"c": NaN}]},'
    for between in ("", ", "):
        message = job.refusal(lines(job, harmless, between.join(['{"a": "x"}', '{"a": "y"}'])))
        assert "in.jsonl, line 2: this line holds a second JSON value" in message
    assert [row[0] for row in read(job, lines(job, harmless, '{"a": "x"}', '{"a": "y"}'))] == ["x", "y", "}{"]


def test_multiline_is_for_one_value(job):
    objects = ['{"a": "}"}', '{"a": "{"}']
    assert "Remove input.options.multiLine" in job.refusal(lines(job, *objects, multiLine=True))
    array = lines(job, "[", objects[0] + ",", objects[1], "]")
    assert "set input.options.multiLine to true" in job.refusal(array)
    assert read(job, array, multiLine=True) == [("{",), ("}",)]


def test_a_long_id_keeps_its_digits_at_any_depth(job):
    row = '{{"id": {0}, "items": [{{"ids": [{0}], "price": 2.5}}], "user": {{"id": {0}}}}}'
    found = read(job, lines(job, row.format(9007199254740993), row.format(1.5)))
    assert found == [(each, [([each], 2.5)], (each,)) for each in ("1.5", "9007199254740993")]


def test_a_long_id_written_as_a_fraction_is_kept_or_stops(job):
    source = lines(job, '{"id": 9007199254740993.0}')
    if job.spark.version.startswith("3."):
        assert "Set input.options.prefersDecimal" in job.refusal(source, stages=[])
        source["options"]["prefersDecimal"] = True
    assert str(read(job, source)[0][0]) == "9007199254740993.0"


def test_a_number_that_no_double_holds_stops(job):
    source = lines(job, '{"x": 1e308, "id": "1e999"}', '{"x": 1e999}')
    assert "line 2: a number is too large or too small for a double. Put it in quotes" in job.refusal(source)


def test_half_a_character_stops(job):
    whole = r'{"x": "\ud83d\ude00 \\ud83d"}'
    assert "line 2: an escape such as" in job.refusal(lines(job, whole, r'{"x": "\ud83d"}'))
    assert read(job, lines(job, whole, '{"x": "1e999"}')) == [("1e999",), ("\U0001f600 \\ud83d",)]


def test_a_declared_decimal_changes_no_value(job):
    source = lines(job, '{"x": "1,5"}') | {"schema": "x decimal(5,2)"}
    assert 'column "x" holds "1,5", which decimal(5,2) would change' in job.refusal(source, stages=[])
    source = lines(job, '{"x": [1.5, 1.999]}')
    assert "1.999" in job.refusal(source | {"schema": "x array<decimal(5,2)>"}, stages=[])
    assert read(job, source | {"schema": "x array<decimal(5,3)>"}) == [([Decimal("1.500"), Decimal("1.999")],)]


def test_a_word_in_a_numeric_field_gets_advice_for_this_config(job):
    source = lines(job, '{"age": 40}', '{"age": "n/a"}')
    message = job.refusal(source)
    assert message.startswith('Bucketize: column "age" holds "n/a", which is not a number.')
    job.run(source, stages=[yaml.safe_load(message.partition("first stage: ")[2]), BUCKETIZE])
    assert job.rows() == [(40.0, 1), (None, None)]


def test_an_encoding_is_asked_for_and_then_read(job):
    source = job.file('{"name": "a"}\n{"name": "Müller €"}\n'.encode("cp1252"), "in.jsonl")
    assert "in.jsonl, line 2: this is not UTF-8" in job.refusal(source)
    assert job.read(source, encoding="windows-1252") == [("Müller €",), ("a",)]
