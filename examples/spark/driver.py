"""Runs a linefold program on a Spark cluster, and prints its answer.

    spark-submit driver.py --program PROGRAM [OPTIONS] INPUT... [-- PROGRAM'S OPTIONS]

Spark ships the binary, retries its tasks and shuffles their lines. Any program will do that takes
--shard, --partial, --merge, --whole-keys and --threads, as docs/cluster.md describes.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import unquote

from pyspark import RDD, SparkFiles, TaskContext
from pyspark.sql import SparkSession

BLOCK = 1 << 20


class ProgramFailed(Exception):
    """The program's own message, which is found again in Spark's report of a failed task."""


def pipe(command: Sequence[str], blocks: Iterable[bytes], where: str = "") -> Iterator[bytes]:
    """What `command` prints, in blocks of whole lines. A failure, or a kill, fails the task."""

    def feed(stdin: IO[bytes]) -> None:
        with suppress(BrokenPipeError), stdin:
            stdin.writelines(blocks)

    with TemporaryFile() as errors, ThreadPoolExecutor(1) as feeder:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as process:
            assert process.stdin and process.stdout
            fed = feeder.submit(feed, process.stdin)
            while block := process.stdout.read(BLOCK):
                yield block + process.stdout.readline()
            fed.result()
        errors.seek(0)
        said = errors.read().decode(errors="replace")
    if process.returncode:
        message = said.strip() or f"{Path(command[0]).name}: ended with status {process.returncode}"
        raise ProgramFailed(f"<{where}>{message}</>")
    sys.stderr.write(said)


@dataclass(frozen=True)
class Job:
    program: Path
    options: Sequence[str]
    reducers: int

    def run(self, args: Sequence[str], blocks: Iterable[bytes] = (), where: str = "") -> Iterator[bytes]:
        """Runs the program in a task, on the cores that Spark gave that task."""
        is_told = any(option.startswith("--threads") for option in self.options)
        task = TaskContext.get()
        threads = [f"--threads={task.cpus()}"] if task and not is_told else []
        return pipe([SparkFiles.get(self.program.name), *self.options, *threads, *args], blocks, where)

    def over_shards(self, spark: SparkSession, files: Sequence[str], shards: int) -> RDD[bytes]:
        """Each task opens the files itself, and reads its shard."""
        paths = [os.path.abspath(file) for file in files]
        indexes = spark.sparkContext.parallelize(range(shards), shards)
        return indexes.flatMap(lambda index: self.run(["--partial", f"--shard={index}/{shards}", "--", *paths]))

    def over_text(self, lines: RDD[bytes], file: int, layout: Callable[[int], list[str]]) -> RDD[bytes]:
        """Each task pipes one of Spark's splits to the program."""

        def run(split: int, lines: Iterable[bytes]) -> Iterator[bytes]:
            rest = iter(lines)
            blocks = (b"\n".join([*some, b""]) for some in iter(lambda: list(islice(rest, 4096)), []))
            return self.run(["--partial", *layout(split), "-"], blocks, f"{file} {split}")

        return lines.mapPartitionsWithIndex(run)

    def by_reducer(self, block: bytes) -> Iterator[tuple[int, bytes]]:
        groups = defaultdict(list)
        for line in block.splitlines(keepends=True):
            groups[zlib.crc32(line[: line.find(b"\t")]) % self.reducers].append(line)
        return ((reducer, b"".join(lines)) for reducer, lines in groups.items())

    def reduce(self, partials: RDD[bytes]) -> RDD[bytes]:
        """Merges each key's lines on one executor, which leaves about as much as the answer needs."""
        if not self.reducers:
            return partials
        shuffled = partials.flatMap(self.by_reducer).partitionBy(self.reducers, int).values()
        return shuffled.mapPartitions(lambda blocks: self.run(["--merge", "--partial", "--whole-keys", "-"], blocks))


def literal(path: str) -> str:
    """Hadoop takes a path for a list of globs."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path).replace(",", r"{\,}")


def read_text(spark: SparkSession, path: str, splits: int) -> RDD[bytes]:
    return spark.sparkContext.textFile(literal(path), splits, use_unicode=False)  # type: ignore[return-value]


def explain(report: str, files: Sequence[str], texts: Sequence[RDD[bytes]]) -> str | None:
    """The program's message in Spark's `report`, with a line of a split turned into the file's."""
    if not (found := re.search(r"ProgramFailed: <(?:(\d+) (\d+))?>(.*?)</>", report, re.DOTALL)):
        return None
    file, split, message = found.groups()
    if file and (line := re.search(r"<stdin>:(\d+)", message)):
        text, earlier = texts[int(file)], range(int(split))
        before = text.context.runJob(text, lambda lines: [sum(1 for _ in lines)], earlier) if earlier else []
        return message.replace(line[0], f"{files[int(file)]}:{int(line[1]) + sum(before)}", 1)
    return message


def parse_args(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="files that every worker can open, or with --pipe any files or folders",
    )
    add("--program", type=Path, required=True, help="a binary that runs on the driver and on the executors")
    add("--shards", type=int, help="how many tasks read the input (default: one for each core of the cluster)")
    add("--reducers", type=int, help="how many tasks merge by key (default: the same; 0 leaves it to the driver)")
    add("--pipe", action="store_true", help="read with Spark (HDFS, S3) and pipe the lines to the program")
    add("--separator", help="with --pipe, what is between the fields of a table")
    add("--header", type=int, help="with --pipe, how many lines at the top of each file of a table are not data")
    ours = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_args(argv[:ours], argparse.Namespace(options=argv[ours + 1 :]))
    if not args.pipe and (args.separator, args.header) != (None, None):
        parser.error("--separator and --header are for --pipe; otherwise give them to the program, after --")
    if not shutil.which(args.program.absolute()):
        parser.error(f"{args.program} is not a program")
    return args


def run(spark: SparkSession, args: argparse.Namespace) -> Iterator[bytes]:
    """The answer. It comes only once every task has succeeded and the ledger is whole."""
    context = spark.sparkContext
    shards = args.shards or context.defaultParallelism
    job = Job(args.program.absolute(), args.options, shards if args.reducers is None else args.reducers)
    if not os.path.exists(SparkFiles.get(job.program.name)):
        context.addFile(job.program.as_uri())

    def layout(split: int) -> list[str]:
        # A split from the middle of a file shows neither its header nor, for sure, its separator.
        separator = [] if args.separator is None else [f"--separator={args.separator}"]
        return separator + ([] if args.header is None else [f"--header={0 if split else args.header}"])

    files = sorted(map(unquote, spark.read.text([*map(literal, args.inputs)]).inputFiles())) if args.pipe else []
    texts = [read_text(spark, file, max(1, shards // len(files))) for file in files]
    if args.pipe:
        piped = [job.over_text(text, file, layout) for file, text in enumerate(texts)]
        partials = context.union(piped or [job.over_text(context.parallelize([], 1), 0, layout)])
    else:
        partials = job.over_shards(spark, args.inputs, shards)
    try:
        yield from pipe([str(job.program), *job.options, "--merge", "-"], job.reduce(partials).collect())
    except Exception as error:
        if message := explain(f"{type(error).__name__}: {error}", files, texts):
            raise SystemExit(message) from None
        raise


if __name__ == "__main__":
    arguments = parse_args(sys.argv[1:])
    with SparkSession.builder.appName(f"linefold {arguments.program.name}").getOrCreate() as session:
        sys.stdout.buffer.writelines(run(session, arguments))
