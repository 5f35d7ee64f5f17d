"""A sum by key over JSON Lines of several shapes, and over an access log. Each input has about 400 MB."""

import os
import subprocess
from functools import cache, partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, Target, at_most, faster, workload

CRATES = ["serde_json", "sonic-rs", "simd-json"]

DUCKDB = """
print(*duckdb.execute('''
    select count(*), sum(total), max(total) from (select coalesce(sum({value}), 0) as total from {rows} group by {key})
''', args).fetchone())
"""
DUCKDB_FLAT = "read_ndjson(?, columns = {service: varchar, bytes: bigint})"
DUCKDB_EVENTS = "read_ndjson(?, columns = {repo: 'struct(name varchar)', actor: 'struct(id bigint)'})"
DUCKDB_LOG = """read_csv(?, delim = ' ', quote = '"', escape = '"', header = false, auto_detect = false,
    nullstr = '-', timestampformat = '[%d/%b/%Y:%H:%M:%S', columns = {client: varchar, ident: varchar, name: varchar,
    time: timestamp, zone: varchar, request: varchar, status: int, bytes: bigint, referrer: varchar, agent: varchar})"""

POLARS_TOTALS = """
totals = table.group_by(key).agg(total=value.sum()).collect(engine="streaming")["total"]
print(len(totals), totals.sum(), totals.max())
"""
POLARS_FLAT = """
table = polars.scan_ndjson(args[0], schema={"service": polars.String, "bytes": polars.Int64})
key, value = "service", polars.col("bytes")
"""
POLARS_EVENTS = """
schema = {"repo": polars.Struct({"name": polars.String}), "actor": polars.Struct({"id": polars.Int64})}
table = polars.scan_ndjson(args[0], schema=schema)
key, value = polars.col("repo").struct.field("name"), polars.col("actor").struct.field("id")
"""
POLARS_LOG = """
names = "client ident user time zone request status bytes referrer agent".split()
schema = {name: polars.Int64 if name in ["status", "bytes"] else polars.String for name in names}
table = polars.scan_csv(args[0], separator=" ", has_header=False, null_values="-", schema=schema)
hour = polars.col("time").str.to_datetime("[%d/%b/%Y:%H:%M:%S").dt.truncate("1h")
key, value = ["status", hour], polars.col("bytes")
"""


@cache
def crates_program(target: Path) -> Path:
    """Builds the other crates' parsers for this very CPU, which is how they are fastest."""
    manifest = Path(__file__).resolve().parent.parent / "json-crates" / "Cargo.toml"
    command = ["cargo", "build", "-q", "--release", "--manifest-path", str(manifest), "--target-dir", str(target)]
    subprocess.run(command, env={**os.environ, "RUSTFLAGS": "-C target-cpu=native"}, check=True)
    return target / "release" / "json-crates"


def crates(bench: Bench, shape: str, path: Path) -> list[Contender]:
    program = crates_program(bench.release.parent / "json-crates")
    return [Contender(crate, [program, crate, shape, path]) for crate in CRATES]


def over_each_crate(times: float) -> list[Target]:
    return [faster(times, crate) for crate in CRATES]


def ours(bench: Bench, job: str, path: Path, name: str = "linefold") -> Contender:
    return Contender(name, bench.job(job, path))


def summarize(bench: Bench, path: Path, value: str, *keys: str) -> Contender:
    flags = [word for key in keys for word in ["--by", key]]
    return Contender("summarize", bench.program("summarize", *flags, "--sum", value, path), None)


@workload("json-flat")
def flat(bench: Bench) -> Race:
    path = bench.made("json-flat")
    contenders = [
        ours(bench, "json-flat", path),
        summarize(bench, path, "bytes", "service"),
        *crates(bench, "flat", path),
        bench.python("duckdb", DUCKDB.format(rows=DUCKDB_FLAT, key="service", value="bytes"), path),
        bench.python("polars", POLARS_FLAT + POLARS_TOTALS, path),
        bench.floor(path),
    ]
    return Race([path], contenders, [*over_each_crate(4), faster(4.5, "duckdb"), faster(7, "polars")])


@workload("json-events")
def events(bench: Bench) -> Race:
    path = bench.generated("events.jsonl", "events", "--rows", "250000")
    contenders = [
        ours(bench, "json-events", path),
        summarize(bench, path, "actor.id", "repo.name"),
        *crates(bench, "events", path),
        bench.python("duckdb", DUCKDB.format(rows=DUCKDB_EVENTS, key="repo.name", value="actor.id"), path),
        bench.python("polars", POLARS_EVENTS + POLARS_TOTALS, path),
        bench.floor(path),
    ]
    return Race([path], contenders, [*over_each_crate(2.3), faster(2.5, "duckdb"), faster(6, "polars")])


def against_flat(job: str, kind: str, most: float, bench: Bench) -> Race:
    path, usual = bench.made(kind), bench.made("json-flat")
    contenders = [ours(bench, job, path), ours(bench, "json-flat", usual, "json-flat")]
    return Race([path, usual], contenders, [at_most(most, "json-flat")])


WORKLOADS["json-spaced"] = partial(against_flat, "json-flat", "json-spaced", 1.2)
WORKLOADS["json-crlf"] = partial(against_flat, "json-flat", "json-crlf", 1.2)
WORKLOADS["json-ten-paths"] = partial(against_flat, "json-ten-paths", "json-flat", 2)


def against_crates(kind: str, targets: list[Target], bench: Bench) -> Race:
    path = bench.made(kind)
    return Race([path], [ours(bench, "json-flat", path), *crates(bench, "flat", path)], targets)


WORKLOADS["json-shuffled"] = partial(against_crates, "json-shuffled", over_each_crate(1.5))
WORKLOADS["json-unique-keys"] = partial(against_crates, "json-unique-keys", [at_most(1, "serde_json")])


@workload("access-log")
def access_log(bench: Bench) -> Race:
    path = bench.generated("requests.log", "requests", "--rows", "2000000")
    by_hour = DUCKDB.format(rows=DUCKDB_LOG, key="status, date_trunc('hour', time)", value="bytes")
    contenders = [
        ours(bench, "log-by-status-and-hour", path),
        summarize(bench, path, "bytes", "status", "hour(time)"),
        bench.python("duckdb", by_hour, path),
        bench.python("polars", POLARS_LOG + POLARS_TOTALS, path),
        bench.floor(path),
    ]
    return Race([path], contenders, [faster(5, "duckdb"), faster(2, "polars")])
