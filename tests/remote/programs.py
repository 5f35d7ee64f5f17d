"""The programs on objects in MinIO. Give the folder of a build with the `remote` feature; `minio` must be on the PATH."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import random
import signal
import ssl
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import unittest
import zipfile
from pathlib import Path

from store import KEY, SECRET, Proxy, environment, minio

PROGRAMS = Path(sys.argv.pop(1)).absolute()
ROWS = 150_000


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.minio = cls.enterClassContext(minio())
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        rng = random.Random(1)
        # Several parts long, even when it is compressed.
        cls.text = "".join(f"{rng.randbytes(40).hex()};{row % 99}\n" for row in range(ROWS)).encode()
        for bucket in ["private", "public"]:
            cls.minio.put(f"{bucket}/rows.txt", cls.text)

    def setUp(self):
        self.proxy = self.enterContext(Proxy(self.minio))

    def start(self, program, *args, signed=True, **variables):
        env = {**environment(self.proxy.url, signed), **variables}
        command, pipe = [PROGRAMS / program, *args], subprocess.PIPE
        return subprocess.Popen(command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)

    def ok(self, *command, **settings):
        process = self.start(*command, **settings)
        output, said = process.communicate(timeout=120)
        self.assertEqual(process.returncode, 0, said)
        return output

    def error(self, *command, **settings):
        """The one line of a run that failed, which holds no secret."""
        process = self.start(*command, **settings)
        said = process.communicate(timeout=120)[1].decode()
        self.assertEqual((process.returncode, said.count("\n")), (1, 1), said)
        self.assert_no_secret(said)
        return said.strip()

    def assert_no_secret(self, text):
        for secret in [KEY, SECRET, "X-Amz", "hush"]:
            self.assertNotIn(secret, text)

    def assert_reads(self, url, **settings):
        self.assertTrue(self.ok("filter", "", url, **settings) == self.text)

    def on_request(self, number, change):
        """Has the proxy `change` the request of that number, counted from 0."""
        numbers = itertools.count()
        self.proxy.meddle = lambda exchange: next(numbers) == number and change(exchange)


class Reading(Case):
    def test_every_scheme_gives_the_text(self):
        self.assert_reads("s3://private/rows.txt")
        self.assert_reads(self.proxy.signed_url("private/rows.txt"))
        self.proxy.seen.clear()
        for url in [
            "s3://public/rows.txt",
            "gs://public/rows.txt",
            "gs://public/row*",
            f"{self.proxy.url}/public/rows.txt",
        ]:
            self.assert_reads(url, signed=False)
        self.assertFalse(any("authorization" in exchange.headers for exchange in self.proxy.seen))

    def test_every_program_gives_the_local_answer(self):
        for program, kind, flags in [
            ("stations", "stations", []),
            ("commenters", "comments", []),
            ("members", "numbers", ["--sorted"]),
            ("checkins", "checkins", []),
            ("summarize", "stations", ["--by=@1", "--sum=@2"]),
            ("plan", "stations", ["--parts=3"]),
        ]:
            self.ok("generate", kind, "--rows=3000", "-o", kind)
            self.minio.put(f"private/{kind}", self.folder / kind)
            self.assertEqual(self.ok(program, *flags, f"s3://private/{kind}"), self.ok(program, *flags, kind))
        self.assertEqual(self.ok("count", "numbers", "s3://private/numbers", "numbers"), b"9000\n")

    def test_every_format_is_fetched_once_and_divides_among_shards(self):
        halves, zipped, tarred = self.text.split(b";7\n", 1), io.BytesIO(), io.BytesIO()
        with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("a.txt", halves[0] + b";7\n")
            archive.writestr("b.txt", halves[1])
        with tarfile.open(fileobj=tarred, mode="w") as archive:
            (entry := tarfile.TarInfo("a.txt")).size = len(self.text)
            archive.addfile(entry, io.BytesIO(self.text))
        formats = {
            "gz": gzip.compress(self.text, 1),
            "bz2": bz2.compress(self.text, 1),
            "xz": lzma.compress(self.text, preset=0),
            "zst": subprocess.run(["zstd", "-1"], input=self.text, stdout=subprocess.PIPE, check=True).stdout,
            "zip": zipped.getvalue(),
            "tar": tarred.getvalue(),
        }
        for name, packed in formats.items():
            with self.subTest(name):
                self.minio.put(f"private/packed.{name}", packed)
                self.proxy.sent.clear()
                self.assert_reads(url := f"s3://private/packed.{name}")
                self.assertLess(sum(self.proxy.sent), 1.1 * len(packed))
                self.assertEqual(sum(int(self.ok("count", f"--shard={index}/2", url)) for index in range(2)), ROWS)

    def test_an_index_is_found_beside_its_object(self):
        (self.folder / "long.gz").write_bytes(packed := gzip.compress(self.text * 3, 1))
        self.ok("plan", "--write-index", "long.gz")
        for name in ["long.gz", "long.gz.lfi"]:
            self.minio.put(f"public/indexed/{name}", self.folder / name)
        for url in ["s3://public/indexed/long.gz", "s3://public/indexed/", f"{self.proxy.url}/public/indexed/long.gz"]:
            self.proxy.sent.clear()
            self.assertEqual(self.ok("count", "--shard=3/4", url), self.ok("count", "--shard=3/4", "long.gz"))
            self.assertLess(sum(self.proxy.sent), len(packed) / 2, url)

    def test_a_bad_row_names_its_line_with_no_second_read(self):
        self.minio.put("private/bad.txt", self.text + b"a;1x\n")
        expected = f'stations: s3://private/bad.txt:{ROWS + 1}: "1x" is not a number'
        self.assertEqual(self.error("stations", "s3://private/bad.txt"), expected)
        self.assertEqual(sum(self.proxy.sent), len(self.text) + 5)
        self.assertEqual(self.error("stations", "--shard=2/3", "s3://private/bad.txt"), expected)

    def test_prefixes_and_globs_are_listed(self):
        data = ["_b.log", "a [1] +%20?#é.log", "a.log", "day=1/c.log", "day=1/d.txt"]
        for key in [*data, "_SUCCESS", "_temporary/e.log", "../tree2/f.log"]:
            self.minio.put(f"private/tree/{key}".replace("tree/../", ""), key.encode() + b"\n")
        for key in ["day=2/", "empty.log"]:
            self.minio.put(f"private/tree/{key}")
        for pattern, expected in {
            "tree": data,
            "tree/": data,
            "tree/*.log": data[:3],
            "tree/**/[cd].*": data[3:],
            "tree/day=?": data[3:],
            f"tree/{data[1]}": data[1:2],
            "tree/empty.log": [],
        }.items():
            self.assertEqual(self.ok("filter", "", f"s3://private/{pattern}").decode().splitlines(), expected)
        self.assertEqual(self.ok("count", "--list", "s3://private/tree/a.*"), b"6\ts3://private/tree/a.log\n")
        self.assertEqual(
            self.error("count", "s3://private/tree/*.gz"), "count: s3://private/tree/*.gz: no object matches"
        )
        self.assertIn("no object under this prefix", self.error("count", "s3://private/tree/day=2/"))

    def test_a_listing_of_many_pages_is_read_whole_and_side_by_side(self):
        for number in range(1010):
            self.minio.put(f"private/many/{number}", b"a\n")
        together = threading.Barrier(10)
        self.proxy.meddle = lambda exchange: "range" in exchange.headers and together.wait(60)
        self.assertEqual(self.ok("count", "--threads=1", "s3://private/many/"), b"1010\n")
        self.assertEqual(len(self.proxy.seen), 1010 + 2)

    def test_a_server_with_no_ranges_length_or_version_is_read_as_one_stream(self):
        url = f"{self.proxy.url}/public/rows.txt"
        for has_ranges, hidden in [(False, ()), (False, ("content-length",)), (True, ("etag", "last-modified"))]:

            def meddle(exchange, has_ranges=has_ranges, hidden=hidden):
                exchange.hidden = hidden
                if not has_ranges:
                    exchange.headers.pop("range", None)

            self.proxy.meddle = meddle
            self.assert_reads(url)
            self.assertIn("cannot be sharded", self.error("count", "--shard=0/2", url))
        self.proxy.meddle = lambda exchange: setattr(exchange, "hidden", ("etag",))
        self.assertEqual(sum(int(self.ok("count", f"--shard={index}/2", url)) for index in range(2)), ROWS)
        self.minio.put("public/empty")
        self.assertEqual(self.ok("count", "--shard=0/2", f"{self.proxy.url}/public/empty"), b"0\n")

    def test_a_content_encoding_is_never_taken_for_text(self):
        packed, url = gzip.compress(self.text, 1), f"{self.proxy.url}/made-up"
        self.proxy.meddle = lambda it: setattr(it, "answer", (200, {"content-encoding": "gzip", "etag": '"1"'}, packed))
        self.assert_reads(url)
        self.assertEqual({exchange.headers["accept-encoding"] for exchange in self.proxy.seen}, {"identity"})
        self.proxy.meddle = lambda it: setattr(it, "answer", (200, {"content-encoding": "br"}, b"a\n"))
        self.assertIn("Content-Encoding", self.error("count", url))

    def test_https_needs_a_trusted_certificate(self):
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
        make += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        subprocess.run(make.split(), cwd=self.folder, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.folder / "cert.pem", self.folder / "key.pem")
        self.proxy = self.enterContext(Proxy(self.minio, tls=tls))
        self.assertIn("certificate", self.error("count", "s3://private/rows.txt"))
        self.assert_reads("s3://private/rows.txt", AWS_CA_BUNDLE="cert.pem")
        self.assert_reads(f"{self.proxy.url}/public/rows.txt", SSL_CERT_FILE="cert.pem")

        self.proxy.meddle = lambda it: setattr(it, "answer", (302, {"location": f"http://{self.proxy.host}/"}, b""))
        self.assertIn("less secure", self.error("count", f"{self.proxy.url}/a", SSL_CERT_FILE="cert.pem"))


class Faults(Case):
    def test_passing_faults_are_retried(self):
        faults = [("answer", (status, {}, b"")) for status in [429, 500, 503]] + [
            ("cut_after", n) for n in [-1, 0, 99_999]
        ]
        for url in ["s3://private/rows.txt", "s3://private/row*", f"{self.proxy.url}/public/rows.txt"]:
            for fault in faults:
                tried = set()

                def meddle(exchange, fault=fault, tried=tried):
                    # The request for the rest of a range has the same end.
                    what = (exchange.method, exchange.target, exchange.headers.get("range", "").split("-")[-1])
                    if what not in tried:
                        tried.add(what)
                        setattr(exchange, *fault)

                self.proxy.meddle = meddle
                with self.subTest(url=url, fault=fault):
                    self.assert_reads(url)

    def test_a_broken_stream_starts_again_only_if_it_has_a_version(self):
        for hidden in [(), ("etag", "last-modified")]:
            cuts = iter([None, 5_000_000])

            def meddle(exchange, hidden=hidden, cuts=cuts):
                exchange.headers.pop("range", None)
                exchange.hidden, exchange.cut_after = hidden, next(cuts, None)

            self.proxy.meddle, url = meddle, f"{self.proxy.url}/public/rows.txt"
            self.assertIn("connection failed", self.error("count", url)) if hidden else self.assert_reads(url)

    def test_retries_have_a_bound_and_heed_the_server(self):
        self.on_request(0, lambda it: setattr(it, "answer", (429, {"retry-after": "1"}, b"")))
        started = time.monotonic()
        self.assert_reads("s3://private/rows.txt")
        self.assertGreater(time.monotonic() - started, 1)
        reply = (503, {}, f"<Error><Code>SlowDown</Code><Key>{KEY}</Key></Error>".encode())
        self.proxy.meddle = lambda it: "range" in it.headers and setattr(it, "answer", reply)
        expected = "count: s3://private/rows.txt: the request failed (503 SlowDown), in 9 attempts"
        self.assertEqual(self.error("count", "s3://private/rows.txt"), expected)

    def test_a_refusal_is_one_clear_line(self):
        private, web = "s3://private/rows.txt", f"{self.proxy.url}/private"
        unsigned = "access is denied (403 AccessDenied) to an unsigned request; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        for url, settings, expected in [
            ("s3://private/none", {}, "s3://private/none: it was not found (404 Not Found)"),
            ("s3://none/a", {}, "s3://none/a: it was not found (404 NoSuchBucket)"),
            (private, {"AWS_SECRET_ACCESS_KEY": "hush"}, f"{private}: access is denied (403 SignatureDoesNotMatch)"),
            (private, {"signed": False}, f"{private}: {unsigned}"),
            (self.proxy.signed_url("private/none"), {}, f"{web}/none: it was not found (404 NoSuchKey)"),
            (self.proxy.signed_url("private/a") + "0", {}, f"{web}/a: access is denied (403 SignatureDoesNotMatch)"),
        ]:
            self.proxy.seen.clear()
            self.assertEqual(self.error("count", url, **settings), f"count: {expected}")
            self.assertLessEqual(len(self.proxy.seen), 2)
        self.assertIn("s3://private/a: keys go in", self.error("count", f"s3://{KEY}:{SECRET}@private/a"))

    def test_an_object_that_changes_during_a_run_is_an_error(self):
        other = self.text.replace(b";", b",")
        for url in ["s3://public/changing", f"{self.proxy.url}/public/changing"]:
            for heeds_condition in [True, False] if url.startswith("http") else [True]:
                self.minio.put("public/changing", self.text)

                def meddle(exchange, heeds_condition=heeds_condition):
                    if exchange.headers.get("range", "").startswith(f"bytes={6 << 20}-"):
                        self.minio.put("public/changing", other)
                    if not heeds_condition:
                        exchange.headers.pop("if-match", None)

                self.proxy.meddle = meddle
                self.assertRegex(self.error("count", url), "changing.*: the object changed during the run$")

    def test_an_object_that_changes_between_shards_is_an_error(self):
        for index, rows in enumerate([b"a;1\na;2\n", b"a;3\na;4\n"]):
            self.minio.put("private/twice", rows)
            partial = self.ok("stations", "--partial", f"--shard={index}/2", "s3://private/twice")
            (self.folder / f"part-{index}").write_bytes(partial)
        self.assertIn("read different inputs", self.error("stations", "--merge", "part-0", "part-1"))

    def test_a_redirect_takes_no_credentials_to_another_host(self):
        other = self.enterContext(Proxy(self.minio))
        location = {"location": f"{other.url}/public/rows.txt"}
        self.proxy.meddle = lambda exchange: setattr(exchange, "answer", (307, location, b""))
        self.assert_reads("s3://private/a", AWS_SESSION_TOKEN="hush")
        self.assertEqual(self.proxy.seen[0].headers["x-amz-security-token"], "hush")
        self.assert_reads(f"http://me:hush@{self.proxy.host}/a?token=hush")
        self.assertEqual(self.proxy.seen[-1].headers["authorization"], "Basic bWU6aHVzaA==")
        usual = {"host", "user-agent", "accept", "accept-encoding", "range", "if-match"}
        self.assertEqual({name for exchange in other.seen for name in exchange.headers}, usual)
        location["location"] = "/again"
        self.assertIn("too many times", self.error("count", f"http://me:hush@{self.proxy.host}/a?token=hush"))

    def test_a_buckets_own_region_is_followed(self):
        moved = (301, {"x-amz-bucket-region": "us-east-1"}, b"")
        self.proxy.meddle = lambda it: "eu-west-1" in it.headers["authorization"] and setattr(it, "answer", moved)
        self.assert_reads("s3://private/rows.txt", AWS_REGION="eu-west-1")

    def test_an_interrupt_ends_a_run_that_hangs(self):
        asked, ended = threading.Event(), threading.Event()
        self.addCleanup(ended.set)
        self.proxy.meddle = lambda exchange: "range" in exchange.headers and (asked.set(), ended.wait())
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        with self.start("count", "s3://private/rows.txt") as process:
            self.assertTrue(asked.wait(60))
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(timeout=10), -signal.SIGINT)

    def test_no_signed_query_is_stored_or_printed(self):
        self.minio.put("private/docs", b'{"n":1}\nnot json\n')
        self.minio.put("private/few", b"a;1\n")
        url, few = self.proxy.signed_url("private/docs"), self.proxy.signed_url("private/few")
        self.assert_no_secret((self.ok("stations", "--partial", few) + self.ok("filter", "-H", "", url)).decode())
        for command in [("plan", "--write-index", url), ("members", "--load", url), ("members", "--queries", url)]:
            self.error(*command)

        def index(exchange):
            items = [{"index": {"status": 201}}] * (exchange.body.count(b"\n") // 2)
            exchange.answer = (200, {}, json.dumps({"errors": False, "items": items}).encode())

        search = self.enterContext(Proxy(self.minio, index))
        load = ["bulk", f"--url={search.url}", "--index=a", "--checkpoint=saved", "--failures=failed", url]
        for _ in range(2):
            output, said = self.start(*load).communicate(timeout=120)
            self.assertEqual(json.loads(output), {"succeeded": 1, "failed": 1}, said)
            self.assert_no_secret(said.decode() + "".join((self.folder / it).read_text() for it in ["saved", "failed"]))
        self.assertEqual(sum(b'"n"' in exchange.body for exchange in search.seen), 1)
        self.minio.put("private/docs", b'{"n":2}\nnot json\n')
        self.assertIn("private/docs has other contents", self.error(*load))


if __name__ == "__main__":
    unittest.main(verbosity=2)
