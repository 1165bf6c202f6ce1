"""Seeded rows, and random expressions over them. No operand gets brackets, so that precedence decides the result."""

import datetime
import random
import re
from decimal import Decimal
from typing import NamedTuple

from pyspark.ml.linalg import Vectors, VectorUDT

from tests.contract.reference import float32
from tests.helpers import INF, NAN

ZONE = "America/Sao_Paulo"  # Its clocks have changed at midnight.
_UTC = datetime.UTC
_MOMENTS = [
    datetime.datetime(*parts) + datetime.timedelta(minutes=minutes)
    for parts in [
        (2017, 10, 15),
        (2017, 10, 15, 3),
        (2018, 2, 18),
        (2018, 2, 18, 2),
        (2021, 1, 1),
        (1969, 12, 31, 23, 59, 59, 5),
    ]
    for minutes in (-61, -1, 0, 30)
]
_DOUBLES = [
    0.0,
    -0.0,
    NAN,
    INF,
    -INF,
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.5,
    2.675,
    -7.25,
    175.0,
    3.0,
    1e15 + 0.3,
    1e-9,
    123456.789,
]
_TEXTS = ["", " ", "a", "ab", " a b ", "Straße", "ΟΔΟΣ", "İi", "😀é😀", "aXaXa", "'${x}\\", "12", "b"]
VALUES = {
    "i int": [0, 1, -1, 2, 3, -4, 15, 2**31 - 1, -(2**31)],
    "tiny tinyint": [0, 1, -128, 127],
    "n smallint": [0, 1, 2, 3, -7, 10, 100],
    "l bigint": [0, 1, -1, 7, -25, 10**9, 2**53 + 1],
    "big bigint": [2**63 - 1, -(2**63), 5],
    "d double": _DOUBLES,
    "e double": _DOUBLES,
    "f float": list(map(float32, _DOUBLES)),
    "m decimal(6,2)": list(map(Decimal, ("0.10", "-2.50", "0.00", "0.29", "0.30", "1.15"))),
    "s string": _TEXTS,
    "t string": _TEXTS,
    "digits string": ["1", " 2 ", "0", "-7", "300", "x"],
    "b boolean": [True, False],
    "c boolean": [True, False],
    "day date": [each.date() for each in _MOMENTS] + [datetime.date(2024, 2, 29), datetime.date(2100, 12, 31)],
    "at timestamp": [each.replace(tzinfo=_UTC) for each in _MOMENTS],
    "wall timestamp_ntz": _MOMENTS,
    "iso string": [
        *(str(each)[:length] for each in _MOMENTS for length in (10, 16, 26)),
        *("2020-02-29T01:02:03Z", "2020-02-29T01:02:03.5-03:30", " 1900-01-01 "),
        *("2025-03-04 10:15:00+02", "2025-3-4 9:5:1.1234567 Asia/Tokyo", "2021-02-29"),
    ],
    "stamp string": [f"{each:%d/%m/%Y %H.%M}" for each in _MOMENTS],
    "spelt string": [f"{each:%B} {each.day}, {each:%Y %I:%M %p}" for each in _MOMENTS] + ["soon"],
    "longs array<bigint>": [[], [None, 0], [7, -1, 2**62]],
    "prices array<decimal(6,2)>": [[], [Decimal("0.29"), None, Decimal("-1.10")]],
    "flags array<boolean>": [[], [True, None], [False, True]],
    "days array<date>": [[], [each.date() for each in _MOMENTS[::5]]],
    "moments array<timestamp>": [[None], [each.replace(tzinfo=_UTC) for each in _MOMENTS[::5]]],
    "nested array<array<int>>": [[], [[1], None, []]],
    "v vector": [
        *map(Vectors.dense, ([1, 9, 3], [NAN, -1, 2.5])),
        *(Vectors.sparse(3, entries) for entries in ({}, {1: -2.0}, {0: 1.0, 1: 9.0, 2: 3.0})),
    ],
    "ints array<int>": [[], [None], [3, None, -1], [2, 2, 0]],
    "doubles array<double>": [[], [NAN, 1.0], [-0.0, 0.0], [0.0, None, -0.0], [2.5, -INF]],
    "texts array<string>": [[], ["b", None, "a"], ["é", "z"]],
    "zone string": ["Asia/Kolkata", "UTC", "America/New_York"],
    "items array<struct<price:double,tag:string>>": [[], [(2.5, "a"), None, (None, "b")], [(NAN, None)]],
    "counts map<string,int>": [{}, {"a": 1, "A": 2, "b": None}, {"ab": -3, "": 0}],
    "names map<int,string>": [{}, {1: "a", -4: None, 0: "é"}],
}
NAMES = [key.split()[0] for key in VALUES]
ROWS = 60

