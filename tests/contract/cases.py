"""The contract's cases: a stage, its Params, an input type, and the reference that defines the result."""

import itertools
from dataclasses import dataclass
from datetime import date

import sparkops
from sparkops import ml
from sparkops.ml.base import Combining
from tests.contract import generated, reference
from tests.contract.reference import leaf, rank

NAMES = {ddl: f"x{at}" for at, ddl in enumerate(generated.TYPES)}
CELLS = {ddl: generated.cells(ddl) for ddl in generated.TYPES}
TEXTS = [ddl for ddl in NAMES if leaf(ddl) == "string"]
FLAGS = [ddl for ddl in NAMES if leaf(ddl) == "boolean"]
DATES = [ddl for ddl in NAMES if leaf(ddl) == "date"]
NUMBERS = [ddl for ddl in NAMES if ddl not in TEXTS + FLAGS + DATES]
INTEGERS = [ddl for ddl in NUMBERS if "int" in ddl]
CRITERIA = ["MAXIMUM_MINIMUM", "MAXIMUM_AVERAGE", "MAXIMUM_MAXIMUM"]
STORED = {"int8": "tinyint", "int16": "smallint", "int32": "int", "int64": "bigint", "uint8": "smallint"}
STORED |= {"uint16": "int", "bool": "boolean", "string": "string", "float32": "float", "float64": "double"}


def nest(name, depth):
    return "array<" * depth + name + ">" * depth


@dataclass
class Case:
    kind: type
    params: dict
    inputs: str | list
    define: object
    output_type: str
    native: bool = True
    index: bool = False
    jvm: bool = True

    def runs_on(self, engine):
        return {"native": self.native, "jvm": self.jvm}.get(engine, True)

    def stage(self, output, engine="auto"):
        if issubclass(self.kind, Combining):
            return self.kind(inputCols=[NAMES[d] for d in self.inputs], outputCol=output, engine=engine, **self.params)
        if self.kind is ml.JoinModel:
            return self.kind(keyCols=[NAMES[d] for d in self.inputs], outputCols=[output], engine=engine, **self.params)
        if isinstance(self.inputs, list):  # The encoded column, its label, and its keys.
            column, label, *keys = map(NAMES.get, self.inputs)
            return self.kind(
                inputCol=column, outputCol=output, labelCol=label, foldCols=keys, engine=engine, **self.params
            )
        outputs = {"indexCol": output, "outputCol": f"{output}_slice"} if self.index else {"outputCol": output}
        return self.kind(inputCol=NAMES[self.inputs], engine=engine, **outputs, **self.params)

    def expected(self):
        rows = zip(*map(CELLS.get, self.inputs), strict=True) if isinstance(self.inputs, list) else CELLS[self.inputs]
        return [self.define(row, self.inputs, **self.params) for row in rows]


def each(kind, define, types, result, *, native=True, jvm=True, **params):
    return [Case(kind, params, ddl, define, nest(result, rank(ddl)), native, jvm=jvm) for ddl in types]


def bucketize_cases():
    boundaries = [-1e30, -1, 0, 0.1, 0.3, 0.7, 0.7, 2, 10, 2**53 + 1, 2**63 - 1, 1e39]
    yield from each(ml.Bucketize, reference.bucketize, NUMBERS, "int", boundaries=boundaries, handleInvalid="null")
    keep = {"handleInvalid": "keep", "handleNull": "keep"}
    yield from each(ml.Bucketize, reference.bucketize, NUMBERS[:9], "int", boundaries=[0.0], **keep)
    yield from each(ml.Bucketize, reference.bucketize, NUMBERS[:7], "int", boundaries=[1e300], **keep)
    for ddl in ("int", "double", "decimal(10,2)", "array<float>"):
        params = {"boundariesArray": [[]], "handleInvalid": "keep"}
        yield Case(
            ml.DiscretizeModel,
            params,
            ddl,
            lambda x, d, **_: reference.bucketize(x, d, [], "keep"),
            nest("int", rank(ddl)),
        )


