"""`stations`, and a sum by key over tables of many shapes."""

import os
import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, Target, at_most, faster, shell, workload

ENTRY = "austindonisan"
"""The name to give the fastest contest entry in --peer."""

PRINT_STATIONS = """
def entry(name, least, total, count, most):
    mean = (2 * round(total * 10) + count) // (2 * count) / 10
    return f"{name}={least + 0:.1f}/{mean:.1f}/{most + 0:.1f}"
print("{" + ", ".join(entry(*row) for row in rows) + "}")
"""
DUCKDB_STATIONS = """
rows = duckdb.execute('''
    select name, min(value), sum(value), count(*), max(value)
    from read_csv(?, header = false, delim = ';', quote = '', columns = {name: varchar, value: double})
    group by name order by name''', args).fetchall()
"""
POLARS_STATIONS = """
schema, value = {"name": polars.String, "value": polars.Float64}, polars.col("value")
table = polars.scan_csv(args[0], has_header=False, separator=";", quote_char=None, schema=schema)
summary = table.group_by("name").agg(least=value.min(), total=value.sum(), count=polars.len(), most=value.max())
rows = summary.sort("name").collect(engine="streaming").rows()
"""
DUCKDB_SUM = """
print(*duckdb.execute(f'''
    select count(*), (sum(total) * {args[2]})::bigint, (max(total) * {args[2]})::bigint
    from (select sum(value) as total from read_csv(?, delim = ?, types = {{value: '{args[3]}'}}) group by key)
''', args[:2]).fetchone())
"""
POLARS_SUM = """
kind = polars.Int64 if args[2] == "1" else polars.Float64
table = polars.scan_csv(args[0], separator=args[1], schema_overrides={"value": kind})
units = (polars.col("value") * int(args[2])).round().cast(polars.Int64)
totals = table.group_by("key").agg(units.sum()).collect(engine="streaming")["value"]
print(len(totals), totals.sum(), totals.max())
"""


def public(name: str) -> Path:
    if "LINEFOLD_PUBLIC" not in os.environ:
        raise SystemExit(f"set LINEFOLD_PUBLIC to a folder that has the contest's 1brc/{name}")
    return Path(os.environ["LINEFOLD_PUBLIC"], "1brc", name)


def measurements(bench: Bench, kind: str, names: Callable[[], list[str]], millions: int = 100) -> Path:
    listed = bench.data(f"names-{kind}.txt", lambda path: path.write_text("\n".join(names()), "utf-8"))
    return bench.generated(
        f"stations-{kind}-{millions}M.txt", "stations", "--names", listed, "--rows", f"{millions}000000"
    )


def official_names() -> list[str]:
    return public("stations-413.csv").read_text("utf-8").splitlines()


def ten_thousand_names() -> list[str]:
    """As in the contest: pieces of town names, mostly short, and some of up to 100 bytes."""
    lines = public("weather_stations.csv").read_text("utf-8").splitlines()
    letters = "".join(line.split(";")[0] for line in lines if not line.startswith("#"))
    rng, at = random.Random(1), 0
    means: dict[str, float] = {}
    while len(means) < 10_000:
        length = max(1, int(4 + 2500 * (rng.random() - 0.372) ** 7))
        name = letters[at : at + length].encode()[:100].decode(errors="ignore").strip()
        at = (at + length) % len(letters)
        if name:
            means[name] = rng.uniform(-10, 30)
    return [f"{name};{mean:.1f}" for name, mean in means.items()]


def alike_names() -> list[str]:
    return [f"Northern-Observatory{number:05}Meteorological-Point;10" for number in range(1000)]


def without_negative_zero(output: bytes) -> int:
    """Some contest entries print a mean of -0.04 as -0.0."""
    return hash(output.replace(b"-0.0", b"0.0"))


def stations(bench: Bench, *args: str | Path, name: str = "linefold") -> Contender:
    return Contender(name, bench.program("stations", *args))


def race(bench: Bench, path: Path, targets: list[Target], within_contest_rules: bool = True) -> Race:
    entries = [replace(entry, answer=without_negative_zero) for entry in bench.outside_peers(path)]
    contenders = [
        stations(bench, path),
        bench.floor(path),
        *(entries if within_contest_rules else []),
        bench.python("duckdb", DUCKDB_STATIONS + PRINT_STATIONS, path),
        bench.python("polars", POLARS_STATIONS + PRINT_STATIONS, path),
        Contender("rayon", bench.job("stations-rayon", path)),
    ]
    return Race([path], contenders, targets)


