"""A real MinIO server, and a proxy in front of it that adds delay and faults. Both listen on loopback only."""

from __future__ import annotations

import fcntl
import hashlib
import hmac
import json
import os
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Self
from urllib.parse import quote

KEY, SECRET = "MADEUPKEY", "made/up+secret"


def environment(endpoint: str, signed: bool = True) -> dict[str, str]:
    """This process's environment, with no real key or proxy in it, and every store at `endpoint`."""
    theirs = ("AWS_", "GOOGLE_", "GCE_", "STORAGE_EMULATOR", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(theirs)}
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET} if signed else {"AWS_SKIP_SIGNATURE": "true"}
    google = {"STORAGE_EMULATOR_HOST": endpoint, "GOOGLE_SKIP_SIGNATURE": "true"}
    return {**kept, **keys, **google, "AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}


def sign(method: str, target: str, headers: Mapping[str, str], time_stamp: str) -> str:
    """The signature, in version 4, of a request whose query is already in order."""
    path, _, query = target.partition("?")
    listed = "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = "\n".join([method, path, query, listed, ";".join(headers), "UNSIGNED-PAYLOAD"])
    scope = [time_stamp[:8], "us-east-1", "s3", "aws4_request"]
    text = "\n".join(["AWS4-HMAC-SHA256", time_stamp, "/".join(scope), hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{SECRET}".encode()
    for part in [*scope, text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def now_and_credential() -> tuple[str, str]:
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return now, f"{KEY}/{now[:8]}/us-east-1/s3/aws4_request"


@dataclass(frozen=True)
class Minio:
    port: int

    def put(self, path: str, contents: bytes | Path = b"", query: str = "") -> None:
        """Makes the bucket, or the object `bucket/key`."""
        target, (now, credential) = f"/{quote(path)}?{query}", now_and_credential()
        headers = {"host": f"127.0.0.1:{self.port}", "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        names, signature = ";".join(headers), sign("PUT", target, headers, now)
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={credential},SignedHeaders={names},Signature={signature}"
        )
        body = contents.read_bytes() if isinstance(contents, Path) else contents
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("PUT", target, body, headers)
            if (reply := connection.getresponse()).status >= 300:
                raise ConnectionError(reply.read())

    def make_public(self, bucket: str) -> None:
        resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": resources}
        self.put(bucket, json.dumps({"Version": "2012-10-17", "Statement": [rule]}).encode(), "policy=")


@contextmanager
def minio() -> Iterator[Minio]:
    """Starts the `minio` on the PATH, with the buckets `private` and `public`."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        server = Minio(unused.getsockname()[1])
    settings = dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    settings |= {"PATH": os.environ["PATH"], "MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    with tempfile.TemporaryDirectory() as folder:
        command = ["minio", "server", f"{folder}/data", "--address", f"127.0.0.1:{server.port}", "--quiet"]
        with subprocess.Popen(command, env={**settings, "HOME": folder}, stdout=subprocess.DEVNULL) as process:
            try:
                for attempt in reversed(range(600)):
                    with suppress(*[ConnectionError] * (attempt > 0 and process.poll() is None)):
                        server.put("private")
                        break
                    time.sleep(0.1)
                server.put("public")
                server.make_public("public")
                yield server
            finally:
                process.kill()


@dataclass
class Exchange:
    """One request, and what a test wants to become of it. Headers have their names in lower case."""

    method: str
    target: str
    headers: dict[str, str]
    body: bytes
    answer: tuple[int, dict[str, str], bytes] | None = None
    """The status, headers and body of a reply that takes the place of the server's."""
    hidden: tuple[str, ...] = ()
    """Headers that are taken out of the server's reply."""
    cut_after: int | None = None
    """The connection is closed after this much of the body; at -1, before any reply."""


def read_head(connection: socket.socket) -> tuple[list[str], dict[str, str], bytes]:
    """The first line's words, the headers, and what has arrived of the body."""
    received = b""
    while b"\r\n\r\n" not in received:
        if not (more := connection.recv(4096)):
            raise ConnectionError
        received += more
    head, _, rest = received.partition(b"\r\n\r\n")
    first, *lines = head.decode("latin-1").split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return first.split(" ", 2), headers, rest


def head_of(first: str, headers: Mapping[str, str]) -> bytes:
    return "\r\n".join([first, *(f"{name}: {value}" for name, value in headers.items()), "", ""]).encode("latin-1")


@dataclass
class Proxy:
    """Passes requests on to `upstream`, after `meddle` has seen them. Use it in a `with`."""

    upstream: Minio
    meddle: Callable[[Exchange], object] = lambda exchange: None
    delay: float = 0
    """Seconds that are added to each request."""
    rate: float = float("inf")
    """The most bytes a second on one connection."""
    tls: ssl.SSLContext | None = None
    seen: list[Exchange] = field(default_factory=list)
    sent: list[int] = field(default_factory=list)
    """The lengths of the pieces of bodies that have been passed on."""

    def __enter__(self) -> Self:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.host = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.url = f"{'https' if self.tls else 'http'}://{self.host}"
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def signed_url(self, path: str) -> str:
        now, credential = now_and_credential()
        query = f"Algorithm=AWS4-HMAC-SHA256&Credential={quote(credential, safe='')}&Date={now}&Expires=900"
        target = f"/{quote(path)}?X-Amz-{query.replace('&', '&X-Amz-')}&X-Amz-SignedHeaders=host"
        return f"{self.url}{target}&X-Amz-Signature={sign('GET', target, {'host': self.host}, now)}"

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=[self.listener.accept()[0]], daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        with suppress(OSError), ExitStack() as stack:
            stack.enter_context(client).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            client = stack.enter_context(self.tls.wrap_socket(client, server_side=True)) if self.tls else client
            server = stack.enter_context(socket.create_connection(("127.0.0.1", self.upstream.port)))
            pipe = os.pipe()
            for end in pipe:
                stack.callback(os.close, end)
            with suppress(PermissionError):
                fcntl.fcntl(pipe[0], fcntl.F_SETPIPE_SZ, 1 << 20)
            while self.relay(client, server, pipe):
                pass

    def relay(self, client: socket.socket, server: socket.socket, pipe: tuple[int, int]) -> bool:
        """Handles one request, and tells whether the connection stays open."""
        (method, target, _), headers, body = read_head(client)
        while len(body) < int(headers.get("content-length", 0)) and (more := client.recv(1 << 16)):
            body += more
        self.seen.append(exchange := Exchange(method, target, headers, body))
        self.meddle(exchange)
        time.sleep(self.delay)
        if exchange.cut_after == -1:
            return False
        if exchange.answer:
            status, headers, body = exchange.answer
            head = head_of(f"HTTP/1.1 {status} Made Up", {"content-length": str(len(body)), **headers})
            client.sendall(head + body * (method != "HEAD"))
            return True
        server.sendall(head_of(f"{method} {exchange.target} HTTP/1.1", exchange.headers) + body)
        first, headers, body = read_head(server)
        left = 0 if method == "HEAD" else int(headers["content-length"])
        left = left if exchange.cut_after is None else min(left, exchange.cut_after)
        shown = {name: value for name, value in headers.items() if name not in exchange.hidden}
        client.sendall(head_of(" ".join(first), shown) + body[:left])
        self.sent.append(len(body[:left]))
        self.copy(server, client, pipe, left - len(body[:left]))
        return exchange.cut_after is None and "content-length" in shown

    def copy(self, server: socket.socket, client: socket.socket, pipe: tuple[int, int], length: int) -> None:
        """Where it can, this leaves the bytes in the kernel, since the proxy shares its cores with what is timed."""
        started, done = time.perf_counter(), 0
        while done < length:
            most = min(length - done, 1 << 19)
            if self.tls:
                client.sendall(piece := server.recv(most))
                count = len(piece)
            else:
                held = count = os.splice(server.fileno(), pipe[1], most)
                if (early := started + (done + count) / self.rate - time.perf_counter()) > 0:
                    time.sleep(early)
                while held:
                    held -= os.splice(pipe[0], client.fileno(), held)
            if not count:
                raise ConnectionError
            done += count
            self.sent.append(count)
