"""Seeded rows, and random expressions over them, each with Spark SQL that should give the same."""

import datetime
import random
import re
from decimal import Decimal

from tests.helpers import INF, NAN
from tests.reference import float32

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
    "l bigint": [0, 1, -1, 7, -25, 10**9, 2**53 + 1],
    "big bigint": [2**63 - 1, -(2**63), 5],
    "d double": _DOUBLES,
    "e double": _DOUBLES,
    "f float": list(map(float32, _DOUBLES)),
    "m decimal(6,2)": list(map(Decimal, ("0.10", "-2.50", "0.00"))),
    "s string": _TEXTS,
    "t string": _TEXTS,
    "b boolean": [True, False],
    "day date": [each.date() for each in _MOMENTS] + [datetime.date(2024, 2, 29), datetime.date(2100, 12, 31)],
    "at timestamp": [each.replace(tzinfo=_UTC) for each in _MOMENTS],
    "wall timestamp_ntz": _MOMENTS,
    "iso string": [
        *(str(each)[:length] for each in _MOMENTS for length in (10, 16, 26)),
        *("2020-02-29T01:02:03Z", "2020-02-29T01:02:03.5-03:30", " 1900-01-01 "),
    ],
    "stamp string": [f"{each:%d/%m/%Y %H.%M}" for each in _MOMENTS],
    "ints array<int>": [[], [None], [3, None, -1], [2, 2, 0]],
    "doubles array<double>": [[], [NAN, 1.0], [-0.0, 0.0], [0.0, None, -0.0], [2.5, -INF]],
    "texts array<string>": [[], ["b", None, "a"], ["é", "z"]],
}
SCHEMA = ", ".join(f"`{name}` {ddl}" for name, ddl in map(str.split, VALUES))
ROWS = 120

# Capitals stand for an expression of that kind. After "=>" is Spark's spelling, where that differs.
_FORMS = {
    "I": "i => bigint(i); l; 2 => 2L; -3 => -3L; 0 => 0L; size(ints) => bigint(size(ints)); array_min(ints) => "
    "bigint(array_min(ints)); (I + I); (I - I); (I * I); (I + big); abs(I); (- I); (I % I) => (I % nullif(I, 0)); "
    "(I div I) => (I div nullif(I, 0)); round(I, -1); least(I, I); coalesce(I, I); nullif(I, D); if(B, I, I); "
    "length(S) => bigint(length(S)); floor(least(abs(D), 1e9)); ceil(greatest(least(D, 9), -9)); unix_seconds(T); "
    "datediff(Y, Y) => bigint(datediff(Y, Y)); cast(B as int) => bigint(B); "
    + "; ".join(
        f"{part}({kind}) => bigint({part}({kind}))"
        for part, kind in zip(
            [
                "year",
                "quarter",
                "month",
                "day",
                "dayofweek",
                "dayofyear",
                "weekofyear",
                "hour",
                "minute",
                "second",
                "hour",
                "day",
            ],
            ["Y", "Y", "T", "T", "Y", "Y", "Y", "T", "T", "T", "wall", "wall"],
            strict=True,
        )
    ),
    "D": "d; e; m => double(m); 1.5 => 1.5D; pi(); array_max(doubles); array_min(doubles); (D + I); (D - F); (D * D); "
    "(D / D) => try_divide(D, D); (I / I) => try_divide(I, I); (D % D) => (D % nullif(D, 0)); abs(D); (- D); sign(D); "
    "sqrt(D); round(D); round(D, 2); round(D, -1); greatest(D, I); least(D, D, D); nanvl(D, I); coalesce(D, D); "
    "nullif(D, D); pow(D, 2); case when B then D when B then I end; case I when 1 then D else D end",
    "F": "f; (F + F); (F * F); abs(F); least(F, F); round(F, 1); nanvl(F, F)",
    "S": "s; t; 'a'; 'é\\'${x}' => concat('é\\'$', '{x}'); "
    "array_max(texts); lower(S); upper(S); trim(S); concat(S, S); (S || I); "
    "substring(S, i); substring(S, i, l % 5); substring(S, -2, 1); replace(S, S, S); "
    "replace(S, 'a'); if(B, S, null); cast(Y as string); greatest(S, S)",
    "B": "b; true; isnan(D); (D is null); (S is not null); (D < D); (D = D); (D <= I); (I > I); (S >= S); (S != S); "
    "(D <=> D); (T < Y); (B and B); (B or B); (not B); (D in (0, 1.0, D)) => (D in (0D, 1D, D)); (I not in (1, null)); "
    "(D in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)) => (D + 0 in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)); "
    "(D between I and D); (Y > '2018-01-01'); startswith(S, S); endswith(S, S); contains(S, S); "
    "array_contains(ints, I); array_contains(ints, D); array_contains(doubles, D); array_contains(texts, S)",
    "Y": "day; to_date(iso); to_date(wall); to_date(stamp, 'dd/MM/yyyy HH.mm'); to_date(T); least(Y, Y)",
    "T": "at; to_timestamp(iso); to_timestamp(stamp, 'dd/MM/yyyy HH.mm'); to_timestamp(Y); coalesce(T, Y); "
    "timestamp_seconds(I % 9999999999); timestamp_seconds(least(abs(D), 1e9)); cast(wall as timestamp)",
}
_KIND = re.compile(r"(?<![\w'])[IDFSBYT](?![\w'])")
FORMS = {kind: [form.split(" => ") for form in forms.split("; ")] for kind, forms in _FORMS.items()}


def rows():
    draw = random.Random(1)
    return [tuple(None if draw.random() < 0.1 else draw.choice(own) for own in VALUES.values()) for _ in range(ROWS)]


def filled(draw, form, depth):
    """The form in our spelling and in Spark's, with the same random operands."""
    operands = []
    for kind in _KIND.findall(form[0]):
        choices = [each for each in FORMS[kind] if depth or not _KIND.search(each[0])]
        operands.append(filled(draw, draw.choice(choices), max(depth - 1, 0)))
    spellings = []
    for side in (0, -1):
        waiting = iter(operands)
        spellings.append(_KIND.sub(lambda _: next(waiting)[side], form[side]))  # noqa: B023
    return spellings


def expressions(seed):
    """One for each form."""
    draw = random.Random(seed)
    made = [filled(draw, form, draw.randrange(3)) for forms in FORMS.values() for form in forms]
    names = [name.split()[0] for name in VALUES]
    named = re.compile(rf"(?<![\w'])({'|'.join(names)})\b(?![('])")
    return [pair for pair in made if named.search(pair[0])]
