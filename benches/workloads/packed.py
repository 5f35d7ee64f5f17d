"""Reading bzip2, xz, zstd, zip and tar. Peers that only decode write to /dev/null, and count nothing."""

import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, Target, at_most, faster, shell, workload

from workloads.gzipped import KINDS, MOST_MIB, count, inflater

TEXT_BYTES = 100_000_000

PACKERS = {
    "bzip2": "bzip2 -9 -c {}",
    "xz-one-block": "xz -T1 -c {}",
    "xz-blocks": "xz -T2 --block-size=12MiB -c {}",
    "zstd-frames": "pzstd -q -p2 -c {}",
    "zip": "zip -qj - {} | cat",
    "tar.gz": "tar -cf - -C / {} 2> /dev/null | gzip",
}


def mixed(bench: Bench) -> Path:
    """Stations, JSON logs, FASTQ and CSV, a quarter each."""

    def make(path: Path) -> None:
        with path.open("wb") as out:
            for kind in KINDS.values():
                with bench.head(kind(bench), TEXT_BYTES // len(KINDS)).open("rb") as part:
                    shutil.copyfileobj(part, out)

    return bench.data("mixed.txt", make)


def json_lines(bench: Bench) -> Path:
    return bench.head(KINDS["logs"](bench), TEXT_BYTES)


def packed(bench: Bench, text: Path, form: str) -> Path:
    return bench.output_of(f"{text.stem}.{form}", PACKERS[form].format(shell(text.resolve())))


Peers = Callable[[Bench, Path], list[tuple[Contender, Target]]]


def bzip2_peers(bench: Bench, path: Path) -> list[tuple[Contender, Target]]:
    code = (
        "with indexed_bzip2.open(args[0], parallelization=2) as file:\n"
        "    buffer = bytearray(1 << 20)\n"
        "    while file.readinto(buffer): pass"
    )
    indexed = bench.python("indexed_bzip2", code, path)
    return [
        (inflater("lbzip2", "lbzip2", "-n2", "-dc", path), faster(2.5, "lbzip2")),
        (Contender(indexed.name, indexed.command, None, indexed.needs, True), at_most(1, indexed.name)),
    ]


def xz_peers(_: Bench, path: Path) -> list[tuple[Contender, Target]]:
    """The target is for xz 5.8, which decodes much faster than 5.4 does."""
    version = subprocess.run(["xz", "--version"], capture_output=True, text=True, check=True).stdout.split()[3]
    return [(inflater(f"xz {version}", "xz", "-T2", "-dc", path), at_most(1, f"xz {version}"))]


def zstd_peers(_: Bench, path: Path) -> list[tuple[Contender, Target]]:
    return [(inflater("pzstd", "pzstd", "-q", "-p2", "-dc", path), faster(1.4, "pzstd"))]


def zip_peers(bench: Bench, path: Path) -> list[tuple[Contender, Target]]:
    return [(Contender("zip crate", bench.job("zip-count-zip-crate", path)), faster(1.8, "zip crate"))]


def tar_peers(_: Bench, path: Path) -> list[tuple[Contender, Target]]:
    pipeline = Contender("igzip | tar", f"igzip -dc < {shell(path)} | tar xO > /dev/null", None, "igzip")
    return [(pipeline, faster(2, pipeline.name))]


PEERS: dict[str, Peers] = {
    "bzip2": bzip2_peers,
    "xz-one-block": xz_peers,
    "xz-blocks": xz_peers,
    "zstd-frames": zstd_peers,
    "zip": zip_peers,
    "tar.gz": tar_peers,
}


def counting(form: str, bench: Bench) -> Race:
    path = packed(bench, mixed(bench), form)
    peers, targets = zip(*PEERS[form](bench, path), strict=True)
    return Race([path], [count(bench, path), *peers], targets, MOST_MIB)


def summarizing(form: str, bench: Bench) -> Race:
    text = json_lines(bench)
    path = packed(bench, text, form)
    summarize = bench.program("summarize", "--by", "service", "--count", "--mean", "duration_ms")
    counting = bench.program("count", path)
    contenders = [
        Contender("linefold", [*summarize, path]),
        Contender("count", counting, answer=None),
        Contender("on plain text", [*summarize, text]),
        Contender("one, then the other", f"{shell(*counting)} && exec {shell(*summarize, text)}", answer=None),
    ]
    return Race([path, text], contenders, [at_most(1.15, "one, then the other")], MOST_MIB)


for each in PACKERS:
    WORKLOADS[f"packed-count-{each}"] = partial(counting, each)
    WORKLOADS[f"packed-summarize-{each}"] = partial(summarizing, each)


@workload("packed-memory")
def memory(bench: Bench) -> Race:
    """2 GB of newlines, which each format packs as tightly as it can."""
    tools = {"bzip2": "lbzip2", "xz": "xz -0 -T2 --block-size=256MiB", "zstd": "pzstd -q"}
    newlines = "head -c 2000000000 /dev/zero | tr '\\0' '\\n'"
    paths = [bench.output_of(f"newlines.{form}", f"{newlines} | {tool} -c") for form, tool in tools.items()]
    return Race(paths, [Contender("linefold", bench.program("count", *paths))], most_mib=MOST_MIB)
