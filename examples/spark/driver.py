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
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark import RDD, SparkFiles, TaskContext
from pyspark.sql import SparkSession

BLOCK = 1 << 20
SHARD_BYTES = 64 << 20
MOST_SHARDS = 2000
URL = re.compile(r"(s3a?|gs|https?)://", re.IGNORECASE)
KEYS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
STORE_SETTINGS = re.compile(r"AWS_(ENDPOINT.*|.*REGION|EC2_METADATA_DISABLED)|.*_SKIP_SIGNATURE|STORAGE_EMULATOR_HOST")
# What Hadoop, Spark and macOS keep in a folder beside its data.
NOT_DATA = re.compile(r"_SUCCESS|_temporary|_spark_metadata|_(started|committed)_.*|\..*\.crc|\.DS_Store|\._.*")


class ProgramFailed(Exception):
    """The program's own message, which is found again in Spark's report of a failed task."""


def pipe(command: Sequence[str], blocks: Iterable[bytes], where: str, env: Mapping[str, str]) -> Iterator[bytes]:
    """Feeds `blocks` to `command`, and yields what it prints in blocks of whole lines.

    If it fails or is killed, this raises `<where>message</>`, which `explain` finds in Spark's report.
    `where` is the file's and the split's number for piped input, and otherwise empty.
    """

    def feed(stdin: IO[bytes]) -> None:
        with suppress(BrokenPipeError), stdin:
            stdin.writelines(blocks)

    with TemporaryFile() as errors, ThreadPoolExecutor(1) as feeder:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=env
        ) as process:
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
    variables: Mapping[str, str] = field(repr=False)
    """The driver's keys and settings for object stores."""
    reducers: int = 0

    def run(self, args: Sequence[str], blocks: Iterable[bytes] = (), where: str = "") -> Iterator[bytes]:
        """Runs the program in a task, on the cores that Spark gave that task."""
        is_told = any(option.startswith("--threads") for option in self.options)
        task = TaskContext.get()
        threads = [f"--threads={task.cpus()}"] if task and not is_told else []
        # An executor's own settings win, and its keys are never mixed with the driver's.
        lent = {name: value for name, value in self.variables.items() if name not in KEYS or KEYS[0] not in os.environ}
        command = [SparkFiles.get(self.program.name), *self.options, *threads, *args]
        return pipe(command, blocks, where, {**lent, **os.environ})

    def run_here(self, args: Sequence[str], blocks: Iterable[bytes] = (), where: str = "") -> Iterator[bytes]:
        """Runs the program on the driver."""
        return pipe([str(self.program), *self.options, *args], blocks, where, os.environ)

    def over_shards(self, spark: SparkSession, paths: Sequence[str], shards: int, *flags: str) -> RDD[bytes]:
        """Each task opens the files or URLs itself, and reads its shard."""
        indexes = spark.sparkContext.parallelize(range(shards), shards)
        return indexes.flatMap(lambda index: self.run(["--partial", *flags, f"--shard={index}/{shards}", "--", *paths]))

    def over_splits(self, lines: RDD[bytes], file: int, header: Sequence[bytes]) -> RDD[bytes]:
        """Each task pipes one of Spark's splits to the program, as a file that has the same header."""

        def run(split: int, lines: Iterable[bytes]) -> Iterator[bytes]:
            rest = chain(header if split else [], lines)
            blocks = (b"\n".join([*some, b""]) for some in iter(lambda: list(islice(rest, 4096)), []))
            return self.run(["--partial", "-"], blocks, f"{file} {split}")

        return lines.mapPartitionsWithIndex(run)

    def answer(self, partials: RDD[bytes]) -> Iterator[bytes]:
        return self.run_here(["--merge", "-"], self.reduce(partials).collect())

    def by_reducer(self, block: bytes) -> Iterator[tuple[int, bytes]]:
        groups = defaultdict(list)
        for line in block.splitlines(keepends=True):
            groups[zlib.crc32(line[: line.find(b"\t")]) % self.reducers].append(line)
        return ((reducer, b"".join(lines)) for reducer, lines in groups.items())

    def reduce(self, partials: RDD[bytes]) -> RDD[bytes]:
        """Merges each key's lines on one executor, so the driver gets little more than the answer needs."""
        if not self.reducers:
            return partials
        shuffled = partials.flatMap(self.by_reducer).partitionBy(self.reducers, int).values()
        return shuffled.mapPartitions(lambda blocks: self.run(["--merge", "--partial", "--whole-keys", "-"], blocks))


@dataclass(frozen=True)
class File:
    path: str
    size: int


def local_files(path: str) -> Iterator[File]:
    """The file at `path`, or the data in that folder and those below it."""
    if not os.path.isdir(path):
        yield File(os.path.abspath(path), os.path.getsize(path))
        return
    for name in sorted(os.listdir(path)):
        if not NOT_DATA.fullmatch(name):
            yield from local_files(os.path.join(path, name))


