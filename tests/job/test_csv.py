"""CSV as people save it. Each refusal's advice is followed."""

import csv
import gzip
import itertools
from datetime import date, datetime
from decimal import Decimal

import pytest
import yaml

from sparkops.job.config import Place
from sparkops.job.locations import Resolver
from sparkops.job.reading import open_input
from sparkops.job.reading.csv_dialect import Dialect
from sparkops.job.reading.files import LINE
from sparkops.job.reading.types import is_changed
from tests.helpers import jobs_started
from tests.job.jobs import BUCKETIZE, PEOPLE, ROWS
from tests.job.reading import read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + PEOPLE.replace("\n", "\r\n").replace("age", " AGE ") + ",,,\r\n\r\n", {}),
        ('# "People\n' + PEOPLE.replace(",", ";").replace("; ", ", "), {"sep": ";", "comment": "#"}),
    ],
    ids=["from Windows", "titled"],
)
def test_csv_as_people_save_it(job, text, options):
    printed = job.run(job.file(text, **options))
    assert job.rows() == ROWS
    assert f"Wrote 2 rows to {job.out}" in printed
    assert ("Skipped 1 rows with no value" in printed) == (",,," in text)
    assert not job.warnings


@pytest.mark.parametrize(
    ("text", "found"), [("id;age\n1;17\n", '"id;age"'), ("People in May\nid,age\n1,17\n", '"People in May"')]
)
def test_a_misshapen_csv_shows_its_columns_and_the_options(job, text, found):
    message = job.refusal(job.file(text))
    assert f"columns found are {found}" in message and "sep for another separator" in message


def test_a_value_of_another_type_fails_with_its_place_unless_allowed(job):
    source = job.file("1,17\n1,18\n\n2,old\n", "in[1].csv") | {"schema": "id int, age int"}
    assert "in[1].csv, line 4: this row does not fit" in job.refusal(source)
    assert read(job, source, mode="DROPMALFORMED") == [(1, 17), (1, 18)]


def test_a_malformed_row_stops_when_its_columns_are_not_written(job):
    source = job.file("name,city,n\nAnn,Oslo,1\nSmith,Bob,Rome,2\n")
    only_city = {"stages": [], "output": {"path": job.out, "columns": ["city"]}}
    assert "line 3: this row does not fit the columns or their types: Smith,Bob" in job.refusal(source, **only_city)
    assert read(job, source, mode="DROPMALFORMED") == [("Ann", "Oslo", "1")]


def test_files_are_read_by_name(job):
    source = job.files({"d=1/a.csv": "age,size\n1,2\n", "d=2/b.csv": '"Size", AGE\n04,3\n', "d=2/empty.csv": ""})
    assert job.read(source) == [("1", "2", 1), ("3", "04", 2)]
    assert job.read(source, inferSchema=True) == [(1, "2", 1), (3, "04", 2)]


def test_a_file_with_no_header_stops(job):
    source = job.files({"a.csv": "age,size\n1,2\n", "b.csv": "3,4\n5,6\n"})
    message = job.refusal(source)
    assert 'b.csv starts with "3", "4", but' in message and "input.schema" in message and "pathGlobFilter" in message
    assert read(job, source | {"schema": "age string, size string"}) == [("1", "2"), ("3", "4"), ("5", "6")]
    assert read(job, source, pathGlobFilter="a*") == [("1", "2")]


def test_a_header_that_is_not_at_the_top_stops(job):
    source = job.files({"a.csv": "age,size\n1,2\n5,6\n7,8\n", "b.csv": "3,4\nage,size\n"})
    assert "b.csv: the header does not fit. Header: 3, 4 Schema: age, size" in job.refusal(source)


def test_a_header_with_other_names_stops(job):
    source = job.files({"a.csv": "age,size\n1,2\n", "b.csv": "years,size\n3,4\n"})
    assert "enforceSchema to true" in job.refusal(source)
    source |= {"schema": "age int, size int", "options": {"header": True}}
    assert "b.csv: the header does not fit. Header: years, size Schema: age, size" in job.refusal(source)
    assert read(job, source, enforceSchema=True) == [(1, 2), (3, 4)]
    assert read(job, source | {"schema": ""}, enforceSchema=True) == [("1", "2"), ("3", "4")]


