"""Times the Spark driver beside Spark SQL on one warm cluster.

.ci/spark benches/cluster.py target/release/examples STATIONS_FILE COMMENTS_FILE
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import driver
from pyspark.sql import SparkSession

MARKER = "com.neusoft.oscoe.sample.data.Generator - "
COMMENTERS = """
    select name, count(*) as total, count(distinct text) as texts, max(time) as latest from (
        select fields[0] as time, fields[1] as name, fields[2] as text from (
            select split(substr(value, instr(value, :marker) + length(:marker)), ',', 3) as fields
            from {lines} where contains(value, :marker)))
    group by name order by total desc, texts desc, latest desc, name limit 10
"""


def stations_in_sql(spark: SparkSession, path: str) -> object:
    rows = spark.read.csv(path, sep=";", schema="name string, value double")
    query = "select name, min(value), avg(value), max(value) from {rows} group by name"
    return {row[0]: (row[1], row[3]) for row in spark.sql(query, rows=rows).collect()}


def stations_of(answer: str) -> object:
    entries = re.findall(r"(.*?)=([-.\d]+)/[-.\d]+/([-.\d]+)(?:, |\})", answer[1:])
    return {name: (float(least), float(most)) for name, least, most in entries}


def commenters_in_sql(spark: SparkSession, path: str) -> object:
    return [tuple(row[:3]) for row in spark.sql(COMMENTERS, {"marker": MARKER}, lines=spark.read.text(path)).collect()]


def commenters_of(answer: str) -> object:
    return [(user["NAME"], user["STAT_COUNT"], user["STAT_DISTINCT_COUNT"]) for user in json.loads(answer)["answer"]]


def with_driver(spark: SparkSession, read: Callable[[str], object], *argv: str) -> object:
    return read(b"".join(driver.run(spark, driver.parse_args(argv))).decode())


def race(name: str, contenders: dict[str, Callable[[], object]]) -> None:
    # The first round warms the cluster, and checks the answers.
    answers = [run() for run in contenders.values()]
    if any(answer != answers[0] for answer in answers):
        raise SystemExit(f"{name}: the answers differ")
    seconds: dict[str, list[float]] = {label: [] for label in contenders}
    for _ in range(5):
        for label, run in contenders.items():
            if sum(seconds[label]) < 3:
                started = time.perf_counter()
                run()
                seconds[label].append(time.perf_counter() - started)
    for label, times in seconds.items():
        ratio = statistics.median(seconds["Spark SQL"]) / statistics.median(times)
        print(f"{name:<12}{label:<28}{statistics.median(times):>7.2f} s{ratio:>7.1f}x", flush=True)


def main(programs: str, stations: str, comments: str) -> None:
    jobs = [
        ("stations", stations, stations_of, stations_in_sql),
        ("commenters", comments, commenters_of, commenters_in_sql),
    ]
    with SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate() as spark:
        for name, path, read, in_sql in jobs:
            ours = partial(with_driver, spark, read, "--program", f"{programs}/{name}", path)
            contenders = {"linefold": ours, "linefold --reducers 0": partial(ours, "--reducers=0")}
            race(name, {**contenders, "Spark SQL": partial(in_sql, spark, path)})


if __name__ == "__main__":
    main(*sys.argv[1:])
