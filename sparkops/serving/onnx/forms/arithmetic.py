"""An Expression's functions of numbers, as `ops/expression/numbers.py` defines them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sparkops.ops.expression.numbers import EXACT_DIGITS, LEAST, RESCALE, SPLITTER
from sparkops.serving.onnx.forms.numbers import as_float32, truncated
from sparkops.serving.onnx.graph import DOUBLE, INT, Mask, Tensor, where

LONG_TO_ROUND = "gives round a number of 15 to 18 digits, whose ties ONNX cannot tell. Round to fewer decimals."


class Outcome(NamedTuple):
    values: Tensor
    null: Mask = None
    overflow: Mask = None


def _if_integer(x: Tensor, overflow: Callable[[], Tensor]) -> Mask:
    return overflow() if x.dtype == INT else None


def _add(a: Tensor, b: Tensor) -> Outcome:
    return Outcome(a + b, None, _if_integer(a, lambda: (a ^ (a + b)) & (b ^ (a + b)) < 0))


def _subtract(a: Tensor, b: Tensor) -> Outcome:
    return Outcome(a - b, None, _if_integer(a, lambda: (a ^ b) & (a ^ (a - b)) < 0))


def _multiply(a: Tensor, b: Tensor) -> Outcome:
    return Outcome(
        a * b, None, _if_integer(a, lambda: abs(a.cast(DOUBLE) * b.cast(DOUBLE) - (a * b).cast(DOUBLE)) > 2.0**62)
    )


def _remainder(a: Tensor, b: Tensor) -> Outcome:
    if a.dtype != INT:
        return Outcome(a.apply("Mod", b, fmod=1), b.equals(0))
    divisor = where(b.equals(0) | b.equals(-1), 1, b)  # ONNX Runtime's fmod of integers goes through doubles.
    return Outcome(a - a / divisor * divisor, b.equals(0))


def _quotient(a: Tensor, b: Tensor) -> Outcome:
    overflow = a.equals(LEAST) & b.equals(-1)
    return Outcome(a / where(b.equals(0) | overflow, 1, b), b.equals(0), overflow)


def _to_integer(x: Tensor) -> Outcome:
    values, overflow = truncated(x)
    return Outcome(values, None, overflow)


def _rounded_at_any_size(x: Tensor) -> Tensor:
    def split(values: Tensor) -> Tensor:
        return values * SPLITTER - (values * SPLITTER - values)

    result = where(split(x).is_nan(), split(x / RESCALE) * RESCALE, split(x))
    return where(result.is_nan(), x, result)


def _power(a: Tensor, b: Tensor) -> Outcome:
    is_nan_in_java = abs(a).equals(1) & ~(abs(b) < math.inf)
    return Outcome(_rounded_at_any_size(where(is_nan_in_java, math.nan, a.apply("Pow", b))))


def _exp(x: Tensor) -> Outcome:
    """ONNX Runtime 1.20 stops short of a double's range, here and in Log."""
    root = (x / 2).apply("Exp")
    return Outcome(_rounded_at_any_size(where(abs(x) > 700, root * root, x.apply("Exp"))))


def _log(x: Tensor) -> Tensor:
    return where(x < 1e-300, (x * RESCALE).apply("Log") - math.log(RESCALE), x.apply("Log"))


def _log1p(x: Tensor) -> Outcome:
    """The quotient undoes the rounding of `x + 1`."""
    near = x + 1
    exact = where(near.equals(1) | near.equals(math.inf), x, _log(near) * (x / (near - 1)))
    return Outcome(as_float32(exact), x <= -1)


def round_integer(x: Tensor, unit: int) -> Outcome:
    rest = x - x / unit * unit
    return _add(x - rest, where(abs(rest) * 2 >= unit, rest.apply("Sign") * unit, 0))


def round_double(x: Tensor, decimals: int) -> Outcome:
    """Its `overflow` marks the values that only their digits can decide."""
    up, down = 10.0 ** max(decimals, 0), 10.0 ** max(-decimals, 0)
    units = (abs(x) * up / down).apply("Floor")
    units += (abs(x) >= (units + 0.5) * down / up).cast(DOUBLE)
    size, is_long = units * down / up, ~(units < 1e14)
    has_no_more_digits = x.equals(x.apply("Floor")) & (decimals >= 0)
    rounded = where(x < 0, -size, size).with_one_zero()
    return Outcome(where(is_long, x, rounded), None, is_long & (units < 1e18) & ~has_no_more_digits)


def snap(x: Tensor, scale: int) -> Outcome:
    snapped = ((x * 10.0**scale).apply("Round") / 10.0**scale).with_one_zero()
    return Outcome(where(abs(x) < 10.0 ** (EXACT_DIGITS - scale), snapped, x))


WITH_VALUE: dict[str, Callable[[Tensor, int], Outcome]] = {
    "round": round_double,
    "round integer": round_integer,
    "snap": snap,
}
FUNCTIONS: dict[str, Callable[..., Outcome]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": lambda a, b: Outcome(a / b, b.equals(0)),
    "%": _remainder,
    "div": _quotient,
    "negate": lambda x: Outcome(-x, None, _if_integer(x, lambda: x.equals(LEAST))),
    "abs": lambda x: Outcome(abs(x), None, _if_integer(x, lambda: x.equals(LEAST))),
    "sign": lambda x: Outcome(where(x > 0, 1.0, where(x < 0, -1.0, x))),
    "floor": lambda x: _to_integer(x.apply("Floor")),
    "ceil": lambda x: _to_integer(x.apply("Ceil")),
    "rint": lambda x: Outcome(x.apply("Round")),
    "convert": lambda x: Outcome(x.cast(DOUBLE)),
    "narrow": Outcome,
    "not": lambda x: Outcome(~x),
    "sqrt": lambda x: Outcome(x.apply("Sqrt")),
    "square": lambda x: Outcome(x * x),
    "exp": _exp,
    "pow": _power,
    "ln": lambda x: Outcome(as_float32(_log(x)), x <= 0),
    "log2": lambda x: Outcome(as_float32(_log(x) / math.log(2)), x <= 0),
    "log10": lambda x: Outcome(as_float32(_log(x) / math.log(10)), x <= 0),
    "log1p": _log1p,
    "log": lambda base, x: Outcome(as_float32(_log(x) / _log(base)), (base <= 0) | (x <= 0)),
}