@workload("stations-413")
def stations_413(bench: Bench) -> Race:
    targets = [at_most(bench.by_level(0.95, 0.75), ENTRY), faster(10, "duckdb"), faster(8, "polars")]
    return race(bench, measurements(bench, "413", official_names), targets)


@workload("stations-10k")
def stations_10k(bench: Bench) -> Race:
    targets = [at_most(bench.by_level(0.6, 0.42), ENTRY), faster(10, "duckdb"), faster(8, "polars")]
    return race(bench, measurements(bench, "10k", ten_thousand_names), targets)


@workload("stations-alike")
def stations_alike(bench: Bench) -> Race:
    path = measurements(bench, "alike", alike_names, millions=20)
    return race(bench, path, [at_most(bench.by_level(4, 3), "floor")], within_contest_rules=False)


@workload("stations-million")
def stations_million(bench: Bench) -> Race:
    path = bench.generated("stations-million-100M.txt", "stations", "--keys", "1000000", "--rows", "100000000")
    return race(bench, path, [faster(4, "duckdb"), faster(4, "polars")], within_contest_rules=False)


@workload("stations-crlf")
def stations_crlf(bench: Bench) -> Race:
    path = measurements(bench, "413", official_names)
    # Linux caches a file that was written in small blocks in small pages, which take a third longer to read.
    convert = shell("sed", "s/$/\r/", path)
    crlf = bench.output_of("stations-413-crlf.txt", f"{convert} | dd bs=1M iflag=fullblock status=none")
    return Race(
        [crlf, path], [stations(bench, crlf, name="CRLF"), stations(bench, path, name="LF")], [at_most(1.15, "LF")]
    )


@workload("stations-billion")
def stations_billion(bench: Bench) -> Race:
    path = measurements(bench, "413", official_names)
    billion = bench.output_of("stations-413-1B.txt", shell("cat", *[path] * 10))
    contenders = [stations(bench, billion, name="1B rows"), stations(bench, path, name="100M rows")]
    return Race([billion, path], contenders, [at_most(11, "100M rows")], most_mib=64)


def threads(many: int, few: int, most: float, bench: Bench) -> Race:
    path = measurements(bench, "413", official_names)
    contenders = [stations(bench, "--threads", str(count), path, name=f"threads: {count}") for count in (many, few)]
    return Race([path], contenders, [at_most(most, contenders[1].name)])


WORKLOADS["stations-2-threads"] = partial(threads, 2, 1, 1 / 1.9)
WORKLOADS["stations-64-threads"] = partial(threads, 64, 2, 1.25)


def sum_by_key(shape: str, targets: list[Target], bench: Bench) -> Race:
    path, separator = bench.made(shape), "\t" if shape == "tabs" else ","
    kind, scale, sql_type = (
        ("integers", "1", "bigint") if shape == "integers" else ("decimals", "100", "decimal(18, 2)")
    )
    contenders = [
        Contender("linefold", bench.job(f"sum-{kind}-linefold", path)),
        bench.floor(path),
        bench.python("duckdb", DUCKDB_SUM, path, separator, scale, sql_type),
        bench.python("polars", POLARS_SUM, path, separator, scale),
        Contender("rayon", bench.job(f"sum-{kind}-rayon", path)),
    ]
    return Race([path], contenders, targets)


KEY_SHAPES = ["five-keys", "dominant-key", "sorted-runs", "uuids", "urls", "long-keys"]
VALUE_SHAPES = ["integers", "prices", "mixed-widths", "tabs", "crlf", "quoted"]
for each in KEY_SHAPES + VALUE_SHAPES:
    WORKLOADS[f"sum-{each}"] = partial(sum_by_key, each, [])
WORKLOADS["sum-million-keys"] = partial(sum_by_key, "million-keys", [faster(4, "duckdb"), faster(4, "polars")])
WORKLOADS["sum-12-columns"] = partial(sum_by_key, "12-columns", [faster(5, "duckdb"), faster(3, "polars")])


@workload("sum-u32")
def sum_u32(bench: Bench) -> Race:
    path = bench.made("u32")
    query = "select sum(n) from read_csv(?, header = false, columns = {n: uinteger})"
    duckdb = bench.python("duckdb", f'print(duckdb.execute("{query}", args).fetchone()[0])', path)
    return Race([path], [Contender("linefold", bench.job("u32-linefold", path)), bench.floor(path), duckdb])