def test_headers_may_differ_in_spelling_and_lack_a_name(job):
    source = job.files({"d=1/a.csv": ",age,d\n0,1,\n", "d=2/b.csv": '"", AGE ,"D"\n1,02,2\n', "d=2/empty.csv": ""})
    assert read(job, source, inferSchema=True) == [(0, "1", 1), (1, "02", 2)]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("UTF-16", ["Ċ", "上"]), ("Shift_JIS", ["佐藤", "鈴木"])],
)
def test_an_encoding_is_asked_for_and_then_read(job, encoding, names):
    source = job.file(f"age,name\r\n1,{names[0]}\r\n2,{names[1]}\r\n".encode(encoding))
    message = job.refusal(source)
    assert "in.csv, line" in message and "not UTF-8" in message and "input.options.encoding" in message
    assert job.read(source, encoding=encoding) == [("1", names[0]), ("2", names[1])]
    assert not job.warnings
    assert job.spark.conf.get("spark.sql.legacy.javaCharsets", "false") == "false"


def test_the_encoding_that_is_named_is_believed_but_must_have_each_byte(job):
    assert job.read(job.file("age,name\n1,Müller\n"), encoding="windows-1252") == [("1", "MÃ¼ller")]
    assert not job.warnings
    message = job.refusal(job.file(b"age,name\n1,M\xfcller\n", encoding="US-ASCII"), "--overwrite")
    assert "line 2: this is not in the encoding that the config names" in message and "1,M\ufffdller" in message


def test_the_lines_of_utf16_are_checked_too(job):
    source = job.file("id,age\r\n1,2\r\nTotal,2\r\n".encode("utf-16-le"))
    assert "this is not UTF-8 text. Set input.options.encoding" in job.refusal(source)
    assert "line 3: this looks like a row of totals" in job.refusal(source | {"options": {"encoding": "UTF-16LE"}})


def test_a_line_break_in_quotes_stops(job):
    source = job.file(gzip.compress(b'age,note\n1,5" disk\n2,"one, ""two""\n3,four"\n'), "in.csv.gz")
    message = job.refusal(source)
    assert "in.csv.gz, line 3: a quoted cell does not end" in message and "multiLine to true" in message
    assert read(job, source, multiLine=True, quote='"') == [("1", '5" disk'), ("2", 'one, "two"\n3,four')]


def test_a_quote_after_a_backslash_needs_the_escape(job):
    source = job.file('age,note\n1,"5\\" disk"\n2,"C:\\\\"\n')
    assert "line 2: a quote follows a backslash" in job.refusal(source)
    assert read(job, job.file('a,b,c\n"x",5" disk,y\\"z\n', "b.csv"), escape='"') == [("x", '5" disk', 'y\\"z')]
    assert read(job, source, escape="\\") == [("1", '5" disk'), ("2", "C:\\")]


@pytest.mark.classic
@pytest.mark.parametrize(
    "options", [{}, {"sep": "||"}, {"escape": "\\"}, {"ignoreleadingwhitespace": "false"}], ids=str
)
def test_an_open_quote_is_found_where_pythons_reader_finds_one(spark, options):
    def is_open(line):
        escape = {"escapechar": "\\"} if "escape" in options else {}
        rows = csv.reader([line + "\n", "next\n"], skipinitialspace="ignoreleadingwhitespace" not in options, **escape)
        return len(list(rows)) == 1

    pieces = ['"', ",", "a", " "] + (['"a\\"'] if "escape" in options else [])
    lines = {"".join(each) for size in range(1, 6) for each in itertools.product(pieces, repeat=size)}
    # Outside quotes, Python's escape hides a separator or a quote, and Spark's does not.
    lines = sorted(line for line in lines if "\\" not in line[3:] and line.find("\\") in (-1, 2))
    frame = spark.createDataFrame([(line.replace(",", options.get("sep", ",")),) for line in lines], [LINE])
    found = frame.selectExpr(Dialect(options).has_open_quote).collect()
    assert [line for line, row in zip(lines, found, strict=True) if row[0] != is_open(line)] == []