class Hadoop:
    """Files as Spark reaches them: local, on HDFS, or in any store that it has a connector for."""

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self.package: Any = spark.sparkContext._jvm.org.apache.hadoop  # type: ignore[union-attr]
        self.settings = spark.sparkContext._jsc.hadoopConfiguration()

    def locate(self, path: str) -> tuple[Any, Any]:
        located = self.package.fs.Path(path)
        return located.getFileSystem(self.settings), located

    def files(self, path: str) -> Iterator[File]:
        """As `local_files`. Spark's own listing leaves out subfolders, and names that start with `_` or `.`."""
        system, located = self.locate(path)

        def walk(status: Any) -> Iterator[File]:
            if not status.isDirectory():
                yield File(status.getPath().toString(), status.getLen())
                return
            children = {child.getPath().getName(): child for child in system.listStatus(status.getPath())}
            for name in sorted(children):
                if not NOT_DATA.fullmatch(name):
                    yield from walk(children[name])

        return walk(system.getFileStatus(located)) if system.exists(located) else iter(())

    def blocks(self, file: File) -> Iterator[bytes]:
        """The file's bytes as they are stored, read on the driver."""
        system, located = self.locate(file.path)
        with closing(system.open(located)) as stream:
            yield from iter(lambda: bytes(stream.readNBytes(BLOCK)), b"")

    def is_text(self, file: File) -> bool:
        """Whether Hadoop's codecs leave text that can be cut at newlines, unlike UTF-16 or an archive."""
        system, located = self.locate(file.path)
        codec = self.package.io.compress.CompressionCodecFactory(self.settings).getCodec(located)
        with suppress(Py4JJavaError), closing(system.open(located)) as stream:
            return 0 not in (codec.createInputStream(stream) if codec else stream).readNBytes(4096)
        return False

    def lines(self, file: File, split_bytes: int) -> RDD[bytes] | None:
        """The file's lines, byte for byte and in order, unless Spark would skip or garble it."""
        if not self.is_text(file):
            return None
        # Hadoop reads a path as a glob, so its special characters are escaped.
        literal = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", file.path)
        # In a session of its own, these settings reach no other job.
        session = self.spark.newSession()
        for setting in ["maxPartitionBytes", "openCostInBytes"]:
            session.conf.set(f"spark.sql.files.{setting}", str(split_bytes))
        text = session.read.options(ignoreCorruptFiles=False, ignoreMissingFiles=False).text(literal, lineSep="\n")
        # The lines reach Python as binary, since Spark would replace the bytes of a string that aren't UTF-8.
        return text.select(text.value.cast("binary")).rdd.map(lambda row: bytes(row[0])) if text.inputFiles() else None


class Pipes:
    """Files that Spark reads, and pipes to the program."""

    def __init__(self, hadoop: Hadoop, files: Sequence[File], header: int) -> None:
        self.hadoop, self.files, self.header = hadoop, files, header
        self.lines: dict[int, RDD[bytes]] = {}

    def partials(self, job: Job, split_bytes: int) -> RDD[bytes]:
        context, parts = self.hadoop.spark.sparkContext, []
        from_driver = list(job.run_here(["--partial", "-"]))
        for index, file in enumerate(self.files):
            if file.size == 0:
                continue
            if (lines := self.hadoop.lines(file, split_bytes)) is None:
                from_driver += job.run_here(["--partial", "-"], self.hadoop.blocks(file), f"{index} 0")
                continue
            self.lines[index] = lines
            header = lines.take(self.header) if self.header and lines.getNumPartitions() > 1 else []
            parts.append(job.over_splits(lines, index, header))
        return context.union([*parts, context.parallelize(from_driver, 1)])

    def relocate(self, message: str, file: int, split: int) -> str:
        """Replaces `<stdin>` and a line number within a split by the file's name and the line in that file."""
        before = 0
        if split:
            lines = self.lines[file]
            before = sum(lines.context.runJob(lines, lambda some: [sum(1 for _ in some)], range(split))) - self.header
        path = self.files[file].path
        pattern = r"<stdin>(?::(\d+))?"
        return re.sub(pattern, lambda at: f"{path}:{int(at[1]) + before}" if at[1] else path, message, count=1)


def explain(error: Exception, pipes: Pipes | None) -> str | None:
    """The program's message, if that is why a task failed."""
    report = f"{type(error).__name__}: {error}"
    if not (found := re.search(r"ProgramFailed: <(?:(\d+) (\d+))?>(.*?)</>", report, re.DOTALL)):
        return None
    file, split, message = found.groups()
    return pipes.relocate(message, int(file), int(split)) if pipes and file else message