def cast_cases(targets):
    sources = [*generated.VALUES, "array<bigint>", "array<float>", "array<array<double>>", *TEXTS[1:], "vector"]
    for to in targets:
        convertible = [*sources, "array<date>"] if to == "string" else [ddl for ddl in sources if ddl != "date"]
        for handling, types in (("null", convertible), ("saturate", ["bigint", "double", "decimal(38,10)", "string"])):
            for case in each(ml.Cast, reference.cast, types, STORED[to], to=to, handleInvalid=handling):
                case.native = to != "string" or leaf(case.inputs) not in ("float", "double")
                yield case


def any_reduce_cases():
    by_rank = [[None], [None, []], [None, 0, -1], [0, 1, 2, [0, 1], [0, 2], [1, -1, 1], []]]
    for ddl in NUMBERS + FLAGS:
        for axis in by_rank[rank(ddl)]:
            for keep in (False, True) if ddl in FLAGS or ddl == "vector" else (False,):
                dropped = rank(ddl) if axis is None else 1 if isinstance(axis, int) else len(set(axis))
                result = nest("boolean", rank(ddl) - (0 if keep else dropped))
                yield Case(ml.AnyReduce, {"axis": axis, "keepDims": keep}, ddl, reference.any_reduce, result)


def choose_maximum_cases():
    for ddl in filter(rank, NUMBERS + FLAGS[:3]):
        for criteria in CRITERIA:
            params = {"selectionCriteria": criteria}
            yield Case(ml.ChooseMaximum, params, ddl, reference.choose_maximum, nest(leaf(ddl), rank(ddl) - 1))
            if criteria == "MAXIMUM_AVERAGE" or ddl == "vector":
                yield Case(ml.ChooseMaximum, params, ddl, reference.best_index, "int", index=True)


def numeric_cases():
    for ddl in NUMBERS:
        widened = nest("float" if leaf(ddl) == "float" else "double", rank(ddl))
        yield Case(ml.ImputeModel, {"fillValues": [0.1], "strategy": "mean"}, ddl, reference.impute, widened)
    for ddl in ("bigint", "double", "array<decimal(10,2)>"):
        params = {"fillValues": [None], "strategy": "mean"}
        yield Case(ml.ImputeModel, params, ddl, reference.impute, nest("double", rank(ddl)))
    for ddl in NUMBERS + TEXTS + FLAGS[:2] + DATES:
        fill = {"string": "it's ${x}", "boolean": True, "date": "2001-02-03"}.get(leaf(ddl), 7)
        params = {"fillValues": [fill], "strategy": "mode"}
        yield Case(ml.ImputeModel, params, ddl, reference.impute, nest(leaf(ddl), rank(ddl)))
    yield from each(ml.ScaleModel, reference.scale, NUMBERS, "double", centers=[0.1], spreads=[4.9])
    params = {"boundariesArray": [[0, 1]], "handleInvalid": "keep"}
    yield Case(ml.DiscretizeModel, params, "float", lambda x, d, **_: reference.bucketize(x, d, [0, 1], "keep"), "int")


def categorical_cases():
    yield from each(ml.HashBucket, reference.hash_bucket, TEXTS + INTEGERS, "int", numBuckets=2**31 - 1)
    many = [f"label {number}" for number in range(1500)]
    for labels, oov in ((["b", "😀", "", "'`${x}\\", "1"], 3), ([*many, "a"], 1), ([], 2)):
        yield from each(ml.VocabularyModel, reference.vocabulary, TEXTS, "int", labelsArray=[labels], numOovBuckets=oov)
    labels = [[2**63 - 1, 0, -1]]
    yield from each(ml.VocabularyModel, reference.vocabulary, INTEGERS, "int", labelsArray=labels, numOovBuckets=5)
    others = {
        "boolean": "true",
        "float": "0.1",
        "double": "-0.0",
        "decimal(38,10)": "0.0000000001",
        "date": "2024-02-29",
    }
    for ddl in [*others, "array<boolean>", "array<float>", "array<date>", "vector"]:
        labels = [[others[leaf(ddl)], "nan", "0.0"]]
        for case in (
            *each(ml.HashBucket, reference.hash_bucket, [ddl], "int", numBuckets=1000),
            *each(ml.VocabularyModel, reference.vocabulary, [ddl], "int", labelsArray=labels, numOovBuckets=3),
        ):
            case.native = leaf(ddl) not in ("float", "double")
            yield case
    for delimiter in ("|", "a", " ,", "😀"):
        yield from each(ml.Split, reference.split, TEXTS[:2], "array<string>", delimiter=delimiter)
    for ddl in ("tinyint", "bigint", "double", "array<int>", "array<array<bigint>>"):
        yield Case(ml.OneHot, {"size": 257, "handleInvalid": "null"}, ddl, reference.one_hot, "vector", native=False)