# Capitals stand for an expression of that kind. After "=>" is Spark's spelling, where that differs.
# A leading "#" marks an integer that Spark holds in fewer than 64 bits, which its spelling widens.
_FORMS = {
    "I": "#i; #tiny; l; #2; #-3; #0; #size(ints); #size(v); #size(nested); #array_min(ints); I + I; I - I; I * I; "
    "I + big; abs(I); - I; + I; I % I; I div I; I - I * I % I; I div I * I; round(I, -1); least(I, I); coalesce(I, I); "
    "nullif(I, D); if(B, I, I); #length(S); floor(D); ceil(D); #floor(M); #floor(M / 0.1); unix_seconds(T); "
    "#datediff(Y, Y); #cast(B as int); #cast(digits as int); #cast(I as tinyint); cast(D as bigint); "
    "#try_cast(digits as tinyint); #cast(m as int); #year(Y); #quarter(Y); #month(T); #day(T); #dayofweek(Y); "
    "#dayofyear(Y); #weekofyear(Y); #hour(T); #minute(T); #second(T); #hour(wall); #day(wall); "
    "#ints[cast(I % 4 as int)]; #ints[0]; "
    "#element_at(ints, -1); #counts[S]; #counts['a']; #element_at(counts, 'A'); #size(counts); "
    "#size(items.tag); #size(split(S, 'a|X')); element_at(longs, cast(I % 2 as int) * 2 + 1)",
    "D": "d; e; cast(M as double); 1.5D; pi(); array_max(doubles); array_min(doubles); array_max(v); array_min(v); "
    "cast(digits as double); D + I; D + 0.1; coalesce(D - F, D); D * D; D / D; I / I; D % D; abs(D); - D; sign(D); "
    "sqrt(D); round(D); round(D, 2); round(D, -1); greatest(D, I); least(D, D, D); nanvl(D, I); coalesce(D, D); "
    "nullif(D, D); v[1]; items[0].price; array_max(items.price); atan2(D, D) => double(float(atan2(D, D))); "
    "pow(D, 2); case when B then D when B then I end; case I when 1 then D when D then D else D end",
    "F": "f; F + F; F * F; abs(F); least(F, F); round(F, 1); nanvl(F, F)",
    "M": "m; 0.1; -0.70; array_max(prices); M + M; M - n; M * n; 1.1 * M; M % M; - M; round(M, 1); coalesce(M, n); "
    "if(B, M, 3); prices[0] * 3",
    "S": "s; t; 'a'; 'é\\'${x}' => concat('é\\'$', '{x}'); array_max(texts); lower(S); upper(S); trim(S); "
    "concat(S, S); S || I; S || S; substring(S, i); substring(S, i, l % 5); substring(S, -2, 1); replace(S, S, S); "
    "replace(S, 'a'); replace(S, 'a', 'bc'); if(B, S, null); cast(Y as string); cast(S as string); cast(m as string); "
    "greatest(S, S); case S when S then S end; texts[cast(I % 3 as int)]; items.tag[2]; "
    "names[cast(I % 5 as int)]; split(S, ' ')[1]; "
    "element_at(split(S, '[aX]'), -1); regexp_extract(S, '(a+) ?([^a])?', 2); regexp_extract(S, '^.(.)'); "
    "regexp_replace(S, '(a)|😀', '<$1>'); regexp_replace(S, '[^a-z]+$', '')",
    "B": "b; c; true; array_min(flags); isnan(D); D is null; S is not null; B is null; v is null; B is not true; "
    "D < D; D = D; D <= I; I > I; S >= S; S != S; D <=> D; M = M; M < M; T < Y; B = B; B < B; B = B < B; "
    "I is distinct from I; B and B; B or B; B or B and B; not B; not B = B; D in (0, 1.0, D); I not in (1, null); "
    "D in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) => D + 0 in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11); "
    "D between I and D; B not between B and B; Y > '2018-01-01'; startswith(S, S); endswith(S, S); contains(S, S); "
    "array_contains(ints, I); array_contains(ints, D); array_contains(doubles, D); array_contains(v, D); "
    "array_contains(texts, S); array_contains(days, Y); array_contains(flags, B); S like 'a%'; S not like '%_ _%'; "
    "S rlike '^[a-z]{2}'; counts is null; array_contains(split(S, 'X'), S); array_contains(items.tag, S)",
    "Y": "day; array_max(days); to_date(iso); to_date(wall); to_date(stamp, 'dd/MM/yyyy HH.mm'); to_date(T); "
    "least(Y, Y); date_add(Y, n); date_add(Y, cast(I % 999 as int)); days[1]",
    "T": "at; array_min(moments); to_timestamp(iso); to_timestamp(stamp, 'dd/MM/yyyy HH.mm'); to_timestamp(Y); "
    "to_timestamp(spelt, 'MMMM d, yyyy hh:mm a'); coalesce(T, Y); timestamp_seconds(abs(I) % 9999999999); "
    "timestamp_seconds(least(abs(D), 1e9)); cast(wall as timestamp); moments[1]; from_utc_timestamp(T, zone); "
    "from_utc_timestamp(T, 'Europe/Rome'); date_trunc('year', T); date_trunc('quarter', Y); date_trunc('MONTH', T); "
    "date_trunc('week', T); date_trunc('day', T); date_trunc('hour', T); date_trunc('minute', wall); "
    "date_trunc('second', T)",
}
_KIND = re.compile(r"(?<![\w'])[IDFMSBYT](?![\w'])")
COLUMN = re.compile(rf"(?<![\w'])({'|'.join(NAMES)})\b(?![('])(?!, yyyy)")
# A scalar column, and the columns whose elements can stand in for it.
_ELEMENTS = {"d": ["doubles", "v"], "l": ["longs"], "s": ["texts"], "m": ["prices"], "at": ["moments"]}


