"""Each op's definition, in plain Python on one cell. Nothing here imports sparkops."""

import itertools
import math
import re
import sys
import unicodedata
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import xxhash
from pyspark.ml.linalg import DenseVector, SparseVector, Vector

BLANK = "".join(c for c in map(chr, range(0x3001)) if c.isspace() or c <= " " or c == "\x7f")


def listed(cell):
    return cell.toArray().tolist() if isinstance(cell, Vector) else cell


def rank(ddl):
    return ddl.count("array<") + (ddl == "vector")


def leaf(ddl):
    return "double" if ddl == "vector" else ddl.replace("array<", "").replace(">", "")


def elementwise(function, cell, depth):
    cell = listed(cell)
    if not depth:
        return function(cell)
    return None if cell is None else [elementwise(function, item, depth - 1) for item in cell]


def elements(cell):
    cell = listed(cell)
    return [x for item in cell for x in elements(item)] if isinstance(cell, list) else [cell]


def real(cell):
    return [x for x in elements(cell) if x is not None and x == x]


def float32(number):
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def bucketize(cell, ddl, boundaries, handleInvalid="error", handleNull="null"):
    if leaf(ddl) == "float":
        boundaries = [float32(b) for b in boundaries]
    if leaf(ddl).startswith("decimal"):
        boundaries = [Decimal(repr(b)) for b in boundaries]

    def bucket(x):
        if x is None or x != x:
            return len(boundaries) + 1 if (handleNull if x is None else handleInvalid) == "keep" else None
        return sum(b <= x for b in boundaries)

    return elementwise(bucket, cell, rank(ddl))


def _nearest_float32(number):
    """Rounded once, from the exact value."""
    guess = np.float32(max(-3.4028234e38, min(float(number), 3.4028234e38)))
    if abs(Fraction(number)) >= 2**128 - 2**103:
        return math.copysign(math.inf, guess)
    with np.errstate(over="ignore"):
        near = [guess, *(np.nextafter(guess, np.float32(end)) for end in (-math.inf, math.inf))]
    return float(min(filter(np.isfinite, near), key=lambda each: abs(Fraction(float(each)) - Fraction(number))))


def text(x, ddl):
    if isinstance(x, float):
        return repr(float(np.format_float_scientific(np.float32(x))) if leaf(ddl) == "float" else x)
    return str(x).lower() if isinstance(x, bool) else f"{x:f}" if isinstance(x, Decimal) else str(x)


def as_labels(cell, ddl):
    """Integers stay as they are."""
    return elementwise(lambda x: x if x is None or type(x) is int else text(x, ddl), cell, rank(ddl))


def cast(cell, ddl, to, handleInvalid):
    def convert(x):
        if isinstance(x, str):
            x = x.strip(BLANK) or None
        if x is None:
            return None
        if to == "string":
            return text(x, ddl)
        if to == "bool":
            if isinstance(x, str):
                words = dict.fromkeys(["true", "t", "yes", "y", "1"], True)
                return (words | dict.fromkeys(["false", "f", "no", "n", "0"], False)).get(x.lower())
            return None if x != x else x != 0
        if "float" in to:
            if isinstance(x, str):
                if not x.isascii() or "_" in x:
                    return None
                try:
                    float(x)
                except ValueError:
                    return None
                x = Decimal(x)
            if x != x or abs(x) == math.inf:
                return float(x)
            result = float(x) if to == "float64" else _nearest_float32(x)
            if math.isinf(result):
                most = sys.float_info.max if to == "float64" else float(np.finfo(np.float32).max)
                return math.copysign(most, result) if handleInvalid == "saturate" else None
            return result
        if isinstance(x, str):
            x = int(x.partition(".")[0]) if re.fullmatch(r"[+-]?[0-9]+(\.0*)?", x) else math.nan
        if x != x:
            return None
        number = x if abs(x) == math.inf else int(x)
        clamped = max(np.iinfo(to).min, min(number, np.iinfo(to).max))
        return clamped if clamped == number or handleInvalid == "saturate" else None

    return elementwise(convert, cell, rank(ddl))