def combining_cases():
    for ddl in ("bigint", "float", "string", "decimal(10,2)", "date", "array<bigint>", "array<array<double>>"):
        yield Case(ml.Stack, {}, [ddl, ddl], reference.stack, f"array<{ddl}>")
    yield Case(ml.Stack, {}, ["vector", "array<double>"], reference.stack, "array<array<double>>")
    yield Case(ml.Cross, {"numBuckets": 1000}, ["string", "bigint", "tinyint"], reference.cross, "int")
    yield Case(ml.Cross, {"numBuckets": 1000}, ["boolean", "decimal(38,10)", "date"], reference.cross, "int")
    yield Case(ml.Cross, {"numBuckets": 1000}, ["float", "vector"], reference.cross, "array<int>", native=False)
    yield Case(
        ml.Cross, {"numBuckets": 2**31 - 1}, ["bigint", "int", "bigint", "boolean", "bigint"], reference.cross, "int"
    )
    of_integers = ["array<array<bigint>>", "tinyint", "array<boolean>"]
    yield Case(ml.Cross, {"numBuckets": 1000}, of_integers, reference.cross, "array<int>", native=False)
    for handling in ("nan", "zero"):
        parts = ["boolean", "double", "decimal(10,2)"]
        yield Case(ml.Assemble, {"handleNull": handling}, parts, reference.assemble, "vector", native=False)
    arrays = ["array<string>", "int", "array<bigint>"]
    yield Case(ml.Cross, {"numBuckets": 1000}, arrays, reference.cross, "array<int>", native=False)
    for parts in (
        ["double", "vector", "bigint"],
        ["boolean", "array<array<double>>", "decimal(10,2)"],
        ["float", "int"],
    ):
        yield Case(ml.Assemble, {}, parts, reference.assemble, "vector", native=False)


def sequence_cases():
    for ddl in filter(lambda ddl: rank(ddl) == 1, NAMES):
        value = {"string": "it's", "boolean": True, "date": "2001-02-03"}.get(leaf(ddl), 7)
        for ends in (("post", "pre"), ("pre", "post")):
            params = {"length": 3, "value": value, "padding": ends[0], "truncating": ends[1]}
            yield Case(ml.Pad, params, ddl, reference.pad, nest(leaf(ddl), 1), jvm=False)
    for ddl, result in (("vector", "vector"), ("array<float>", "array<double>"), ("array<bigint>", "array<double>")):
        yield Case(
            ml.ScaleModel, {"centers": [[]], "spreads": [[]]}, ddl, reference.scale_elements, result, native=False
        )
    expr = "if(_ < 0, null, _ / 2)"

    def halved(cell, ddl, expr):
        return reference.elementwise(lambda x: None if x is None or x < 0 else float(x) / 2, cell, rank(ddl))

    yield from each(ml.Expression, halved, NUMBERS, "double", jvm=False, expr=expr)

    def trimmed(cell, ddl, expr):
        return reference.elementwise(lambda x: x and x.strip(" "), cell, rank(ddl))

    yield from each(ml.Expression, trimmed, TEXTS[:1], "string", jvm=False, expr="trim(_)")


