"""Seeded cells of every type, rich in the values that break things."""

import random
from datetime import date
from decimal import Decimal

from pyspark.ml.linalg import DenseVector, SparseVector

from tests.contract.reference import float32
from tests.helpers import INF, NAN

_FLOATS = [
    *(0.0, -0.0, NAN, NAN, INF, -INF, 0.1, 0.2, 0.3, 0.30000000000000004, 0.7, 0.6999999999999999, 1.0, 2.0, -1.5),
    *(127.9, 128.0, -128.9, 255.5, 2.0**31, 2.0**63, -(2.0**63), 1e16, -1e16, 1e15, 1e-4, 1e-5, 2e-3, 1e23),
    *(123456789012.0, 3.4028235e38, 3.4028235677973366e38, 1e300, 5e-324),
]
_INTEGERS = [0, 0, 1, 2, 3, -1, 10, -127, 127, -128]
_TEXTS = [
    *("", " ", "a", "b", "A", "é", "😀", "a😀bc", " a | b ,c", "|", "a||", "x" * 31, "y" * 32, "🙂z" * 23, "'`${x}\\"),
    *(
        "1",
        "0",
        "-0",
        "+7",
        "007",
        " 12 ",
        "\u00a012\t",
        "260.0",
        "5.",
        "1.5",
        ".5",
        ".",
        "-",
        "+-1",
        "1e3",
        "1E-2",
        "1e",
    ),
    *("1d", "1f", "0x10", "0x1p3", "1_0", "1,000", "١", "nan", "-NaN", "Inf", "-infinity", "1e999", "1e39", "1e-999"),
    *("9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "1" * 30),
    *("0" * 25 + "1", "1.00000005960464477539062500001", "TRUE", " no", "Y\u2003", "f", "yess", "1\n", "1\x00"),
]
VALUES = {
    "boolean": [True, False, False, False],
    "tinyint": _INTEGERS,
    "smallint": [0, 1, 2],  # Ids.
    "int": [*_INTEGERS, 255, 256, 65535, 65536, 2**31 - 1, -(2**31), 16777217],
    "bigint": [*_INTEGERS, 2**31, 2**53, 2**53 + 1, 2**63 - 1, 2**63 - 101, -(2**63), 1152921573326323713],
    "float": [float32(x) for x in _FLOATS],
    "double": _FLOATS,
    "decimal(10,2)": [Decimal(x) for x in ("0.00", "0.10", "0.70", "0.69", "-0.99", "10.00", "-99999999.99", "128.50")],
    "decimal(38,10)": [
        Decimal(x) for x in ("0E-10", "0.0000000001", "0.7000000000", "9" * 28 + ".0000000001", "-1.5000000000")
    ],
    "string": _TEXTS,
    "date": [date(2024, 2, 29), date(1970, 1, 1), date(1969, 12, 31), date(1900, 1, 1), date(9999, 12, 31)],
}
TYPES = [
    *VALUES,
    *(
        f"array<{name}>"
        for name in ("boolean", "smallint", "int", "bigint", "float", "double", "decimal(10,2)", "string")
    ),
    *(f"array<array<{name}>>" for name in ("boolean", "bigint", "double", "string")),
    *(f"array<array<array<{name}>>>" for name in ("boolean", "float")),
    "array<date>",
    "vector",
]
ROWS = 90


def cell(draw, ddl):
    if draw.random() < 0.08:
        return None
    if ddl == "vector":
        size = draw.randrange(6)
        values = [draw.choice([-1.0, -2.0, 0.0, draw.choice(_FLOATS)]) or 0.0 for _ in range(size)]
        stored = {at: value for at, value in enumerate(values) if draw.random() < 0.6}
        return DenseVector(values) if draw.random() < 0.4 else SparseVector(size, stored)
    if ddl.startswith("array<"):
        return [cell(draw, ddl[6:-1]) for _ in range(draw.randrange(5))]
    return draw.choice(VALUES[ddl])


def cells(ddl):
    draw = random.Random(ddl)
    known = list(VALUES.get(ddl, ()))
    if ddl == "array<array<double>>":  # Near ties: the same numbers summed in another order.
        for _ in range(15):
            row = [draw.random() for _ in range(12)]
            known.append([draw.sample(row, len(row)) for _ in range(4)])
    return known + [cell(draw, ddl) for _ in range(ROWS - len(known))]
