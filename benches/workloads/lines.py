"""Counting, filtering and transforming records."""

from functools import partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, Target, at_most, faster, shell, workload


def count(bench: Bench, *args: str | Path, name: str = "linefold") -> Contender:
    return Contender(name, bench.program("count", *args))


def job(bench: Bench, name: str, job_name: str, path: Path) -> Contender:
    return Contender(name, bench.job(job_name, path))


@workload("count")
def count_lines(bench: Bench) -> Race:
    path = bench.short_lines()
    wc = Contender("wc -l", f"wc -l < {shell(path)}")
    return Race([path], [count(bench, path), bench.floor(path), wc], [at_most(1.15, "floor")])


@workload("count-csv")
def count_csv(bench: Bench) -> Race:
    path = bench.made("csv")
    query = "select count(*) from read_csv(?, header = false, delim = ',', quote = '\\\"', escape = '\\\"')"
    contenders = [
        count(bench, "--csv", path),
        bench.floor(path),
        job(bench, "csv", "csv-count-csv", path),
        job(bench, "simd-csv", "csv-count-simd-csv", path),
        bench.python("duckdb", f'print(duckdb.execute("{query}", args).fetchone()[0])', path),
    ]
    return Race(
        [path], contenders, [at_most(1.7, "floor"), faster(12, "csv"), faster(12, "duckdb"), faster(6, "simd-csv")]
    )


@workload("count-fastq")
def count_fastq(bench: Bench) -> Race:
    path = bench.made("fastq")
    return Race([path], [count(bench, "--lines-per-record", "4", path), bench.floor(path)], [at_most(2, "floor")])


@workload("count-terminator")
def count_terminator(bench: Bench) -> Race:
    path = bench.made("log")
    return Race([path], [count(bench, "--terminator", " ms=", path), bench.floor(path)])


@workload("count-traces")
def count_traces(bench: Bench) -> Race:
    path = bench.made("traces")
    ripgrep = Contender("ripgrep", ["rg", "-c", r"^\d", path], needs="rg")
    return Race([path], [count(bench, "--record-start", r"^\d", path), bench.floor(path), ripgrep])


@workload("count-pipe")
def count_pipe(bench: Bench) -> Race:
    path = bench.short_lines()
    ours = Contender("linefold", f"cat {shell(path)} | {shell(*bench.program('count'))}")
    return Race([path], [ours, Contender("wc -l", f"cat {shell(path)} | wc -l")], [at_most(0.6, "wc -l")])


@workload("count-cold")
def count_cold(bench: Bench) -> Race:
    path = bench.short_lines()
    wc = Contender("wc -l", f"wc -l < {shell(path)}")
    return Race([path], [count(bench, path), bench.floor(path), wc], cold=True)


@workload("long-record")
def long_record(bench: Bench) -> Race:
    def record(mb: int) -> Path:
        return bench.data(f"record-{mb}M.txt", lambda path: path.write_bytes(b"x" * (mb * 10**6) + b"\n"))

    paths = [record(200), record(20)]
    return Race(paths, [count(bench, paths[0], name="200 MB"), count(bench, paths[1], name="20 MB")])


def filter_log(regex: str, targets: list[Target], bench: Bench) -> Race:
    path = bench.made("log")
    # On its command line, parallel would take a `{9}` for a placeholder.
    grep = ["env", f"REGEX={regex}", "parallel", "--will-cite", "--pipepart", "-k", "--block", "-1", "-a", str(path)]
    grep.append('grep -E "$REGEX"')
    contenders = [
        Contender("linefold", bench.program("filter", regex, path)),
        bench.floor(path),
        Contender("ripgrep", ["rg", "-N", regex, path], needs="rg"),
        Contender("parallel grep", grep, needs="parallel"),
    ]
    return Race([path], contenders, targets)


WORKLOADS["filter-1%"] = partial(filter_log, "ERROR", [at_most(1, "ripgrep"), faster(4, "parallel grep")])
WORKLOADS["filter-50%"] = partial(filter_log, "INFO", [faster(1.4, "ripgrep"), faster(4, "parallel grep")])
WORKLOADS["filter-regex"] = partial(filter_log, "web-3[0-9] .*retry.* ms=1[0-9]{3}$", [])
WORKLOADS["filter-no-literal"] = partial(filter_log, "[a-f]{9}", [])


@workload("json")
def json_lines(bench: Bench) -> Race:
    path = bench.made("json")
    contenders = [job(bench, name, f"json-{name}", path) for name in ["linefold", "serial", "par-bridge", "pariter"]]
    return Race([path], contenders, [faster(1.8, "serial"), at_most(1, "par-bridge"), at_most(1, "pariter")])


@workload("closure")
def closure(bench: Bench) -> Race:
    path = bench.short_lines()
    contenders = [
        job(bench, "linefold", "lines-record-fold", path),
        bench.floor(path),
        job(bench, "rayon", "lines-rayon", path),
    ]
    return Race([path], contenders, [faster(4.5, "rayon")])


@workload("small-files")
def small_files(bench: Bench) -> Race:
    def make(folder: Path) -> None:
        folder.mkdir()
        with bench.made("log").open("rb") as log:
            for number in range(10_000):
                (folder / f"{number}.log").write_bytes(log.read(4000) + log.readline())

    path = bench.data("small-files", make)
    return Race(
        [path], [job(bench, name, f"files-{name}", path) for name in ["linefold", "serial"]], [faster(1.3, "serial")]
    )


@workload("sleeping-sink")
def sleeping_sink(bench: Bench) -> Race:
    path = bench.made("log")
    tenth = Contender("a tenth of the input", bench.job("sleeping-sink", bench.head(path, 10**8)), answer=None)
    return Race([path], [job(bench, "linefold", "sleeping-sink", path), tenth], most_mib=32)


@workload("remote")
def remote(bench: Bench) -> Race:
    path = bench.head(bench.made("log"), 5 * 10**7)
    return Race([path], [job(bench, "16 threads", "remote-16", path), job(bench, "1 thread", "remote-1", path)])


@workload("chunk-size")
def chunk_size(bench: Bench) -> Race:
    """The sweep that picks the default."""
    path = bench.short_lines()
    sizes = ["512K", "16K", "64K", "128K", "256K", "1M", "4M", "16M"]
    runs = [(program, size) for program in ["count", "stations"] for size in sizes]
    return Race(
        [path], [Contender(" ".join(run), bench.program(run[0], "--chunk-size", run[1], path), None) for run in runs]
    )
