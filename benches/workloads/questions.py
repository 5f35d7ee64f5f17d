"""Typed questions of a table, through `summarize` and through the API; distinct lines; word counts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, Target, at_most, faster, shell

PRINT_ROWS = '\nprint("header", *(",".join(map(str, row)) for row in rows), sep="\\n")'
POLARS_TRIPS = """
import datetime
col, types = polars.col, {"payment": polars.String, "zone": polars.String}
# This is six times faster than a Datetime in the schema.
pickup = col("pickup").str.to_datetime("%Y-%m-%d %H:%M:%S", cache=False)
trips = polars.scan_csv(args[0], schema_overrides=types).with_columns(pickup)
"""
DUCKDB_TRIPS = "read_csv(?, types = {pickup: timestamp, payment: varchar, zone: varchar})"
POLARS_LINES = """
lines = polars.scan_csv(args[0], has_header=False, separator="\\x01", quote_char=None, new_columns=["line"])
"""


def figures(output: bytes) -> object:
    """The rows of CSV without its header, and with each number to nine digits."""

    def cell(text: str) -> str:
        try:
            return f"{float(text):.9g}"
        except ValueError:
            return text

    return [[cell(text) for text in line.split(",")] for line in output.decode().splitlines()[1:]]


def question(bench: Bench, path: Path, job: str, flags: list[str], polars: str, sql: str) -> list[Contender]:
    """The program, the API, and the peers. `polars` ends in a lazy frame, and `sql` has a ? for the path."""
    contenders = [
        Contender("summarize", bench.program("summarize", *flags, "--output", "csv", path)),
        Contender("API", bench.job(job, path)),
        bench.python("polars", f'{polars}.collect(engine="streaming").rows(){PRINT_ROWS}', path),
        bench.python("duckdb", f'rows = duckdb.execute("""{sql}""", args).fetchall(){PRINT_ROWS}', path),
    ]
    return [*(replace(contender, answer=figures) for contender in contenders), bench.floor(path)]


def trips(bench: Bench) -> Path:
    return bench.generated("trips-3M.csv", "trips", "--rows", "3000000")


def report(bench: Bench) -> Race:
    flags = ["--by=borough", "--by=payment", "--count", "--sum=fare", "--mean=tip", "--mean=distance", "--max=total"]
    polars = """rows = (trips.filter(col("pickup") >= datetime.datetime(2026, 1, 15)).group_by("borough", "payment")
        .agg(polars.len(), col("fare").sum(), col("tip").mean(), col("distance").mean(), col("total").max())
        .sort("borough", "payment"))"""
    sql = f"""select borough, payment, count(*), sum(fare), avg(tip), avg(distance), max(total)
        from {DUCKDB_TRIPS} where pickup >= '2026-01-15' group by all order by 1, 2"""
    path, flags = trips(bench), [*flags, "--where", "pickup >= 2026-01-15"]
    contenders = question(bench, path, "trips-report", flags, POLARS_TRIPS + polars, sql)
    return Race([path], contenders, [faster(3, "polars"), faster(7, "duckdb")])


def by_hour(bench: Bench) -> Race:
    polars = """rows = (trips.group_by(col("pickup").dt.truncate("1h")).agg(col("total").sum()).sort("pickup")
        .with_columns(col("pickup").dt.strftime("%Y-%m-%dT%H:%M")))"""
    sql = f"""select strftime(hour, '%Y-%m-%dT%H:%M'), total from
        (select date_trunc('hour', pickup) as hour, sum(total) as total from {DUCKDB_TRIPS} group by 1) order by 1"""
    path, flags = trips(bench), ["--by", "hour(pickup)", "--sum", "total"]
    contenders = question(bench, path, "trips-by-hour", flags, POLARS_TRIPS + polars, sql)
    return Race([path], contenders, [faster(3, "polars"), faster(7, "duckdb")])


def by_zone(bench: Bench) -> Race:
    polars = 'rows = trips.group_by("zone").agg(col("total").sum()).sort("zone")'
    sql = f"select zone, sum(total) from {DUCKDB_TRIPS} group by 1 order by 1"
    path, flags = trips(bench), ["--by", "zone", "--sum", "total"]
    contenders = question(bench, path, "trips-by-zone", flags, POLARS_TRIPS + polars, sql)
    return Race([path], contenders, [at_most(bench.by_level(2.5, 2), "floor")])


def sum_by_key(kind: str, job: str, top: bool, targets: list[Target], bench: Bench) -> Race:
    path, flags = bench.made(kind), ["--by", "key", "--sum", "value", *(["--top", "10"] if top else [])]
    order = '.top_k(10, by="value").sort("value", descending=True)' if top else '.sort("key")'
    polars = f'rows = polars.scan_csv(args[0]).group_by("key").agg(polars.col("value").sum()){order}'
    sql = f"select key, sum(value) from read_csv(?) group by 1 order by {'2 desc limit 10' if top else '1'}"
    return Race([path], question(bench, path, job, flags, polars, sql), targets)


def many_threads(bench: Bench) -> Race:
    path, flags = bench.made("million-keys"), ["--by=key", "--sum=value", "--top=10", "--output=csv", "--threads=64"]
    contenders = [
        Contender("summarize", bench.program("summarize", *flags, path), answer=figures),
        Contender("API", bench.job("top-keys-64-threads", path), answer=figures),
    ]
    return Race([path], contenders, most_mib=400)


def distinct_lines(bench: Bench) -> Race:
    path = bench.made("repeated-lines")
    polars = 'lines.unique(maintain_order=True).sink_csv(sys.stdout.buffer, include_header=False, quote_style="never")'
    duckdb = """duckdb.execute(f'''copy (select line from (select line, row_number() over () as number
    from read_csv('{args[0]}', header = false, delim = '\\x01', quote = '', columns = {{line: varchar}}))
    group by line order by min(number)) to '/dev/stdout' (header false, quote '', use_tmp_file false)''')"""
    contenders = [
        Contender("filter", bench.program("filter", "--unique", "", path)),
        Contender("API", bench.job("distinct-lines", path)),
        bench.python("polars", POLARS_LINES + polars, path),
        bench.python("duckdb", duckdb, path),
        bench.floor(path),
    ]
    return Race([path], contenders, [faster(4, "polars"), faster(4, "duckdb")])


def word_count(bench: Bench) -> Race:
    path = bench.made("prose")
    # `summarize` reads rows, so it gets the same words with one on each line.
    listed = bench.output_of("prose-words.txt", f"tr ' ' '\\n' < {shell(path)}")
    polars = """words = lines.select(polars.col("line").str.split(" ")).explode("line")