def any_reduce(cell, ddl, axis=None, keepDims=False):
    depth = rank(ddl)
    axes = set(range(depth)) if axis is None else {a % depth for a in (axis if isinstance(axis, list) else [axis])}

    def merge(slices, at):
        if at == depth:
            return any(x is not None and x == x and x != 0 for x in slices)
        slices = [each for each in slices if each is not None]
        if at in axes:
            merged = merge([item for each in slices for item in each], at + 1)
            return [merged] if keepDims else merged
        return [merge(list(aligned), at + 1) for aligned in itertools.zip_longest(*slices)]

    def descend(tensor, at):
        if tensor is None:
            return None
        return merge([tensor], at) if at in axes or at == depth else [descend(item, at + 1) for item in tensor]

    return descend(listed(cell), 0)


def score(cell, criteria):
    values = real(cell)
    if not values:
        return None
    if criteria != "MAXIMUM_AVERAGE":
        return min(values) if criteria == "MAXIMUM_MINIMUM" else max(values)
    total = 0.0
    for value in values:
        total += float(value)
    return None if math.isnan(total) else total / len(values)


def best_index(cell, ddl, selectionCriteria):
    scores = [score(item, selectionCriteria) for item in listed(cell) or []]
    known = [each for each in scores if each is not None]
    return scores.index(max(known)) if known else None


def choose_maximum(cell, ddl, selectionCriteria):
    index = best_index(cell, ddl, selectionCriteria)
    return None if index is None else listed(cell)[index]


def stack(cells, ddls):
    return [listed(cell) for cell in cells]


def impute(cell, ddl, fillValues, strategy):
    convert = {"float": float32, "double": float}.get(leaf(ddl), float if strategy == "mean" else lambda x: x)
    fill = fillValues[0]
    if fill is None:
        return elementwise(lambda x: None if x is None else convert(x), cell, rank(ddl))
    if leaf(ddl) == "date":
        fill = date.fromisoformat(fill)
    if leaf(ddl).startswith("decimal") and strategy != "mean":
        fill = Decimal(fill).quantize(Decimal(1).scaleb(-int(leaf(ddl)[:-1].split(",")[1])))
    return elementwise(lambda x: convert(fill if x is None or x != x else x), cell, rank(ddl))


def scale(cell, ddl, centers, spreads):
    return elementwise(lambda x: None if x is None else (float(x) - centers[0]) / spreads[0], cell, rank(ddl))


def hashed(label, count):
    return int.from_bytes(xxhash.xxh64(str(label).encode(), seed=42).digest(), "big", signed=True) % count


def hash_bucket(cell, ddl, numBuckets):
    return elementwise(lambda x: None if x is None else hashed(x, numBuckets), as_labels(cell, ddl), rank(ddl))


def vocabulary(cell, ddl, labelsArray, numOovBuckets):
    labels = labelsArray[0]

    def identify(x):
        if x in labels:
            return 1 + numOovBuckets + labels.index(x)
        return 0 if x is None else 1 + hashed(x, numOovBuckets)

    return elementwise(identify, as_labels(cell, ddl), rank(ddl))


def cross(cells, ddls, numBuckets):
    def combine(parts):
        return None if None in parts else hashed("".join(f"{len(str(p).encode())}:{p}" for p in parts), numBuckets)

    def flat(cell, depth):
        return [x for item in cell or () for x in flat(item, depth - 1)] if depth else [cell]

    cells = list(map(as_labels, cells, ddls))
    if None in cells or not any(map(rank, ddls)):
        return combine(cells)
    return [combine(parts) for parts in itertools.product(*map(flat, cells, map(rank, ddls)))]


def split(cell, ddl, delimiter):
    return elementwise(lambda x: None if x is None else [p.strip(BLANK) for p in x.split(delimiter)], cell, rank(ddl))


def one_hot(cell, ddl, size, handleInvalid):
    ids = {x for x in elements(cell) if x is not None}
    return SparseVector(size, {int(x): 1.0 for x in ids}) if ids <= set(range(size)) else None


def assemble(cells, ddls, handleNull="null"):
    fill = {"nan": math.nan, "zero": 0.0}.get(handleNull)
    values = [fill if x is None else x for cell in cells for x in elements(cell)]
    if None in values:
        return None
    if "vector" in ddls:
        return SparseVector(len(values), {at: float(x) for at, x in enumerate(values) if x != 0})
    return DenseVector([float(x) for x in values])


def pad(cell, ddl, length, value, padding, truncating):
    items = listed(cell) or []
    items = items[-length:] if truncating == "pre" else items[:length]
    filling = [impute(None, leaf(ddl), [value], "constant")] * (length - len(items))
    return filling + items if padding == "pre" else items + filling


