"""`commenters`, with few users, many, and one who writes half of all comments."""

from functools import partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, at_most, faster, workload

MARKER = "com.neusoft.oscoe.sample.data.Generator - "

DUCKDB = """
rows = duckdb.execute('''
    with lines as (
        select line, strpos(line, $marker) as found
        from read_csv($paths, header = false, delim = e'\\\\x01', quote = '', columns = {line: varchar})
    ), fields as (
        select substr(line, found + length($marker)) as rest from lines where found > 0
    ), comments as (
        select split_part(rest, ',', 1) as time, split_part(rest, ',', 2) as name, rest from fields
    )
    select max(time::timestamp)::varchar as latest, name, count(*) as total,
        count(distinct substr(rest, length(time) + length(name) + 3)) as texts
    from comments group by name order by total desc, texts desc, latest desc, name limit 10
''', {"marker": args[0], "paths": args[1:]}).fetchall()
"""
POLARS = """
lines = polars.scan_csv(args[1:], has_header=False, separator="\\x01", quote_char=None, schema={"line": polars.String})
fields = polars.col("line").str.splitn(args[0], 2).struct[1].str.splitn(",", 3)
comments = lines.select(fields.struct.rename_fields(["time", "name", "text"]).alias("all")).unnest("all").drop_nulls()
users = comments.group_by("name").agg(polars.col("time").max(), polars.col("text").n_unique(), total=polars.len())
top = users.sort("total", "text", "time", "name", descending=[True, True, True, False]).head(10)
rows = top.select("time", "name", "total", "text").collect(engine="streaming").rows()
"""
PRINT = """
import json
keys = "RECENT_DATE", "NAME", "STAT_COUNT", "STAT_DISTINCT_COUNT"
print(json.dumps({"answer": [dict(zip(keys, row)) for row in rows]}, ensure_ascii=False, separators=(",", ":")))
"""


def log(bench: Bench, users: int, busiest: int = 0, rows: int = 2_000_000, seed: int = 0) -> Path:
    options = {"--rows": rows, "--keys": users, "--busiest": busiest, "--seed": seed}
    name = "-".join(["comments", *map(str, options.values())])
    return bench.generated(f"{name}.txt", "comments", *(f"{flag}={value}" for flag, value in options.items()))


def race(users: int, busiest: int, floors: float, bench: Bench) -> Race:
    path = log(bench, users, busiest)
    contenders = [
        Contender("linefold", bench.program("commenters", path)),
        bench.floor(path),
        bench.python("duckdb", DUCKDB + PRINT, MARKER, path),
        bench.python("polars", POLARS + PRINT, MARKER, path),
    ]
    against_peers = [] if busiest else [faster(12, "duckdb"), faster(12, "polars")]
    return Race([path], contenders, [at_most(floors, "floor"), *against_peers])


WORKLOADS["commenters-107"] = partial(race, 107, 0, 4)
WORKLOADS["commenters-10k"] = partial(race, 10_000, 0, 4)
WORKLOADS["commenters-million"] = partial(race, 1_000_000, 0, 5)
WORKLOADS["commenters-dominant"] = partial(race, 10_000, 50, 5)


@workload("commenters-5gb")
def commenters_5gb(bench: Bench) -> Race:
    """Five times the input may take five times as long, give or take a tenth."""
    paths = [log(bench, 1_000_000, rows=3_333_334, seed=seed) for seed in (1, 2, 3)]
    small = log(bench, 1_000_000)
    contenders = [
        Contender("5 GB", bench.program("commenters", *paths)),
        Contender("1 GB", bench.program("commenters", small), answer=None),
    ]
    return Race([*paths, small], contenders, [at_most(5.5, "1 GB")], most_mib=400)
