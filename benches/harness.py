"""What a workload is made of, and where its inputs and programs come from."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

Command = Sequence[str | Path] | str
"""An argument list, or a line for the shell."""


@dataclass(frozen=True)
class Contender:
    name: str
    command: Command
    answer: Callable[[bytes], object] | None = hash
    """Turns the output into something to compare with the first contender's. None compares nothing."""
    needs: str | None = None
    """A program or Python module without which it is left out."""
    times_itself: bool = False
    """It ends standard error with its own seconds, which leave out an interpreter's start."""

    def is_installed(self) -> bool:
        return self.needs is None or bool(shutil.which(self.needs) or find_spec(self.needs.replace("-", "_")))


@dataclass(frozen=True)
class Target:
    """A bound on the first contender's time, as a multiple of a peer's."""

    peer: str
    most: float
    of_cpu: bool = False
    """It is about CPU time, not the time on the clock."""
    plus: float = 0
    """Seconds that are allowed on top."""


def at_most(times: float, peer: str) -> Target:
    return Target(peer, times)


def faster(times: float, peer: str) -> Target:
    return Target(peer, 1 / times)


@dataclass(frozen=True)
class Race:
    """One job, done by linefold first and then by its peers."""

    inputs: Sequence[Path]
    contenders: Sequence[Contender]
    targets: Sequence[Target] = ()
    most_mib: int | None = None
    cold: bool = False
    """Drop the inputs from the page cache before each run."""
    reset: Callable[[], object] = lambda: None
    """Undoes what a run leaves in a server. It is called before each, and not timed."""
    seconds_each: float = 4
    """A slow contender stops being repeated once it has had this long."""
    remark: Callable[[], str] | None = None
    """Measures something other than time, after the timing."""


def shell(*words: str | Path) -> str:
    return shlex.join(map(str, words))


@dataclass
class Bench:
    """The folders and outside peers of one invocation."""

    release: Path
    data_dir: Path
    peers: dict[str, str] = field(default_factory=dict)
    uses_avx512: bool = False

    def by_level(self, avx2: float, avx512: float) -> float:
        """The target for the vector instructions in use."""
        return avx512 if self.uses_avx512 else avx2

    def program(self, name: str, *args: str | Path) -> list[str | Path]:
        return [self.release / "examples" / name, *args]

    def job(self, name: str, path: Path) -> list[str | Path]:
        return [self.release / "jobs", name, path]

    def floor(self, path: Path) -> Contender:
        return Contender("floor", self.job("floor", path), answer=None)

    def outside_peers(self, path: Path) -> list[Contender]:
        """Those given as --peer NAME=COMMAND, with {} standing for the input."""
        return [Contender(name, command.replace("{}", shell(path))) for name, command in self.peers.items()]

    def python(self, module: str, code: str, *args: str | Path, name: str | None = None) -> Contender:
        """A peer from PyPI. `code` has the module, and `args` as strings; only it is timed."""
        # After two seconds DuckDB would draw a bar in the middle of its answer.
        setup = 'duckdb.execute("set enable_progress_bar = false")' if module == "duckdb" else ""
        script = (
            f"import sys, time, {module}\n{setup}\nargs = sys.argv[1:]\nstarted = time.perf_counter()\n{code}\n"
            "sys.stdout.flush()\nprint(time.perf_counter() - started, file=sys.stderr)"
        )
        return Contender(name or module, [sys.executable, "-c", script, *args], needs=module, times_itself=True)

    def data(self, name: str, make: Callable[[Path], object]) -> Path:
        """The input called `name`, which `make` writes the first time."""
        path = self.data_dir / name
        if not path.exists():
            print(f"making {path}", file=sys.stderr)
            draft = path.with_name(f"{name}.{os.getpid()}.part")
            make(draft)
            draft.rename(path)
            os.sync()
        return path

    def output_of(self, name: str, command: Command) -> Path:
        def make(path: Path) -> None:
            with path.open("wb") as out:
                subprocess.run(command, stdout=out, shell=isinstance(command, str), check=True)

        return self.data(name, make)

    def generated(self, name: str, *args: str | Path) -> Path:
        return self.output_of(name, self.program("generate", *args))

    def made(self, kind: str) -> Path:
        """The input that the job `make-KIND` writes."""
        return self.data(f"{kind}.txt", lambda path: subprocess.run(self.job(f"make-{kind}", path), check=True))

    def head(self, path: Path, size: int) -> Path:
        """The whole lines in the first `size` bytes of `path`."""

        def make(head: Path) -> None:
            with path.open("rb") as whole:
                head.write_bytes(whole.read(size).rpartition(b"\n")[0] + b"\n")

        return self.data(f"{path.stem}-first-{size}{path.suffix}", make)

    def short_lines(self) -> Path:
        return self.generated("stations-made-up-100M.txt", "stations", "--rows", "100000000")


WORKLOADS: dict[str, Callable[[Bench], Race]] = {}


def workload(name: str) -> Callable[[Callable[[Bench], Race]], Callable[[Bench], Race]]:
    def register(define: Callable[[Bench], Race]) -> Callable[[Bench], Race]:
        WORKLOADS[name] = define
        return define

    return register
