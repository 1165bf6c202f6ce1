"""Expression beside the same SQL typed by hand, and TargetEncode beside Spark 4's own."""

import re

from pyspark.ml import Pipeline, feature

from benchmarks.criteo import LABELS, clicks, named
from benchmarks.harness import Bench, report
from sparkops.ml import Expression, TargetEncode

COLUMNS = {
    "count": "if(rand({0} + 1) < 0.1, null, int(exp(2 + 2 * randn({0}))))",
    "big": "bigint(randn({0}) * 1e9)",
    "time": "timestamp_seconds(bigint(1.6e9 + rand({0}) * 1e8))",
    "text": "string(timestamp_seconds(bigint(1.6e9 + rand({0}) * 1e8)))",
}
# The kind of column, the expression, and how many rows.
EXPRESSIONS = [
    ("count", "log1p(greatest(_, 0))", 4_000_000),
    ("count", "case when _ > 5 then 100 / (_ + 1) else _ * 2 end", 4_000_000),
    ("count", "exp(-1 / (_ + 1))", 4_000_000),
    ("big", "_ * 3 + 7", 4_000_000),
    ("time", "hour(_) + 24 * dayofweek(_)", 1_000_000),
    ("text", "upper(substring(_, 6, 5))", 500_000),
    ("text", "unix_seconds(to_timestamp(_))", 500_000),
]
_ZONE = "Europe/Rome"


def expressions(bench: Bench) -> None:
    names = [f"c{at}" for at in range(8)]
    bench.spark.conf.set("spark.sql.session.timeZone", _ZONE)
    for kind, expr, rows in EXPRESSIONS:
        cells = (f"{COLUMNS[kind].format(at * 10)} as {name}" for at, name in enumerate(names))
        frame = bench.table(f"expression-{kind}-{rows}", rows, *cells)
        stage = Expression(inputCols=names, outputCols=names, expr=expr, timeZone=_ZONE)
        by_hand = [re.sub(r"\b_\b", name, expr) + f" as {name}" for name in names]
        common = "string" if "upper" in expr else "float" if "/" in expr or "log" in expr else "bigint"
        bench.compare(
            f"{expr}, {rows:,} x 8",
            frame,
            lambda engine, stage=stage, frame=frame: stage.setEngine(engine).transform(frame),
            {"by hand": lambda by_hand=by_hand, frame=frame: frame.selectExpr(*by_hand)},
            engines=("native", "arrow"),
            comparable=lambda result, common=common: result.selectExpr(*(f"{common}({n}) as {n}" for n in names)),
        )


def target_encoding(bench: Bench) -> None:
    if not hasattr(feature, "TargetEncoder"):
        return
    frame = clicks(bench).selectExpr("*", "monotonically_increasing_id() as row")
    ids, rates = named(LABELS, "id"), named(LABELS, "rate")
    ours = TargetEncode(inputCols=LABELS, outputCols=rates, labelCol="label", foldCols=["row"], maxSize=1_000_000)
    stock = Pipeline(
        stages=[
            feature.StringIndexer(inputCols=LABELS, outputCols=ids),
            feature.TargetEncoder(inputCols=ids, outputCols=rates, labelCol="label", smoothing=20),
        ]
    )
    times = bench.best_times({"sparkops": lambda: ours.fit(frame), "stock": lambda: stock.fit(frame)})
    report("Fit TargetEncode, 1M x 26, five folds", times, "sparkops", ["stock"])
