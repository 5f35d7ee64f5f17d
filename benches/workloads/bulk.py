"""Loading JSON Lines. Those with a real server run under `.ci/opensearch run`."""

import gzip
import json
import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, run
from typing import Any

from harness import WORKLOADS, Bench, Contender, Race, Target, at_most, faster, workload

DOCUMENTS = 200_000
INDEX = "linefold-bench"
WANTED = "errors,items.*.status,items.*.error,items.*.failure_store"


def documents(bench: Bench) -> Path:
    return bench.generated("documents-200k.jsonl", "documents", "--rows", str(DOCUMENTS))


def bulk(bench: Bench, url: str, *args: str | Path, name: str = "linefold") -> Contender:
    command = bench.program("bulk", "--url", url, "--index", INDEX, *args)
    return Contender(name, command, answer=lambda output: json.loads(output)["succeeded"])


def helper(bench: Bench, name: str, url: str, path: Path, parses: bool = True) -> Contender:
    """One of opensearch-py's helpers with its defaults, given parsed documents or else the bare lines."""
    actions = f"map({'json.loads' if parses else 'str.rstrip'}, open(args[1], encoding='utf-8'))"
    call = f"opensearchpy.helpers.{name}(opensearchpy.OpenSearch(args[0]), {actions}, index='{INDEX}')"
    code = f"import json\nprint({call}[0])" if name == "bulk" else f"import json\nprint(sum(ok for ok, _ in {call}))"
    peer = bench.python("opensearchpy", code, url, path, name=name if parses else f"{name}, unparsed")
    return replace(peer, answer=int)


def accepting_server(on_body: Callable[[bytes], object] = len) -> str:
    """The URL of a server in this process that acknowledges every document."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self.answer(json.dumps({"indices": [{"name": INDEX}]}).encode())

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            on_body(body)
            items = b'{"index":{"status":201}},' * (body.count(b"\n") // 2)
            self.answer(b'{"errors":false,"items":[%b]}' % items[:-1])

        def answer(self, reply: bytes) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def curl(bench: Bench, url: str, path: Path) -> Contender:
    """Sends the very bodies that `bulk` does, built beforehand, on as many connections."""

    def record(folder: Path) -> None:
        folder.mkdir()
        numbers = count()
        recorder = accepting_server(lambda body: (folder / f"{next(numbers):04}").write_bytes(body))
        run(bulk(bench, recorder, "--connections", "1", path).command, stdout=DEVNULL, check=True)

    command: list[str | Path] = ["curl", "--parallel", "--parallel-immediate", "--parallel-max", "4"]
    for body in sorted(bench.data(f"{path.stem}-bodies", record).iterdir()):
        command += ["--silent", "--fail", "--noproxy", "*", "--data-binary", f"@{body}"]
        command += ["-H", "Content-Type: application/x-ndjson", "-H", "Expect:"]
        command += [f"{url}/{INDEX}/_bulk?filter_path={WANTED}", "--next"]
    return Contender("curl", command[:-1], needs="curl")


def against_opensearch(contenders: Callable[[str], list[Contender]], path: Path, *targets: Target) -> Race:
    """Each run gets a new index, and its answer is the number of documents that it leaves there."""
    url = os.environ.get("LINEFOLD_OPENSEARCH")
    if not url:
        raise SystemExit("this workload needs a server: run it under `.ci/opensearch run`")

    def ask(method: str, path: str = "") -> Any:
        connection = HTTPConnection(url.removeprefix("http://"))
        connection.request(method, f"/{INDEX}{path}")
        return json.load(connection.getresponse())

    def stored(_: bytes) -> object:
        ask("POST", "/_refresh")
        return ask("GET", "/_count")["count"]

    counted = [replace(contender, answer=stored) for contender in contenders(url)]
    return Race([path], counted, targets, reset=lambda: (ask("DELETE"), ask("PUT")), seconds_each=12)


@workload("bulk-opensearch")
def opensearch(bench: Bench) -> Race:
    path = documents(bench)

    def contenders(url: str) -> list[Contender]:
        return [bulk(bench, url, path), curl(bench, url, path), helper(bench, "parallel_bulk", url, path)]

    return against_opensearch(contenders, path, faster(2, "parallel_bulk"), at_most(1.15, "curl"))


@workload("bulk-opensearch-sizes")
def batch_sizes(bench: Bench) -> Race:
    path = documents(bench)

    def contenders(url: str) -> list[Contender]:
        sized = partial(bulk, bench, url, path, "--batch-bytes", "16M", "--batch-docs")
        return [bulk(bench, url, path), *(sized(str(size), name=f"{size} documents") for size in (500, 2000, 20_000))]

    return against_opensearch(contenders, path)


@workload("bulk-cpu")
def cpu(bench: Bench) -> Race:
    path, url = documents(bench), accepting_server()
    contenders = [
        bulk(bench, url, path),
        bulk(bench, url, "--id-field", "id", path, name="with --id-field"),
        bulk(bench, url, "--actions", path, name="with --actions"),
        bulk(bench, url, "--compress", path, name="with --compress"),
        helper(bench, "bulk", url, path),
        helper(bench, "bulk", url, path, parses=False),
    ]
    return Race([path], contenders, [Target("bulk", 1 / 12, of_cpu=True)])


def memory(bench: Bench, gigabytes: int, stall: float) -> Race:
    """Documents large enough to fill every batch to its byte limit. A stall lets the client read ahead."""
    lines = (json.dumps({"id": number, "text": "lorem ipsum " * 170}) + "\n" for number in range(25_000))
    path = bench.data("documents-2KB.jsonl", lambda path: path.write_text("".join(lines)))
    requests = count()
    url = accepting_server(lambda _: time.sleep(stall if next(requests) % 100 == 10 else 0))
    copies = [path] * (gigabytes * 10**9 // path.stat().st_size + 1)
    return Race([path], [bulk(bench, url, *copies)], most_mib=128)


WORKLOADS["bulk-10GB"] = partial(memory, gigabytes=10, stall=0)
WORKLOADS["bulk-stalled"] = partial(memory, gigabytes=1, stall=1)