class Case(NamedTuple):
    ours: str
    sparks: str
    """For Spark with ANSI mode off, and with each Vector as an array."""
    each_of: str | None
    """The column whose elements `_` stands for."""


def _spellings(form):
    return [form[1:], f"bigint({form[1:]})"] if form.startswith("#") else form.split(" => ")


FORMS = {kind: [_spellings(form) for form in forms.split("; ")] for kind, forms in _FORMS.items()}


def frame(spark):
    """The column `id` numbers the rows."""
    scalars = ", ".join(f"`{name}` {ddl}" for name, ddl in map(str.split, VALUES))
    schema = spark.createDataFrame([], f"{scalars.replace('vector', 'int')}, id int").schema
    fields = [type(field)("v", VectorUDT()) if field.name == "v" else field for field in schema]
    draw = random.Random(1)
    rows = [[None if draw.random() < 0.1 else draw.choice(own) for own in VALUES.values()] for _ in range(ROWS)]
    return spark.createDataFrame([(*row, at) for at, row in enumerate(rows)], type(schema)(fields))


def _filled(draw, forms, form, depth):
    """The form in our spelling and in Spark's, with the same random operands."""
    operands = []
    for kind in _KIND.findall(form[0]):
        choices = [each for each in forms[kind] if depth or not _KIND.search(each[0])]
        operands.append(_filled(draw, forms, draw.choice(choices), max(depth - 1, 0)))
    spellings = []
    for side in (0, -1):
        waiting = iter(operands)
        spellings.append(_KIND.sub(lambda _: next(waiting)[side], form[side]))  # noqa: B023
    return spellings


def _case(draw, forms, kind, form):
    ours, sparks = _filled(draw, forms, form, draw.randrange(3))
    sparks = f"double({sparks})" if kind == "M" else sparks
    scalars = [name for name in COLUMN.findall(ours) if name in _ELEMENTS]
    if not scalars or draw.random() < 0.75:
        return Case(ours, sparks, None)
    ours, sparks = (COLUMN.sub(lambda name: "_" if name[0] == scalars[0] else name[0], text) for text in (ours, sparks))
    each_of = draw.choice(_ELEMENTS[scalars[0]])
    return Case(ours, f"transform({each_of}, _ -> {sparks})", each_of)


def cases(seed, forms=FORMS):
    """For each form that can read a column, some tries. Without brackets, many get an operand of a wrong type."""
    draw = random.Random(seed)
    for kind, own in forms.items():
        for form in own:
            if _KIND.search(form[0]) or COLUMN.search(form[0]):
                tries = (_case(draw, forms, kind, form) for _ in range(100))
                yield (each for each in tries if each.each_of or COLUMN.search(each.ours))