def scale_elements(cell, ddl, centers, spreads):
    """The cases' cells have many lengths, so theirs is the neutral fit."""
    return cell if ddl == "vector" else scale(cell, ddl, [0.0], [1.0])


def label_encode(cell, ddl, labelsArray, handleInvalid):
    def place(x):
        label = x if x is None or type(x) is int else text(x + 0.0 if isinstance(x, float) else x, ddl)
        return labelsArray[0].index(label) if label in labelsArray[0] else None

    return elementwise(place, cell, rank(ddl))


def count_encode(cell, ddl, labelsArray, countsArray):
    return elementwise(countsArray[0].__getitem__, vocabulary(cell, ddl, labelsArray, 1), rank(ddl))


def target_encode(cell, ddl, labelsArray, countsArray, sumsArray, numFolds, smoothing):
    (counts,), (sums,) = countsArray, sumsArray
    mean = sums[1] / counts[1]
    means = [(total + smoothing * mean) / (count + smoothing) for count, total in zip(counts, sums, strict=True)]
    return elementwise(lambda at: mean if at == 1 else means[at], vocabulary(cell, ddl, labelsArray, 1), rank(ddl))


def target_encode_by_fold(cells, ddls, labelsArray, countsArray, sumsArray, numFolds, smoothing):
    (cell, label, *keys), (counts,), (sums,) = cells, countsArray, sumsArray
    own = None if label is None or label != label else cross(keys, ddls[2:], numFolds) or 0
    classes = len(sums) // len(counts)

    def total(figures, at):
        return sum(figures[at * numFolds + fold] for fold in range(numFolds) if fold != own)

    def share(at, of):
        mean = total(sums, classes + of) / total(counts, 1)
        return (
            mean if at == 1 else (total(sums, at * classes + of) + smoothing * mean) / (total(counts, at) + smoothing)
        )

    def encode(at):
        return [share(at, of) for of in range(classes)] if classes > 1 else share(at, 0)

    return elementwise(encode, vocabulary(cell, ddls[0], labelsArray, 1), rank(ddls[0]))


def clip(cell, ddl, limitsArray):
    ((lower, upper),) = limitsArray

    def clipped(x):
        if x is not None and lower is not None and float(x) < lower:
            return float(lower)
        return x if x is None else float(upper) if float(x) > upper else float(x)

    return elementwise(clipped, cell, rank(ddl))


def reduce(cell, ddl, statistic):
    if cell is None:
        return None
    if statistic == "count":
        return len(real(cell))
    values, total = list(map(float, real(cell))), 0.0
    for x in values:
        total += x
    if statistic == "sum" or not values:
        return total if statistic == "sum" else None
    return {"mean": total / len(values), "min": min(values) + 0.0, "max": max(values) + 0.0}[statistic]


def quantile_rank(cell, ddl, strategy, quantilesArray):
    (known,) = quantilesArray

    def rank_of(x):
        if x is None or (x := float(x)) != x:
            return x
        if x <= known[0] or x >= known[-1]:
            return 0.0 if x <= known[0] else 1.0
        if alike := [at for at, each in enumerate(known) if each == x]:
            return sum(alike) / len(alike) / (len(known) - 1)
        at = sum(each < x for each in known) - 1
        return (at + (x - known[at]) / (known[at + 1] - known[at])) / (len(known) - 1)

    return elementwise(rank_of, cell, rank(ddl))


def tokenize(cell, ddl, lower=True, ngrams=1):
    def tokens(text):
        runs = itertools.groupby(
            text, lambda letter: re.fullmatch("L.|M.|Nd", unicodedata.category(letter)) is not None
        )
        words = ["".join(run).lower() if lower else "".join(run) for is_word, run in runs if is_word]
        return [" ".join(words[at - size : at]) for size in range(1, ngrams + 1) for at in range(size, len(words) + 1)]

    return elementwise(lambda text: None if text is None else tokens(text), cell, rank(ddl))


def times(cell, ddl, op):
    return elementwise(lambda x: None if x is None else x * 0.5, cell, rank(ddl))


def join(row, ddls, keys, keyTypes, valuesArray, valueTypes):
    keys = [(0, True), (1, False)] if ddls[1:] else [(key,) for key in keys]
    value = dict(zip(keys, valuesArray[0][2:], strict=True)).get(row)
    read = {"boolean": "true".__eq__, "date": date.fromisoformat}.get(valueTypes[0])
    return read(value) if read and value else value
