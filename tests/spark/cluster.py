"""The driver on a real cluster of two executors. `.ci/spark` submits this, with the programs' folder.

They need the `remote` feature, and `minio` must be on the PATH.
"""

import gzip
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from functools import partial
from pathlib import Path
from unittest import mock

import driver
from pyspark.sql import SparkSession
from store import Proxy, environment, minio

PROGRAMS = Path(sys.argv.pop()).absolute()
JOBS = {
    "stations": (["stations", "--rows=100000"], []),
    "commenters": (["comments", "--rows=4000", "--keys=300"], ["--top", "20"]),
    "members": (["numbers", "--rows=50000"], ["--sorted"]),
    "checkins": (["checkins", "--rows=50000", "--keys=900"], []),
}


def local(program, *args):
    return subprocess.run([PROGRAMS / program, *args], check=True, stdout=subprocess.PIPE).stdout


class Cluster(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.spark = cls.enterClassContext(SparkSession.builder.getOrCreate())
        cls.spark.sparkContext.setLogLevel("OFF")
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.files = {}
        for program, (kind, _) in JOBS.items():
            plain = cls.folder / f"""{program} it's "a", $(b) [*].txt"""
            plain.write_bytes(local("generate", *kind))
            packed = cls.folder / f"{program}.gz"
            packed.write_bytes(gzip.compress(local("generate", *kind, "--seed=1"), 1))
            cls.files[program] = [plain, packed]

    def on_cluster(self, program, *args):
        return b"".join(driver.run(self.spark, driver.parse_args(["--program", str(program), *map(str, args)])))

    def check(self, name, program, *flags):
        files, question = self.files[name], JOBS[name][1]
        self.assertEqual(self.on_cluster(program, *flags, *files, "--", *question), local(name, *question, *files))

    def test_shards_give_the_single_answer(self):
        for name in JOBS:
            with self.subTest(name):
                self.check(name, PROGRAMS / name, "--shards=7", "--reducers=2")

    def test_sparks_readers_give_the_single_answer(self):
        for name in JOBS:
            with self.subTest(name):
                self.check(name, PROGRAMS / name, "--pipe", "--shards=4", "--reducers=1")

    def failing_once(self, name, fault, how):
        """The program, but for `how` it fails the first time that it has shard 1."""
        program, marker = self.folder / f"{name}-{fault}", self.folder / f"{name}-{fault}-happened"
        real = shlex.quote(str(PROGRAMS / name))
        program.write_text(
            f'#!/bin/bash\nif [[ "$*" == *--shard=1/* ]] && mkdir {shlex.quote(str(marker))} 2>/dev/null; then\n'
            f'{real} "$@" | head -n 3\n{how}\nfi\nexec {real} "$@"\n'
        )
        program.chmod(0o755)
        return program, marker

    def test_a_binary_killed_in_mid_output_is_run_again(self):
        for name in JOBS:
            with self.subTest(name):
                program, happened = self.failing_once(name, "killed", "kill -9 $$")
                self.check(name, program, "--shards=3")
                self.assertTrue(happened.exists())

    def test_a_killed_executor_is_replaced(self):
        # The nearest Java process above the program is the executor that this cluster started for it.
        kill_executor = (
            "pid=$$; until [[ $(< /proc/$pid/comm) == java ]]; do read -r _ _ _ pid _ < /proc/$pid/stat; done\n"
            "grep -q ExecutorBackend /proc/$pid/cmdline && kill -9 $pid; exit 1"
        )
        executors = self.spark.sparkContext._jsc.sc().getExecutorIds
        for name in JOBS:
            with self.subTest(name):
                program, happened = self.failing_once(name, "executor", kill_executor)
                self.check(name, program, "--shards=3")
                self.assertTrue(happened.exists())
        self.assertGreater(max(map(int, executors().mkString(" ").split())), 1)

    def test_a_header_is_skipped_once_and_a_bad_row_names_its_line(self):
        table = self.folder / "with header.csv"
        table.write_text("name,value\n" + "a,1.0\n" * 9000)
        piped = ["--pipe", "--separator=,", "--header=1"]
        for flags in [[], piped]:
            self.assertEqual(self.on_cluster(PROGRAMS / "stations", *flags, "--shards=3", table), b"{a=1.0/1.0/1.0}\n")
        table = table.with_name("bad.csv")
        table.write_text("name,value\n" + "a,1.0\n" * 9000 + "b,1x.3\n")
        for flags in [[], piped]:
            with self.assertRaisesRegex(SystemExit, f'^stations: .*{table}:9002: "1x.3" is not a number$'):
                self.on_cluster(PROGRAMS / "stations", *flags, "--shards=3", table)

    def test_every_file_that_is_given_is_read(self):
        folder = self.folder / "tree"
        rows = {
            "a": b"a;1\n",
            "_b": b"b;1\n",
            ".c": b"c;1\n",
            "day=1/d": b"d;1\n",
            "_e/f/g.gz": gzip.compress(b"g;1\n"),
        }
        not_data = {"_SUCCESS": b"{}", "_temporary/0/a": b"x;1\n", "day=1/._d": b"\0\5", "empty": b""}
        for name, contents in {**rows, **not_data}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        (self.folder / "bare").mkdir()
        expected = local("stations", *(folder / name for name in rows))
        for flags in [[], ["--pipe"]]:
            stations = partial(self.on_cluster, PROGRAMS / "stations", "--reducers=0", *flags)
            self.assertEqual(stations(folder), expected)
            self.assertEqual(stations(folder / "_b"), b"{b=1.0/1.0/1.0}\n")
            for nothing in ["bare", "absent"]:
                with self.assertRaisesRegex(SystemExit, f"{nothing}: (there is no file|No such file)"):
                    stations(folder, self.folder / nothing)

    def test_a_pipe_changes_no_byte(self):
        line = b"G - 2022-09-09 20:36:37,a,%s\n"
        text = b"".join(line % comment for comment in [b"caf\xe9", b"caf\xe8", b"x\ry", b"x\rz"]) * 200
        files = {"latin-1": text, "utf-16": text.decode("latin-1").encode("utf-16"), "packed": gzip.compress(text)}
        for name, contents in files.items():
            (self.folder / name).write_bytes(contents)
            given = [self.folder / name, "--", "--marker=G - "]
            answer = self.on_cluster(PROGRAMS / "commenters", "--pipe", "--shards=3", "--reducers=0", *given)
            self.assertIn(b'"STAT_COUNT":800,"STAT_DISTINCT_COUNT":4', answer, name)

    def test_a_bad_row_at_the_top_of_a_split_is_no_title(self):
        table = self.folder / "words.txt"
        # The first split ends with the line that crosses half of the bytes.
        table.write_text("a;1.0\n" * 2001 + "b;word\n" + "a;1.0\n" * 1999)
        for flags in [[], ["--separator=;", "--header=0"]]:
            with self.assertRaisesRegex(SystemExit, ':2002: "word" is not a number; '):
                self.on_cluster(PROGRAMS / "stations", "--pipe", "--shards=2", *flags, table)

    def test_the_size_sets_the_shards_before_all_cores_have_arrived(self):
        sizes = [0, 1 << 30, 1 << 50]
        self.assertEqual([driver.default_shards(size, cores=4) for size in sizes], [4, 16, 2000])

    def test_summarize_gives_the_single_answer(self):
        trips, question = self.folder / "trips.csv", ["--by=zone", "--count", "--mean=fare", "--where=tip > 0"]
        trips.write_bytes(local("generate", "trips", "--rows=20000"))
        for flags in [[], ["--pipe", "--separator=,", "--header=1"]]:
            answer = self.on_cluster(PROGRAMS / "summarize", "--shards=3", *flags, trips, "--", *question)
            self.assertEqual(answer, local("summarize", *question, trips))

    def test_shards_read_their_own_ranges_from_a_store(self):
        server = self.enterContext(minio())
        proxy = self.enterContext(Proxy(server))
        self.enterContext(mock.patch.dict(os.environ, environment(proxy.url), clear=True))
        summarize = partial(self.on_cluster, PROGRAMS / "summarize", "--shards=4", "--reducers=1")
        question = ["--", "--by=k", "--count", "--sum=v", "--output=csv"]

        rows = b"k,v,note\n" + b'a,1,"one\nb,2,two\n"\n' * 1_000_000
        server.put("private/logs/rows.csv", rows)
        server.put("private/logs/day=2/more.csv.gz", gzip.compress(b"k,v,note\nc,5,\n"))
        self.assertEqual(summarize("s3://private/logs/", *question).split()[1:], [b"a,1000000,1000000", b"c,1,5"])
        self.assertLess(sum(proxy.sent), 1.2 * len(rows))

        # In the middle of this note, nothing shows that its lines are not rows.
        server.put("private/long.csv", b"k,v,note\n" + b"a,1,x\n" * 99 + b'a,1,"' + b"b,2,x\n" * 200_000 + b'"\n')
        self.assertEqual(summarize("s3://private/long.csv", *question).split()[1:], [b"a,100,100"])
        with self.assertRaisesRegex(SystemExit, "^summarize: s3://private/none/: there is no object"):
            summarize("s3://private/none/", *question)


if __name__ == "__main__":
    unittest.main(verbosity=2)