def encoding_cases():
    labels = {"string": ["", "a", "😀"], "bigint": [-1, 0, 2**63 - 1], "tinyint": [-1, 2, 300], "date": ["1970-01-01"]}
    labels |= {"double": ["-inf", "0.0", "0.1"], "float": ["0.1"], "boolean": ["false"], "decimal(10,2)": ["0.70"]}
    for ddl in [*labels, "array<array<string>>", "vector"]:
        own, has_text = [labels[leaf(ddl)]], leaf(ddl) not in ("float", "double")
        params = {"labelsArray": own, "handleInvalid": "null"}
        yield from each(ml.LabelEncodeModel, reference.label_encode, [ddl], "int", jvm=False, **params)
        params = {"labelsArray": own, "countsArray": [[3, 9, 2**40, 1, 2][: len(own[0]) + 2]]}
        yield from each(ml.CountEncodeModel, reference.count_encode, [ddl], "bigint", native=has_text, **params)
        params |= {"sumsArray": [[0.1, 4.0, -7.0, 1.0, 0.0][: len(own[0]) + 2]], "numFolds": 1, "smoothing": 2.5}
        yield from each(ml.TargetEncodeModel, reference.target_encode, [ddl], "double", native=has_text, **params)
    for classes, inputs in (
        (1, ["string", "double", "tinyint", "date"]),
        (1, ["array<array<string>>", "boolean", "float", "decimal(10,2)"]),
        (3, ["string", "tinyint", "string"]),
        (3, ["array<string>", "float", "boolean", "smallint"]),
    ):
        params = {"labelsArray": [labels["string"]], "countsArray": [[at % 4 + 1 for at in range(15)]], "numFolds": 3}
        params |= {"sumsArray": [[at * at % 7 / 4 for at in range(15 * classes)]], "smoothing": 2.5}
        result = nest("double", rank(inputs[0]) + (classes > 1))
        yield Case(ml.TargetEncodeModel, params, inputs, reference.target_encode_by_fold, result)
    for kind, texts in (("string", ["a", "it's"]), ("double", ["0.1", "-inf"]), ("date", ["2024-02-29", "1900-01-01"])):
        params = {"labels": texts, "firstId": 1, "labelType": kind}
        values = [None, *map({"string": str, "double": float, "date": date.fromisoformat}[kind], texts)]

        def decode(cell, ddl, values=values, **_):
            return reference.elementwise(lambda x: None if x is None else values[int(x)], cell, rank(ddl))

        yield from each(ml.Decode, decode, ["smallint", "array<smallint>"], kind, jvm=False, **params)


@sparkops.op("tests.times", returns="double")
def times(values, factor=0.5):
    return values * factor


def everyday_cases():
    for limits in ([-1.5, 127], [None, 0]):
        yield from each(ml.ClipModel, reference.clip, NUMBERS, "double", limitsArray=[limits])
    for ddl, statistic in itertools.product(filter(rank, NAMES), ("mean", "sum", "min", "max", "count")):
        if statistic == "count" or ddl in NUMBERS + FLAGS:
            result = "bigint" if statistic == "count" else "double"
            yield Case(ml.Reduce, {"statistic": statistic}, ddl, reference.reduce, result, native=ddl != "vector")
    for quantiles in ([-128, -1, 0, 0, 0, 0.3, 2, 2, 1e16], [1]):
        params = {"strategy": "quantile", "quantilesArray": [quantiles]}
        yield from each(ml.ScaleModel, reference.quantile_rank, NUMBERS, "double", native=False, **params)
    for params in ({}, {"lower": False, "ngrams": 3}):
        yield from each(ml.Tokenize, reference.tokenize, TEXTS, "array<string>", native=False, **params)
    for ddl in ("bigint", "float", "array<array<double>>", "vector"):
        yield from each(ml.Apply, reference.times, [ddl], "double", native=False, jvm=False, op="tests.times")
    tables = {"tinyint": [-3, None], "float": [0.5, -0.0], "string": ["", None], "boolean": ["true", "false"]}
    for ddl, values in (tables | {"date": ["2024-02-29", None]}).items():
        for keys, types in (
            (["a", "😀"], ["string"]),
            ([0, -1], ["int"]),
            (["1:0true", "1:1false"], ["smallint", "boolean"]),
        ):
            params = {"keys": keys, "keyTypes": types, "valuesArray": [[None, None, *values]], "valueTypes": [ddl]}
            yield Case(ml.JoinModel, params, types, reference.join, ddl, jvm=not types[1:])


GROUPS = {
    "bucketize": list(bucketize_cases()),
    "cast to integers": list(cast_cases(["int8", "int64", "uint16"])),
    "cast to more integers": list(cast_cases(["int16", "int32", "uint8"])),
    "cast to others": list(cast_cases(["bool", "string", "float32", "float64"])),
    "any_reduce": list(any_reduce_cases()),
    "choose_maximum": list(choose_maximum_cases()),
    "numeric": list(numeric_cases()),
    "categorical": [*categorical_cases(), *combining_cases()],
    "everyday": list(everyday_cases()),
    "sequences and encoders": [*sequence_cases(), *encoding_cases()],
}