def test_a_quote_that_never_closes_does_not_swallow_the_file(job):
    source = job.file('age,note\n1,"one\n2,two\n3,three\n', multiLine=True)
    assert "in.csv, line 2: the file has an odd number of quotes" in job.refusal(source)
    assert read(job, source, quote="") == [("1", '"one'), ("2", "two"), ("3", "three")]


def test_a_header_inside_a_file_is_skipped_and_counted(job):
    text = ",age,size\n0,1,2\n"
    source = job.files({"a.csv": f"{text}\ufeff{text.upper()}", "b.csv": ""})
    assert "Skipped 1 rows that repeat the header" in job.run(source, stages=[])
    assert job.rows() == [("0", "1", "2")] * 2
    source = job.file(text * 2, inferSchema=True)
    assert "in.csv, line 3: this row repeats the header" in job.refusal(source, "--overwrite")
    assert read(job, source, mode="DROPMALFORMED") == [(0, 1, 2)] * 2


@pytest.mark.classic
def test_a_clean_folder_is_scanned_once_and_its_rows_are_not_tested(job):
    source = job.files({f"{at} ü.csv": f"age,size\n{at},2\n" for at in range(10)})
    opened = open_input(Place(source["path"], None, "csv", {}), Resolver(job.spark, {}), [])
    with jobs_started(job.spark) as started:
        frame = opened.read()
    assert len(started) < 8 and not opened.rows_to_skip()
    assert sorted(int(row.age) for row in frame.collect()) == list(range(10))


def test_a_second_header_in_another_order_stops(job):
    source = job.file("age,size\n1,2\nsize,age\n4,3\n")
    assert "another order: size,age" in job.refusal(source, stages=[])
    assert ("size", "age") in read(job, source, enforceSchema=True)


def test_a_row_of_totals_stops(job):
    source = job.file("Total,age\n1,2\nTotal,2\n")
    assert "in.csv, line 3: this looks like a row of totals. Remove it or" in job.refusal(source)
    assert read(job, source, keepTotals=True) == [("1", "2"), ("Total", "2")]


def test_a_column_that_a_folder_also_names_must_agree_with_it(job):
    source = job.files({"d=x/a.csv": "age,d\n1,y\n"})
    assert 'a.csv holds "y" in the column "d", but its folder\'s name says "x"' in job.refusal(source)
    assert read(job, source, recursiveFileLookup=True) == [("1", "y")]


def test_a_space_after_the_separator_makes_no_second_label(job):
    source = job.file('age,work\n39, Private\n40,Private\n41," x"\n42, "a, b"\n')
    assert [row[1] for row in read(job, source)] == ["Private", "Private", " x", "a, b"]
    assert read(job, job.file("age,work\n39, Private\n"), ignoreLeadingWhiteSpace=False) == [("39", " Private")]


@pytest.mark.parametrize("sep", ["\t", " | "])
def test_trimming_spares_a_separator_of_white_space(job, sep):
    assert read(job, job.file("a,b,c\n,,3\n".replace(",", sep)), sep=sep) == [(None, None, "3")]


@pytest.mark.parametrize(
    ("value", "kind", "mended", "number"),
    [
        ("1,5", "decimal(5,2)", {"options": {"locale": "de-DE"}}, Decimal("1.50")),
        ("1.999", "decimal(5,2)", {"schema": "x decimal(5,3)"}, Decimal("1.999")),
    ],
)
def test_a_declared_type_changes_no_value(job, value, kind, mended, number):
    source = job.file(f'"{value}"\n') | {"schema": f"x {kind}"}
    assert f'in.csv: the column "x" holds "{value}", which {kind} would change' in job.refusal(source, stages=[])
    assert read(job, source | mended) == [(number,)]


