"""Reading and writing gzip. Peers that only inflate write to /dev/null, and count nothing."""

import gzip
import io
import os
import struct
import subprocess
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, at_most, faster, shell, workload

TEXT_BYTES = 320_000_000
MOST_MIB = 2 * 64

KINDS: dict[str, Callable[[Bench], Path]] = {
    "stations": Bench.short_lines,
    "logs": lambda bench: bench.made("requests"),
    "fastq": lambda bench: bench.made("fastq"),
    "csv": lambda bench: bench.made("csv"),
}


def text(bench: Bench, kind: str) -> Path:
    return bench.head(KINDS[kind](bench), TEXT_BYTES)


def packed(bench: Bench, kind: str, tool: str = "gzip") -> Path:
    name = f"{kind}-{tool}.gz"
    return (
        bench.data_dir / name
        if (bench.data_dir / name).exists()
        else bench.output_of(name, [tool, "-c", text(bench, kind)])
    )


def indexed(bench: Bench, kind: str) -> Path:
    """The same file under another name, with our index beside it."""
    return add_index(bench, bench.data(f"{kind}-indexed.gz", partial(os.link, packed(bench, kind))))


def add_index(bench: Bench, path: Path) -> Path:
    if not Path(f"{path}.lfi").exists():
        subprocess.run(bench.program("plan", "--write-index", path), check=True)
    return path


def count(bench: Bench, path: Path) -> Contender:
    return Contender("linefold", bench.program("count", path))


def inflater(name: str, *command: str | Path) -> Contender:
    return Contender(name, f"exec {shell(*command)} > /dev/null", answer=None, needs=str(command[0]))


def rapidgzip(name: str, threads: int, path: Path, *options: str | Path) -> Contender:
    return inflater(name, "rapidgzip", "-dc", "--verify", "-P", str(threads), *options, path)


def first_read(kind: str, bench: Bench) -> Race:
    path = packed(bench, kind)
    contenders = [
        count(bench, path),
        inflater("igzip", "igzip", "-dc", path),
        Contender("sirocco", bench.job("gzip-count-sirocco", path)),
        rapidgzip("rapidgzip -P1", 1, path),
        rapidgzip("rapidgzip -P2", 2, path),
    ]
    targets = [faster(1 if kind == "logs" else 2, "igzip"), at_most(1, "sirocco")]
    return Race([path], contenders, [*targets, faster(3, "rapidgzip -P1"), faster(3, "rapidgzip -P2")], MOST_MIB)


def with_index(kind: str, bench: Bench) -> Race:
    path = indexed(bench, kind)
    contenders = [count(bench, path), inflater("igzip", "igzip", "-dc", path)]
    if rapidgzip("rapidgzip", 2, path).is_installed():
        export = ["rapidgzip", "-f", path, "--export-index"]
        theirs = bench.data(f"{kind}.rapidgzip", lambda index: subprocess.run([*map(str, export), index], check=True))
        contenders.append(rapidgzip("rapidgzip", 2, path, "--import-index", theirs))
    return Race([path], contenders, [faster(1.4 if kind == "logs" else 3, "igzip"), faster(2.5, "rapidgzip")], MOST_MIB)


def bgzf(kind: str, bench: Bench) -> Race:
    path = packed(bench, kind, "bgzip")
    contenders = [count(bench, path), inflater("bgzip", "bgzip", "-@2", "-dc", path)]
    return Race([path], contenders, [faster(2.5, "bgzip")], MOST_MIB)


for each in KINDS:
    WORKLOADS[f"gzip-first-{each}"] = partial(first_read, each)
    WORKLOADS[f"gzip-index-{each}"] = partial(with_index, each)
    WORKLOADS[f"gzip-bgzf-{each}"] = partial(bgzf, each)


@workload("gzip-stations")
def stations(bench: Bench) -> Race:
    path = packed(bench, "stations")
    columns = "{'name': 'varchar', 'value': 'double'}"
    source = f"read_csv(?, header = false, delim = ';', columns = {columns})"
    query = f"select name, min(value), avg(value), max(value) from {source} group by name order by name"
    contenders = [
        Contender("linefold", bench.program("stations", path)),
        Contender("igzip |", f"igzip -dc {shell(path)} | {shell(*bench.program('stations'))}", needs="igzip"),
        replace(bench.python("duckdb", f'duckdb.execute("{query}", args).fetchall()', path), answer=None),
    ]
    return Race([path], contenders, [faster(2, "igzip |"), faster(8, "duckdb")], MOST_MIB)


