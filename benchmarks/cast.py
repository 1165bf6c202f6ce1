"""Cast beside `try_cast`, on values that both accept."""

from benchmarks.harness import Bench, array_of
from sparkops.ml import Cast

# Every tenth value is null.
SOURCES = {
    "double": "randn({}) * 1000",
    "bigint": "bigint(randn({}) * 1000000)",
    "whole text": "string(int(randn({}) * 100000))",
    "decimal text": "string(round(randn({}) * 1000, 3))",
}
CONVERSIONS = [
    ("double", "int"),
    ("double", "float"),
    ("bigint", "int"),
    ("bigint", "string"),
    ("whole text", "int"),
    ("decimal text", "double"),
    ("double", "string"),
]


def _row(bench: Bench, source: str, target: str, arrays: bool) -> None:
    # About 50M numbers, as for Bucketize. Text takes as long with a quarter of the rows.
    rows = (400_000 if arrays else 4_000_000) // (4 if "text" in source or target == "string" else 1)
    title = f"{source} to {target}, {rows:,} x {'array[128]' if arrays else '13'}"
    if not bench.wants(title):
        return
    values = [f"if(rand({at * 10 + 5}) < 0.1, null, {SOURCES[source].format(at * 10)})" for at in range(13)]
    cells = [array_of(128, values[0])] if arrays else values
    names = [f"c{at}" for at in range(len(cells))]
    table = f"cast-{source.replace(' ', '-')}-{len(cells)}"
    frame = bench.table(f"{table}-{rows}", rows, *map("{} as {}".format, cells, names))
    stage = Cast(inputCols=names, outputCols=names, to=target)
    ddl = f"array<{target}>" if arrays else target
    # The two spell a float differently, so compare what the texts read back as.
    float_text = (source, target) == ("double", "string")
    read_back = ddl.replace("string", "double") if float_text else ddl
    bench.compare(
        title,
        frame,
        lambda engine: stage.setEngine(engine).transform(frame),
        {"try_cast": lambda: frame.selectExpr(*(f"try_cast({name} as {ddl}) as {name}" for name in names))},
        engines=("jvm", "arrow", "pandas") if float_text else ("jvm", "native", "arrow", "pandas"),
        comparable=lambda result: result.selectExpr(*(f"cast({name} as {read_back}) as {name}" for name in names)),
    )


def run(bench: Bench) -> None:
    for arrays in (False, True):
        for source, target in CONVERSIONS:
            _row(bench, source, target, arrays)
