"""Running a race: checking the answers, then timing the contenders in turn."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness import Contender, Race


@dataclass
class Result:
    contender: Contender
    agrees: bool | None = None
    mib: float | None = None
    walls: list[float] = field(default_factory=list)
    cpus: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.walls)

    @property
    def cpu_seconds(self) -> float:
        return statistics.median(self.cpus)


def argv(contender: Contender) -> list[str]:
    command = contender.command
    return ["bash", "-o", "pipefail", "-c", command] if isinstance(command, str) else list(map(str, command))


def prepare(race: Race) -> None:
    """Reads the inputs just before they are timed, since idle pages leave the cache; or evicts them."""
    buffer = bytearray(1 << 20)
    for path in race.inputs:
        for file in path.iterdir() if path.is_dir() else [path]:
            with file.open("rb", buffering=0) as opened:
                if race.cold:
                    os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                while not race.cold and opened.readinto(buffer):
                    pass


def check(contender: Contender) -> tuple[object, float | None]:
    """The contender's answer, and its peak memory if GNU time is there to tell."""
    gnu_time = shutil.which("time")
    with tempfile.NamedTemporaryFile() as report:
        prefix = [gnu_time, "-f", "%M", "-o", report.name] if gnu_time else []
        stdout = subprocess.PIPE if contender.answer else subprocess.DEVNULL
        done = subprocess.run(prefix + argv(contender), stdout=stdout, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            raise SystemExit(f"{contender.name} failed: {done.stderr.decode(errors='replace')}")
        mib = int(Path(report.name).read_text()) / 1024 if gnu_time else None
    return contender.answer(done.stdout) if contender.answer else None, mib


def time_once(result: Result) -> None:
    """Times a run until its output closes, which waits for any processes that it leaves behind."""
    with tempfile.TemporaryFile() as errors, open(os.devnull, "wb") as nowhere:
        started = time.perf_counter()
        process = subprocess.Popen(argv(result.contender), stdout=subprocess.PIPE, stderr=errors)
        assert process.stdout
        with process.stdout:
            while os.splice(process.stdout.fileno(), nowhere.fileno(), 1 << 20):
                pass
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        errors.seek(0)
        said = errors.read()
    if process.returncode:
        raise SystemExit(f"{result.contender.name} failed: {said.decode(errors='replace')}")
    result.walls.append(float(said.split()[-1]) if result.contender.times_itself else wall)
    result.cpus.append(usage.ru_utime + usage.ru_stime)


def run(race: Race, contenders: list[Contender], runs: int) -> list[Result]:
    prepare(race)
    results, answers = [], []
    for contender in contenders:
        race.reset()
        answer, mib = check(contender)
        answers.append(answer)
        compared = contender.answer and contenders[0].answer
        results.append(Result(contender, answer == answers[0] if compared else None, mib))
    prepare(race)
    for _ in range(runs):
        for result in results:
            if sum(result.walls) < race.seconds_each:
                if race.cold:
                    prepare(race)
                race.reset()
                time_once(result)
    return results
