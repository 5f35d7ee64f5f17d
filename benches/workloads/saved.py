"""Tables as people save them, each beside the same rows in their clean form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import WORKLOADS, Bench, Contender, Race, at_most

Row = Callable[[int, bytes, bytes], bytes]
"""Writes a row, given its index, its name and its value."""

HEADER = b"name,value\n"
BY_NAME = ("--by", "name", "--sum", "value")
BY_POSITION = ("--by", "@1", "--sum", "@2")


def plain(_: int, name: bytes, value: bytes) -> bytes:
    return b"%s,%s\n" % (name, value)


def parted(template: bytes) -> Row:
    return lambda _, name, value: template % (name, value)


def every(rows: int, before: bytes) -> Row:
    return lambda index, name, value: (before if index % rows == 0 else b"") + plain(index, name, value)


def one_in_ten(template: bytes) -> Row:
    """One row in ten, at no fixed distance, has its name in `template` instead."""
    return lambda index, name, value: template % name if hash((index,)) % 10 == 0 else plain(index, name, value)


@dataclass(frozen=True)
class Kind:
    saved: Row
    clean: Row = plain
    top: bytes = HEADER
    flags: Sequence[str] = ()
    columns: Sequence[str] = BY_NAME
    same_answer: bool = True


KINDS = {
    "tabs": Kind(parted(b"%s\t%s\t1,2,3,4\n"), parted(b"%s\t%s\t1 2 3 4\n"), b"", columns=BY_POSITION),
    "pipes": Kind(parted(b"%s|%s\n"), top=b"name|value\n"),
    "cr": Kind(parted(b"%s,%s\r"), top=b"name,value\r"),
    "stray-quotes": Kind(
        one_in_ten(b'"%s,1.0\n'), one_in_ten(b"'%s,1.0\n"), flags=("--quote", "none"), same_answer=False
    ),
    "escapes": Kind(one_in_ten(b'"%s\\"",1.0\n'), one_in_ten(b'"%s""",1.0\n'), flags=("--escape", "\\")),
    "guessed-header": Kind(plain, columns=BY_POSITION),
    "boms": Kind(every(100, b"\xef\xbb\xbf")),
    "joined": Kind(every(100, b"\xef\xbb\xbf" + HEADER)),
    "trailing": Kind(parted(b"%s,%s,\n")),
    "some-trailing": Kind(one_in_ten(b"%s,1.0,\n"), one_in_ten(b"%s,1.0\n")),
    "missing": Kind(one_in_ten(b"%s,--\n"), one_in_ten(b"%s,0.0\n")),
    "missing-given": Kind(one_in_ten(b"%s,n.d.\n"), one_in_ten(b"%s,0.0\n"), flags=("--missing", "n.d.")),
    "missing-number": Kind(one_in_ten(b"%s,-999\n"), one_in_ten(b"%s,0.0\n"), flags=("--missing", "-999")),
    "preamble": Kind(plain, top=b"##note=a, b; c\n" * 20_000 + HEADER),
    "comments": Kind(every(20, b"# a,1\n"), flags=("--comment", "#")),
    "blank-lines": Kind(every(20, b"\n")),
    "words": Kind(
        lambda _, name, value: b"%s  %s\n" % (name, value), top=b"name  value\n", flags=("--format", "words")
    ),
}


def table(bench: Bench, name: str, top: bytes, row: Row) -> Path:
    """20 million rows: 200,000 of `stations`, over and over."""
    source = bench.generated("stations-made-up-200K.txt", "stations", "--rows", "200000")

    def make(path: Path) -> None:
        pairs = (line.split(b";") for line in source.read_bytes().replace(b" ", b"_").splitlines())
        rows = b"".join(row(index, name, value) for index, (name, value) in enumerate(pairs))
        with path.open("wb") as out:
            out.writelines([top, *[rows] * 100])

    return bench.data(f"saved-{name}.txt", make)


def race(name: str, bench: Bench) -> Race:
    kind = KINDS[name]
    saved = table(bench, name, kind.top, kind.saved)
    is_bare = kind.columns == BY_POSITION
    clean_name = f"{name}-clean" if is_bare or kind.clean is not plain else "clean"
    clean = table(bench, clean_name, b"" if is_bare else HEADER, kind.clean)
    contenders = [
        Contender("as saved", bench.program("summarize", *kind.columns, *kind.flags, saved)),
        Contender("clean", bench.program("summarize", *kind.columns, clean), hash if kind.same_answer else None),
    ]
    return Race([saved, clean], contenders, [at_most(1.3, "clean")])


for each in KINDS:
    WORKLOADS[f"saved-{each}"] = partial(race, each)
