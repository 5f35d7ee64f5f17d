"""Every operation and source on one trivial job, and every program on small input."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, at_most, shell, workload

from workloads.bulk import accepting_server

OPERATIONS = [
    "record-fold",
    "record-map-reduce",
    "record-map-ordered",
    "record-find-first",
    "map-reduce",
    "fold",
    "for-each",
    "map-ordered",
    "chunks",
    "split",
    "slice",
    "reader",
]


def operations(choose: Callable[[Bench], Path], bench: Bench) -> Race:
    path = choose(bench)
    jobs = [*OPERATIONS, "rayon", "rayon-ordered", "rayon-find-first", "serial"]
    contenders = [Contender(job, bench.job(f"lines-{job}", path), None if "find" in job else hash) for job in jobs]
    return Race([path], [*contenders, bench.floor(path)])


WORKLOADS["operations-short-lines"] = partial(operations, Bench.short_lines)
WORKLOADS["operations-2-byte-lines"] = partial(operations, lambda bench: bench.made("tiny-lines"))
WORKLOADS["operations-20k-lines"] = partial(operations, lambda bench: bench.made("long-lines"))


@workload("count-64-threads")
def count_on_64_threads(bench: Bench) -> Race:
    path = bench.short_lines()
    contenders = [Contender(f"{n} threads", bench.program("count", "--threads", str(n), path)) for n in [64, 2]]
    return Race([path], contenders, [at_most(1.25, "2 threads")])


def programs(size: int, bench: Bench) -> Race:
    def sample(kind: str) -> Path:
        return bench.head(bench.generated(f"{kind}-100k.txt", kind, "--rows", "100000"), size)

    rows = sample("stations")
    commands: list[tuple[str, list[str | Path]]] = [
        ("count", [rows]),
        ("filter", ["a;1", rows]),
        ("plan", ["--parts", "4", rows]),
        ("stations", [rows]),
        ("commenters", [sample("comments")]),
        ("members", [sample("numbers")]),
        ("checkins", [sample("checkins")]),
        ("bulk", ["--url", accepting_server(), "--index", "small", sample("documents")]),
        ("generate", ["stations", "--rows", str(size // 14)]),
    ]
    contenders = [Contender(name, bench.program(name, *args), None) for name, args in commands]
    serial = Contender("serial loop", bench.job("lines-serial", rows), None)
    return Race([rows], [*contenders, serial])


WORKLOADS["programs-1k"] = partial(programs, 1000)
WORKLOADS["programs-1m"] = partial(programs, 1_000_000)


@workload("tutorial")
def tutorial(bench: Bench) -> Race:
    path = bench.generated("stations-made-up-20M.txt", "stations", "--rows", "20000000")
    steps = ["columns", "fold", "map-reduce", "serial"]
    return Race([path], [Contender(step, bench.job(f"tutorial-{step}", path)) for step in steps])


@workload("shards")
def shards(bench: Bench) -> Race:
    """On one thread each, so that the time is CPU time."""
    path = bench.short_lines()
    run = shell(*bench.program("stations", "--threads", "1", "--partial", path))
    sixteen = Contender("16 shards", f"for i in {{0..15}}; do {run} --shard $i/16; done", None)
    return Race([path], [sixteen, Contender("one run", f"{run}; :", None)], [at_most(1.15, "one run")])
