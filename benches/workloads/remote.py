"""Objects in MinIO, behind a proxy that adds 25 ms to each request. Both share the cores with what is timed."""

import atexit
import csv
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, Target, at_most, faster, shell, workload

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests" / "remote"))
from store import Minio, Proxy, environment, minio

DELAY = 0.025
TEXT_BYTES = 500_000_000
MOST_MIB = 200
SERVERS = ExitStack()
atexit.register(SERVERS.close)

POLARS = """
options = {"aws_endpoint_url": args[1], "aws_allow_http": "true", "aws_skip_signature": "true", "aws_region": "us-east-1"}
trips = polars.scan_csv(args[0], storage_options=options, schema_overrides={"total": polars.Float64})
sums = trips.group_by("zone").agg(polars.col("total").sum()).collect(engine=args[2])
sys.stdout.write(sums.write_csv())
"""


@cache
def server() -> Minio:
    if not shutil.which("minio"):
        raise SystemExit("these workloads need `minio` on the PATH")
    return SERVERS.enter_context(minio())


def serve(paths: Sequence[Path], rate: float = float("inf")) -> Proxy:
    for path in paths:
        server().put(f"public/{path.name}", path)
    return SERVERS.enter_context(Proxy(server(), delay=DELAY, rate=rate))


def settings(proxy: Proxy, signed: bool) -> list[str]:
    """The start of a command that reaches no store but this one."""
    ours = environment(proxy.url, signed).items()
    return ["env", "-i", *(f"{name}={value}" for name, value in ours if name.startswith(("AWS_", "PATH", "HOME")))]


def linefold(bench: Bench, proxy: Proxy, program: str, *args: str) -> Contender:
    return Contender("linefold", [*settings(proxy, signed=True), *bench.program(program, *args)])


def fetched(proxy: Proxy, ours: Contender, size: int, most: float) -> str:
    proxy.sent.clear()
    proxy.seen.clear()
    subprocess.run(ours.command, shell=isinstance(ours.command, str), check=True, stdout=subprocess.DEVNULL)
    times = sum(proxy.sent) / size
    verdict = "met" if times <= most else "SHORT"
    return f"{len(proxy.seen)} requests fetch {times:.3f}x its {size / 1e6:.0f} MB; target {most}x: {verdict}"


def trips(bench: Bench) -> Path:
    return bench.head(bench.generated("trips-7M.csv", "trips", "--rows", "7000000"), TEXT_BYTES)


def sums(output: bytes) -> object:
    return {zone: round(float(total), 2) for zone, total in list(csv.reader(output.decode().splitlines()))[1:]}


@workload("remote-sum")
def sum_by_key(bench: Bench) -> Race:
    path = trips(bench)
    proxy, url = serve([path]), f"s3://public/{path.name}"
    contenders = [linefold(bench, proxy, "summarize", "--by=zone", "--sum=total", "--output=csv", url)]
    for engine in ["streaming", "in-memory"]:
        peer = bench.python("polars", POLARS, url, proxy.url, engine, name=f"polars {engine}")
        contenders.append(replace(peer, command=[*settings(proxy, signed=False), *peer.command]))
    targets = [faster(2, peer.name) for peer in contenders[1:]]
    return Race([], [replace(contender, answer=sums) for contender in contenders], targets, MOST_MIB)


@workload("remote-count")
def count(bench: Bench) -> Race:
    path = trips(bench)
    proxy, step = serve([path], rate=90e6), -(-path.stat().st_size // 16)
    curl = ["curl", "--parallel", "--parallel-immediate", "--no-progress-meter"]
    for start in range(0, 16 * step, step):
        curl += ["--fail", "--noproxy", "*", "-o", "/dev/null", "-r", f"{start}-{start + step - 1}"]
        curl += [f"{proxy.url}/public/{path.name}", "--next"]
    ours = linefold(bench, proxy, "count", f"s3://public/{path.name}")
    return Race([], [ours, Contender("curl", curl[:-1], answer=None, needs="curl")], [at_most(1.4, "curl")], MOST_MIB)


def compressed(tool: str, bench: Bench) -> Race:
    path = bench.output_of(f"trips.{tool}", [{"bzip2": "lbzip2"}.get(tool, tool), "-c", trips(bench)])
    proxy = serve([path])
    ours = linefold(bench, proxy, "count", f"s3://public/{path.name}")
    contenders = [ours, Contender("the local file", bench.program("count", path))]
    remark = partial(fetched, proxy, ours, path.stat().st_size, 1.1)
    return Race([path], contenders, [Target("the local file", 1.3, plus=0.2)], MOST_MIB, remark=remark)


for each in ["gzip", "zstd", "bzip2"]:
    WORKLOADS[f"remote-{each}"] = partial(compressed, each)


@workload("remote-many")
def many_objects(bench: Bench) -> Race:
    small = bench.head(trips(bench), 100_000)
    for number in range(1000):
        server().put(f"public/many/{number}.csv", small)
    ours = linefold(bench, serve([]), "count", "s3://public/many/")
    one = Contender("one delay", ["sleep", str(DELAY)], answer=None)
    return Race([], [ours, one], [at_most(100, "one delay")], MOST_MIB)


@workload("remote-shards")
def csv_shards(bench: Bench) -> Race:
    path = bench.head(bench.made("csv"), TEXT_BYTES)
    proxy, flags = serve([path]), ["--header=0", "--sum=@4", "--output=csv"]
    whole = linefold(bench, proxy, "summarize", *flags, f"s3://public/{path.name}")
    shards = "; ".join(shell(*whole.command, "--partial", f"--shard={index}/16") for index in range(16))
    ours = Contender("16 shards in turn", f"({shards}) | {shell(*bench.program('summarize', *flags, '--merge'))}")
    return Race([], [ours, whole], most_mib=MOST_MIB, remark=partial(fetched, proxy, ours, path.stat().st_size, 1.2))
