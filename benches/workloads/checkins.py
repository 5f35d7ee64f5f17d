"""`checkins`: a month of a large site, and a year of scattered ids."""

from functools import partial

from harness import WORKLOADS, Bench, Contender, Race, faster, workload

USERS, DAYS = 100_000_000, 28

ROWS = "read_csv(?, header = false, columns = {id: uinteger, day: date})"
PERFECT = f"""
query = "select id from {ROWS} where day between '2026-02-01' and '2026-02-28' group by id having "
duckdb.execute(f"copy ({{query}} {{args[1]}} order by id) to '/dev/stdout' (header false)", args[:1])
"""
COUNTS = f"""
for day, users in duckdb.execute("select day, count(distinct id) from {ROWS} group by day order by day", args).fetchall():
    print(day, users, sep="\\t")
"""


def perfect(order: list[str], bench: Bench) -> Race:
    name = f"checkins-100M{''.join(order)}.txt"
    path = bench.generated(name, "checkins", "--rows", "100000000", "--keys", str(USERS), *order)
    contenders = [
        Contender("linefold", bench.program("checkins", "--perfect", "2026-02", path)),
        bench.floor(path),
        bench.python("duckdb", PERFECT, path, f"count(distinct day) = {DAYS}", name="duckdb-distinct"),
        bench.python("duckdb", PERFECT, path, f"bit_or(1 << (day(day) - 1)) = {2**DAYS - 1}", name="duckdb-bit_or"),
    ]
    targets = [faster(5, "duckdb-distinct"), faster(3, "duckdb-bit_or")]
    return Race([path], contenders, targets, most_mib=USERS * DAYS // 8 // 2**20 + 64)


WORKLOADS["checkins-by-date"] = partial(perfect, [])
WORKLOADS["checkins-shuffled"] = partial(perfect, ["--shuffled"])


@workload("checkins-scattered")
def checkins_scattered(bench: Bench) -> Race:
    options = ["--rows", "10000000", "--keys", "1000000", "--days", "365", "--scattered", "--shuffled"]
    path = bench.generated("checkins-scattered.txt", "checkins", *options)
    contenders = [Contender("linefold", bench.program("checkins", path)), bench.python("duckdb", COUNTS, path)]
    return Race([path], contenders, most_mib=256)