counts = words.group_by("line").len().collect(engine="streaming")
print(len(counts), counts["len"].max())"""
    contenders = [
        Contender("summarize", bench.program("summarize", "--by=@1", "--header=0", "--top=1", listed), answer=None),
        Contender("API", bench.job("count-words", path)),
        bench.python("polars", POLARS_LINES + polars, path),
        bench.floor(path),
    ]
    return Race([path, listed], contenders, [faster(8, "polars")])


def through_the_api(define: Callable[[Bench], Race], bench: Bench) -> Race:
    """The same race, with the ratios and the targets about the second contender."""
    race = define(bench)
    program, api, *peers = race.contenders
    return replace(race, contenders=[api, program, *peers])


RACES: dict[str, Callable[[Bench], Race]] = {
    "report": report,
    "by-hour": by_hour,
    "by-zone": by_zone,
    "long-floats": partial(sum_by_key, "long-floats", "sum-floats", False, [faster(3, "polars")]),
    "million-keys": partial(sum_by_key, "million-keys", "top-keys-2-threads", True, []),
    "64-threads": many_threads,
    "distinct-lines": distinct_lines,
    "words": word_count,
}
for name, define in RACES.items():
    WORKLOADS[f"question-{name}"] = define
    WORKLOADS[f"api-{name}"] = partial(through_the_api, define)
