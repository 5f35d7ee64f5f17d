"""`members`: counting and sorting, and its memory on large, small and scattered sets."""

import random
from dataclasses import replace
from pathlib import Path

from harness import Bench, Contender, Race, at_most, faster, shell, workload

NUMBERS = "read_csv(?, header = false, columns = {n: uinteger})"
DUCKDB_COUNT = f'print(duckdb.execute("select count(distinct n) from {NUMBERS}", args).fetchone()[0])'
DUCKDB_SCAN = f'duckdb.execute("select bool_or(n = 42) from {NUMBERS}", args).fetchone()'
DUCKDB_SORT = f"""
duckdb.execute("copy (select {{}} n from {{}} order by n) to '/dev/stdout' (header false)".format(args[1], "{NUMBERS}"), args[:1])
"""


def numbers(bench: Bench, rows: int) -> Path:
    return bench.generated(f"numbers-{rows}.txt", "numbers", "--rows", str(rows))


def members(bench: Bench, *args: str | Path) -> Contender:
    return Contender("linefold", bench.program("members", *args))


def unchecked(contender: Contender) -> Contender:
    return replace(contender, answer=None)


@workload("members-100m")
def members_100m(bench: Bench) -> Race:
    path = numbers(bench, 100_000_000)
    contenders = [
        members(bench, path),
        bench.floor(path),
        bench.python("duckdb", DUCKDB_COUNT, path),
        unchecked(bench.python("duckdb", DUCKDB_SCAN, path, name="duckdb-scan")),
    ]
    targets = [at_most(bench.by_level(12, 10), "floor"), faster(5, "duckdb"), faster(5, "duckdb-scan")]
    return Race([path], contenders, targets, most_mib=540)


@workload("members-32-threads")
def members_32_threads(bench: Bench) -> Race:
    path = numbers(bench, 100_000_000)
    return Race([path], [members(bench, "--threads", "32", path)], most_mib=540)


@workload("members-2-billion")
def members_2_billion(bench: Bench) -> Race:
    pipeline = f"{shell(*bench.program('generate', 'numbers', '--rows', '2000000000'))} | "
    return Race([], [Contender("linefold", pipeline + shell(*bench.program("members")))], most_mib=600)


@workload("members-shuffled")
def members_shuffled(bench: Bench) -> Race:
    def make(path: Path) -> None:
        path.write_text("".join(f"{n}\n" for n in random.Random(1).sample(range(1, 2_000_001), 2_000_000)))

    path = bench.data("numbers-shuffled.txt", make)
    return Race([path], [members(bench, path)], most_mib=16)


@workload("members-scattered")
def members_scattered(bench: Bench) -> Race:
    path = numbers(bench, 1000)
    return Race([path], [members(bench, path)], most_mib=16)


@workload("members-sorted")
def members_sorted(bench: Bench) -> Race:
    """The target is against the faster query, which keeps repeats. The other checks the answer."""
    path = numbers(bench, 100_000_000)
    contenders = [
        members(bench, "--sorted", path),
        unchecked(bench.python("duckdb", DUCKDB_SORT, path, "all")),
        bench.python("duckdb", DUCKDB_SORT, path, "distinct", name="duckdb-distinct"),
    ]
    return Race([path], contenders, [faster(7, "duckdb")])


@workload("members-sorted-10m")
def members_sorted_10m(bench: Bench) -> Race:
    path = numbers(bench, 10_000_000)
    sort = Contender("sort", ["env", "LC_ALL=C", "sort", "-n", "-u", path], needs="sort")
    return Race([path], [members(bench, "--sorted", path), sort], [faster(15, "sort")])