def parse_args(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="URLs, or files and folders that every worker can open")
    add("--program", type=Path, required=True, help="a binary that runs on the driver and on the executors")
    add("--shards", type=int, help="how many tasks read the input (default: one for each 64 MiB, or for each core)")
    add("--reducers", type=int, help="how many tasks merge by key (default: up to 200; 0 leaves it to the driver)")
    add("--pipe", action="store_true", help="read with Spark (HDFS, S3) and pipe the lines to the program")
    add("--separator", help="with --pipe, what is between the fields of a table")
    add("--header", type=int, help="with --pipe, how many lines at the top of each file of a table are not data")
    ours = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_args(argv[:ours], argparse.Namespace(options=argv[ours + 1 :]))
    if not args.pipe and (args.separator, args.header) != (None, None):
        parser.error("--separator and --header are for --pipe; otherwise give them to the program, after --")
    layout = {"--separator": args.separator, "--header": args.header}
    args.options = [*args.options, *(f"{flag}={value}" for flag, value in layout.items() if value is not None)]
    if not (program := shutil.which(args.program.absolute()) or shutil.which(args.program)):
        parser.error(f"{args.program} is not a program")
    args.program = Path(program).absolute()
    return args


def remote_files(job: Job, url: str) -> list[File]:
    """A URL stays as it is, since each task lists it again. The program tells its size, if it can."""
    if b"--list" not in b"".join(job.run_here(["--help"])):
        return [File(url, 0)]
    sizes = re.findall(rb"^(\d+)\t", b"".join(job.run_here(["--list", "--", url])), re.MULTILINE)
    return [File(url, sum(map(int, sizes)))]


def list_inputs(job: Job, inputs: Sequence[str], hadoop: Hadoop | None) -> list[File]:
    files = []
    for path in inputs:
        if not hadoop and URL.match(path):
            files += remote_files(job, path)
            continue
        try:
            found = list(hadoop.files(path) if hadoop else local_files(path))
        except OSError as error:
            raise SystemExit(f"{error.filename}: {error.strerror}") from None
        if not found:
            raise SystemExit(f"{path}: there is no file to read")
        files += found
    return files


def default_shards(size: int, cores: int) -> int:
    """`cores` counts only the executors that have registered so far, so large input gets more shards."""
    return max(cores, min(-(-size // SHARD_BYTES), MOST_SHARDS))


def may_split(job: Job, args: argparse.Namespace) -> bool:
    """Whether a piped file may be split among tasks.

    A program that reads tables needs --separator and --header for that. Otherwise it would guess them
    from each split's first lines, and might skip a bad row there as a title.
    """
    if None not in (args.separator, args.header) or b"--separator" not in b"".join(job.run_here(["--help"])):
        return True
    print("Each file goes to one task. To split files, give --separator and --header.", file=sys.stderr)
    return False


def answer_from_shards(spark: SparkSession, job: Job, files: Sequence[File], shards: int) -> Iterator[bytes]:
    """Shards of a CSV file guess where their rows start. A wrong guess fails, and costs a second run."""
    paths = [file.path for file in files]
    try:
        yield from job.answer(job.over_shards(spark, paths, shards))
    except Exception as error:
        if "run it again with --exact-shards" not in (explain(error, None) or ""):
            raise
        print("A shard guessed wrong where its rows start, so each now reads from the top.", file=sys.stderr)
        yield from job.answer(job.over_shards(spark, paths, shards, "--exact-shards"))


def run(spark: SparkSession, args: argparse.Namespace) -> Iterator[bytes]:
    """The answer. It comes only once every task has succeeded and all of the input is accounted for."""
    context, hadoop, pipes = spark.sparkContext, Hadoop(spark) if args.pipe else None, None
    variables = {name: value for name, value in os.environ.items() if name in KEYS or STORE_SETTINGS.fullmatch(name)}
    job = Job(args.program, args.options, variables if any(map(URL.match, args.inputs)) else {})
    if not os.path.exists(SparkFiles.get(job.program.name)):
        context.addFile(job.program.as_uri())
    try:
        files = list_inputs(job, args.inputs, hadoop)
        size, cores = sum(file.size for file in files), context.defaultParallelism
        shards = args.shards or default_shards(size, cores)
        job = replace(job, reducers=min(shards, max(cores, 200)) if args.reducers is None else args.reducers)
        if not hadoop:
            yield from answer_from_shards(spark, job, files, shards)
            return
        pipes = Pipes(hadoop, files, args.header or 0)
        split_bytes = max(-(-size // shards), 4096) if may_split(job, args) else size + 1
        yield from job.answer(pipes.partials(job, split_bytes))
    except Exception as error:
        if message := explain(error, pipes):
            raise SystemExit(message) from None
        raise


if __name__ == "__main__":
    arguments = parse_args(sys.argv[1:])
    with SparkSession.builder.appName(f"linefold {arguments.program.name}").getOrCreate() as session:
        sys.stdout.buffer.writelines(run(session, arguments))