def filter_gzip(kind: str, regex: str, bench: Bench) -> Race:
    path = packed(bench, kind)
    ripgrep = Contender("rg -z", ["rg", "-zN", regex, path], needs="rg")
    ours = Contender("linefold", bench.program("filter", regex, path))
    return Race([path], [ours, ripgrep], [faster(6, "rg -z")], MOST_MIB)


WORKLOADS["gzip-filter-logs"] = partial(filter_gzip, "logs", "ERROR")
WORKLOADS["gzip-filter-stations"] = partial(filter_gzip, "stations", ";-2[0-9]")


def output(kind: str, regex: str, bench: Bench) -> Race:
    """The peers are given only the matching lines, so they have no filtering to do."""
    path = text(bench, kind)
    matches = path if regex == "" else bench.output_of(f"{kind}-{regex}.txt", bench.program("filter", regex, path))

    def compressor(name: str, command: list[str | Path], needs: str | None = None) -> Contender:
        def answer(written: bytes) -> int:
            print(f"  {name} writes {len(written):,} bytes")
            return zlib.crc32(gzip.GzipFile(fileobj=io.BytesIO(written)).read())

        return Contender(name, command, answer, needs)

    contenders = [
        compressor("linefold", bench.program("filter", "--gzip", regex, path)),
        compressor("pigz", ["pigz", "-p2", "-c", matches], "pigz"),
        compressor("bgzip", ["bgzip", "-@2", "-c", matches], "bgzip"),
    ]
    return Race([path, matches], contenders, [faster(1.5, "pigz")], MOST_MIB)


WORKLOADS["gzip-output-stations"] = partial(output, "stations", "")
WORKLOADS["gzip-output-logs"] = partial(output, "logs", "")
WORKLOADS["gzip-output-fastq"] = partial(output, "fastq", "")
WORKLOADS["gzip-output-some"] = partial(output, "logs", "cart")


@workload("gzip-newlines")
def newlines(bench: Bench) -> Race:
    """10 GB of newlines, packed 1000 to 1."""

    def make(path: Path) -> None:
        hundredth, crc = b"\n" * 10**8, 0
        packer = zlib.compressobj(wbits=-15)
        blocks = packer.compress(hundredth) + packer.flush(zlib.Z_FULL_FLUSH)
        for _ in range(100):
            crc = zlib.crc32(hundredth, crc)
        trailer = struct.pack("<II", crc, 10**10 % 2**32)
        path.write_bytes(gzip.compress(b"")[:10] + blocks * 100 + packer.flush() + trailer)

    path = bench.data("newlines.gz", make)
    return Race([path], [count(bench, path)], most_mib=MOST_MIB)


def all_rows(bench: Bench, tool: str) -> Path:
    return bench.output_of(f"stations-100M-{tool}.gz", [tool, "-c", bench.short_lines()])


def shards(make: Callable[[Bench], Path], bench: Bench) -> Race:
    """Compare the CPU times: 16 shards should cost at most 1.15 times what one run does."""
    path = make(bench)
    each_shard = f"for i in {{0..15}}; do {shell(*bench.program('count', path))} --shard $i/16; done"
    total = Contender("16 shards", each_shard, lambda counts: sum(map(int, counts.split())))
    return Race([path], [total, Contender("one run", bench.program("count", path), int)])


WORKLOADS["gzip-shards-bgzf"] = partial(shards, lambda bench: packed(bench, "stations", "bgzip"))
WORKLOADS["gzip-shards-index"] = partial(shards, lambda bench: indexed(bench, "stations"))
WORKLOADS["gzip-shards-bgzf-100M"] = partial(shards, lambda bench: all_rows(bench, "bgzip"))
WORKLOADS["gzip-shards-index-100M"] = partial(
    shards, lambda bench: add_index(bench, all_rows(bench, "libdeflate-gzip"))
)


@workload("gzip-small-files")
def small_files(bench: Bench) -> Race:
    def make(folder: Path) -> None:
        folder.mkdir()
        with text(bench, "logs").open("rb") as log:
            for number in range(10_000):
                (folder / f"{number}.log.gz").write_bytes(gzip.compress(log.read(4000) + log.readline()))

    path = bench.data("small-gzip-files", make)
    ours = Contender("linefold", f"{shell(*bench.program('count'))} {shell(path)}/*", int)
    return Race([path], [ours, Contender("zcat | wc -l", f"zcat {shell(path)}/* | wc -l", int)])