@pytest.mark.parametrize(
    ("kind", "options", "kept", "changed"),
    [
        ("decimal(6,2)", {}, ["1", "-1.5", "1.990", ".5", "15e-2", "n/a"], ["1,5", "1,250", "1.999", "1e-3", "1,5e1"]),
        ("decimal(6,2)", {"locale": "en-US"}, ["1,250.50", "1.5"], ["1,5", "1,250.505"]),
        ("decimal(6,2)", {"locale": "de-DE"}, ["1.250,50", "1,5"], ["1.5", "1,999"]),
        ("double", {}, ["0.0", "0e5", "1e308", "Inf", "NaN"], ["1e999", "1e-999", "70F"]),
        ("tinyint", {}, ["127", "-128"], ["200"]),
        ("date", {}, ["2026-01-02", "2026-01-02 00:00:00"], ["2026-01", "2026-01-02 03:04"]),
        ("timestamp", {}, ["2026-01-02", "2026-01-02T03:04:05.123456Z"], ["12:30", "2026-01-02 03:04:05.1234567"]),
    ],
)
def test_which_values_a_type_would_change(spark, kind, options, kept, changed):
    test = is_changed("cell", spark.createDataFrame([], f"x {kind}").schema[0].dataType, options)
    cells = ", ".join(f"('{cell}')" for cell in kept + changed)
    assert [row.cell for row in spark.sql(f"select * from values {cells} as t(cell)").where(test).collect()] == changed


def test_a_name_twice_stops(job):
    source = job.file("age, AGE\n1,2\n")
    assert 'in.csv: the header has "age" twice' in job.refusal(source)
    assert read(job, source | {"schema": "age int, other int"}, header=True, enforceSchema=True) == [(1, 2)]


def test_an_inferred_type_loses_nothing(job):
    text = ["12345678901234567", "01234", "12:30", "2026-01", "2026-01-02 03:04:05.1234567", "1,5", "1e999"]
    plain = ["2.5", "99501", "13:45", "2026-02", "2026-01-02 03:04:05", "12345678901234567890", "1"]
    lines = [
        "a;b;c;d;e;f;g;n;day;at",
        *(";".join([*row, "17", "2026-01-02", "2026-01-02 03:04"]) for row in (text, plain)),
    ]
    typed = (17, date(2026, 1, 2), datetime(2026, 1, 2, 3, 4))
    assert read(job, job.file("\n".join(lines)), sep=";", inferSchema=True) == [(*text, *typed), (*plain, *typed)]


@pytest.mark.parametrize(
    ("stage", "name", "filled"),
    [(BUCKETIZE, "Bucketize", None), ({"op": "impute", "input_col": "age", "output_col": "y"}, "Impute", 40.0)],
)
def test_a_word_among_numbers_gets_advice_for_this_config(job, stage, name, filled):
    source = job.file("id,age\n1,n/a\n2,40\n")
    message = job.refusal(source, stages=[stage])
    assert message.startswith(f'{name}: column "age" holds "n/a", which is not a number.')
    assert 'set input.options.nullValue to "n/a"' in message
    job.run(source | {"options": {"nullValue": "n/a"}}, stages=[stage])
    assert job.rows()[0] == ("1", None, filled)
    job.run(source, "--overwrite", stages=[yaml.safe_load(message.partition("first stage: ")[2]), stage])
    assert job.rows()[0] == ("1", None, filled)


def test_a_bad_value_is_reported_under_the_input_with_a_saved_model_too(job):
    model = str(job.folder / "model")
    assert 'Bucketize: column "age" holds NaN' in job.refusal(job.file("age\nNaN\n"))
    job.run(job.file("age\n1\n"), "--save-model", model)
    flags = ("--load-model", model, "--overwrite")
    assert 'Bucketize: column "age" holds NaN' in job.refusal(job.file("age\nNaN\n"), *flags)
    assert 'Bucketize: column "age" holds "?"' in job.refusal(job.file("age\n?\n"), *flags)
    job.run(job.file("age\n?\n", nullValue="?"), *flags)
    assert job.rows() == [(None, None)]


@pytest.mark.parametrize(("name", "text"), [("in.csv", "\ufeff\n \n"), ("in.jsonl", "")])
def test_an_empty_file_is_called_empty(job, name, text):
    source = job.file(text, name)
    assert f'{name}" is empty. To write an output with no rows, set input.schema' in job.refusal(source)
    assert read(job, source | {"schema": "age int"}) == []
