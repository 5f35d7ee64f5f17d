#!/usr/bin/env python3
"""Times named workloads for linefold and each installed peer, and checks that the answers agree."""

from __future__ import annotations

import argparse
import fnmatch
import importlib
import json
import os
import pkgutil
import subprocess
from pathlib import Path

import timing
from harness import WORKLOADS, Bench, Race
from timing import Result

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
LEVELS = {"avx2": ["avx512"], "sse2": ["avx512", "avx2", "sse4_2"]}
"""For each lower level of x86-64, the ones to switch off."""


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help="names or patterns such as 'filter-*'; with none, list them")
    add("--peer", action="append", default=[], metavar="NAME=COMMAND", help="a contest entry; {} is the input")
    add("--without", default="", metavar="NAMES", help="contenders to leave out, with commas between")
    add("--runs", type=int, default=9, help="rounds to take the median of; slow peers get fewer")
    add("--data", type=Path, default=os.environ.get("LINEFOLD_BENCH_DATA", TARGET / "bench-data"))
    add("--json", type=Path, metavar="FILE", help="also add the figures to this file")
    add("--level", choices=LEVELS, help="build apart, with no vector instructions above these")
    add("--no-build", action="store_true", help="use the programs as they were last built")
    add("--prepare", action="store_true", help="build and make the inputs, but time nothing")
    return parser.parse_args()


def ratio(ours: float, theirs: float) -> str:
    return f"{theirs / ours:.2f}x faster" if ours < theirs else f"{ours / theirs:.2f}x its time"


def report(name: str, race: Race, results: list[Result]) -> None:
    ours = results[0]
    print(f"\n{name:<28}{'ms':>10}{'CPU ms':>10}{'MiB':>8}  {ours.contender.name} is")
    for result in results:
        notes = [] if result is ours else [ratio(ours.seconds, result.seconds)]
        for target in race.targets:
            if target.peer == result.contender.name:
                mine, theirs = (it.cpu_seconds if target.of_cpu else it.seconds for it in (ours, result))
                if target.of_cpu:
                    notes.append(f"in CPU time {ratio(mine, theirs)}")
                met = mine <= target.most * theirs + target.plus
                plus = f" plus {target.plus * 1e3:.0f} ms" if target.plus else ""
                notes.append(f"target {ratio(target.most, 1)}{plus}: {'met' if met else 'SHORT'}")
        if result is ours and race.most_mib and ours.mib:
            notes.append(f"target {race.most_mib} MiB: {'met' if ours.mib < race.most_mib else 'SHORT'}")
        if result.agrees is False:
            notes.append("ANSWER DIFFERS")
        figures = f"{result.seconds * 1e3:>10.2f}{result.cpu_seconds * 1e3:>10.0f}{result.mib or 0:>8.0f}"
        print(f"  {result.contender.name:<26}{figures}  {'; '.join(notes)}", flush=True)
    if race.remark:
        print(f"  {race.remark()}", flush=True)


def save(path: Path, name: str, results: list[Result]) -> None:
    figures = json.loads(path.read_text()) if path.exists() else {}
    figures[name] = {result.contender.name: {"seconds": result.seconds, "mib": result.mib} for result in results}
    path.write_text(json.dumps(figures, indent=1) + "\n")


def build(target: Path, disabled: list[str]) -> None:
    flags = [os.environ.get("RUSTFLAGS", ""), *(f"--cfg disable_dispatch_{level}" for level in disabled)]
    command = ["cargo", "build", "-q", "--release", "--workspace", "--bins", "--examples", "--target-dir", str(target)]
    command.append("--features=remote")
    subprocess.run(command, cwd=ROOT, env={**os.environ, "RUSTFLAGS": " ".join(flags)}, check=True)


def main() -> None:
    args = parse_args()
    for module in pkgutil.iter_modules([str(ROOT / "benches" / "workloads")]):
        importlib.import_module(f"workloads.{module.name}")
    if not args.workloads:
        print("\n".join(WORKLOADS))
        return
    for pattern in args.workloads:
        if not fnmatch.filter(WORKLOADS, pattern):
            raise SystemExit(f"no workload is called {pattern}")
    target = TARGET / args.level if args.level else TARGET
    if not args.no_build:
        build(target, LEVELS.get(args.level, []))
    args.data.mkdir(parents=True, exist_ok=True)
    uses_avx512 = not args.level and "avx512_vbmi2" in Path("/proc/cpuinfo").read_text()
    bench = Bench(target / "release", args.data, dict(peer.split("=", 1) for peer in args.peer), uses_avx512)
    all_agree = True
    for name in (name for pattern in args.workloads for name in fnmatch.filter(WORKLOADS, pattern)):
        race = WORKLOADS[name](bench)
        if args.prepare:
            continue
        wanted = [contender for contender in race.contenders if contender.name not in args.without.split(",")]
        results = timing.run(race, [contender for contender in wanted if contender.is_installed()], args.runs)
        report(name, race, results)
        for contender in wanted:
            if not contender.is_installed():
                print(f"  {contender.name}: needs {contender.needs}")
        if args.json:
            save(args.json, name, results)
        all_agree &= all(result.agrees is not False for result in results)
    if not all_agree:
        raise SystemExit("some answers differ")


if __name__ == "__main__":
    main()
