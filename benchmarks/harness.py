"""Timing contenders in turn, after checking that they agree."""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

Build = Callable[[], DataFrame]
_SHORT_ROUND_SECONDS = 7


def array_of(length: int, element: str) -> str:
    """SQL for an array whose elements are each drawn anew."""
    return f"transform(sequence(1, {length}), _ -> {element})"


def consume(frame: DataFrame) -> None:
    frame.write.format("noop").mode("overwrite").save()


def checksum(frame: DataFrame) -> tuple[Any, ...]:
    return tuple(frame.agg(F.count("*"), F.sum(F.hash(*frame.columns))).collect()[0])


@dataclass
class Bench:
    spark: SparkSession
    folder: str
    rounds: int
    engines: bool
    only: str

    def wants(self, title: str) -> bool:
        return bool(re.search(self.only, title))

    def table(self, name: str, rows: int, *expressions: str) -> DataFrame:
        """Seeded columns, read back from Parquet."""
        path = os.path.join(self.folder, name)
        if not os.path.exists(os.path.join(path, "_SUCCESS")):
            self.spark.range(0, rows, 1, 4).selectExpr(*expressions).write.mode("overwrite").parquet(path)
        return self.spark.read.parquet(path)

    def best_times(self, contenders: Mapping[str, Callable[[], object]], *, warm: bool = False) -> dict[str, float]:
        """Each round runs every contender once, so that a slow moment of the machine hits them alike.

        Short runs are the noisiest, so they get up to twice the rounds.
        """
        best = dict.fromkeys(contenders, float("inf"))
        for round_ in range(int(warm), 2 * self.rounds + 1):
            if round_ > self.rounds and sum(best.values()) > _SHORT_ROUND_SECONDS:
                break
            for name, run in contenders.items():
                start = time.perf_counter()
                run()
                if round_:
                    best[name] = min(best[name], time.perf_counter() - start)
        return best

    def compare(
        self,
        title: str,
        source: DataFrame,
        ours: Callable[[str], DataFrame],
        peers: Mapping[str, Build],
        *,
        engines: Sequence[str] = ("jvm", "native", "arrow", "pandas"),
        comparable: Callable[[DataFrame], DataFrame] = lambda frame: frame,
    ) -> None:
        """Time building each frame and running it. `ours` takes an engine."""
        if not self.wants(title):
            return
        forced = [
            engine for engine in engines if self.engines and (engine != "jvm" or os.environ.get("SPARKOPS_JVM") != "0")
        ]
        builds: dict[str, Build] = {engine: lambda engine=engine: ours(engine) for engine in ("auto", *forced)}
        builds |= peers
        sums = {name: checksum(comparable(build())) for name, build in builds.items()}
        assert len(set(sums.values())) == 1, f"{title}: the results differ: {sums}"
        runs = {
            name: lambda build=build: consume(build()) for name, build in (builds | {"scan": lambda: source}).items()
        }
        times = self.best_times(runs, warm=True)
        report(title, times, "auto", list(peers))
        if forced:
            each = ", ".join(f"{engine} {times[engine]:.2f}" for engine in forced)
            print(f"    auto takes {times['auto'] / min(map(times.get, forced)):.2f} of the best forced time ({each})")


def report(title: str, times: Mapping[str, float], ours: str, peers: Sequence[str]) -> None:
    ratios = "; ".join(f"{times[peer] / times[ours]:.2f}x {peer} ({times[peer]:.3g} s)" for peer in peers)
    scan = f"; bare scan {times['scan']:.2f} s" if "scan" in times else ""
    print(f"{title}: {times[ours]:.3g} s; {ratios}{scan}", flush=True)
