"""Measure rankhouse, and msprof-analyze beside it. Prints the table of docs/performance.md.

    python benchmarks/run.py [SECTION...] [--work DIR] [--repeats N]

All sections take about an hour on two cores, half of it for `history`, and 30 GB of disk.
"""

import argparse
import os
import shutil
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dask_cluster import dask_cluster
from large_cluster import SLOW_RANK, SLOWDOWN
from loads import Loads, megabytes
from measure import Usage, measure, median_of
from peer import run_hta, run_peer

import rankhouse
from rankhouse.flows.prefect.server import listen, local_server

# What was measured, the result, and the figures behind it.
Row = tuple[str, str, str]
SUMMARY_QUERIES = {
    "op_statistics": "SELECT op_type, sum(total_ns) FROM op_statistics",
    "kernel_details": "SELECT op_type, sum(duration_ns) FROM kernel_details",
}
UNREAD_TABLES = ("ACC_PMU", "HBM", "LLC", "SOC_BANDWIDTH_LEVEL")


class HistoryCosts(NamedTuple):
    cpu_seconds: dict[str, float]
    files: int
    largest_mb: float


@dataclass
class Bench:
    work: Path
    repeats: int
    _first_ingests: dict[tuple[object, ...], Usage] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.loads = Loads(self.work / "loads")

    def warehouse(self, load: Path) -> Path:
        return self.work / "warehouses" / load.name

    def ingest(self, load: Path, *options: str, **environment: str) -> Usage:
        command = [sys.executable, "-m", "rankhouse", "ingest", load, "-w", self.warehouse(load)]
        plain = {name: value for name, value in os.environ.items() if "PREFECT" not in name}
        return measure([*command, *options], plain | environment)

    def first_ingest(
        self, load: Path, *options: str, repeats: int = 0, **environment: str
    ) -> Usage:
        def into_empty_warehouse() -> Usage:
            if self.warehouse(load).exists():
                shutil.rmtree(self.warehouse(load))
            return self.ingest(load, *options, **environment)

        key = (load, *options)
        if key not in self._first_ingests:
            self._first_ingests[key] = median_of(repeats or self.repeats, into_empty_warehouse)
        return self._first_ingests[key]

    def peer(self) -> Iterator[Row]:
        for name, size in (("deep", (8, 200)), ("wide", (256, 5))):
            load = self.loads.scaled(*size)
            theirs, ours = run_peer(load, self.work), self.first_ingest(load)
            yield ratio(f"Peer time / ours, {name}", theirs, ours)
            if name == "deep":
                share = f"{ours.largest_mb / theirs.largest_mb:.2f}"
                sizes = f"{ours.largest_mb:.0f} MB / {theirs.largest_mb:.0f} MB"
                yield "Largest process, ours / peer's, deep", share, sizes

    def gpu(self) -> Iterator[Row]:
        load = self.loads.gpu()
        theirs = median_of(self.repeats, lambda: run_hta(load, self.work))
        ours = self.first_ingest(load)
        yield ratio("HolisticTraceAnalysis's time / ours, GPU", theirs, ours)
        sizes = f"{ours.largest_mb:.0f} MB / {theirs.largest_mb:.0f} MB"
        yield (
            "Largest process, ours / its, GPU",
            f"{ours.largest_mb / theirs.largest_mb:.2f}",
            sizes,
        )

    def incremental(self) -> Iterator[Row]:
        wide = self.loads.scaled(256, 5)
        first = self.first_ingest(wide)
        idle = median_of(self.repeats, lambda: self.ingest(wide))
        yield ratio("Nothing changed / first ingest, wide", idle, first)

        def after_a_change() -> Usage:
            next(wide.glob("*_4100_*/*/ascend*.db")).touch()
            return self.ingest(wide)

        changed = median_of(self.repeats, after_a_change)
        yield ratio("One rank changed / first ingest, wide", changed, first)

    def scaling(self) -> Iterator[Row]:
        deep = self.loads.scaled(8, 200)
        one = self.first_ingest(deep, "--workers", "1")
        yield ratio("One worker / one a core, deep", one, self.first_ingest(deep))
        for name, sizes in (
            ("One rank, 2,000 steps / 200", ((1, 2000), (1, 200))),
            ("One step, 2,560 ranks / 256", ((2560, 1), (256, 1))),
        ):
            large, small = (self.first_ingest(self.loads.scaled(*s), repeats=1) for s in sizes)
            yield ratio(name, large, small)

    def ranks(self) -> Iterator[Row]:
        usage = self.first_ingest(self.loads.scaled(10_000, 1), repeats=1)
        yield "10,000 ranks of one step", f"{usage.seconds:.0f} s", f"{usage.largest_mb:.0f} MB"

    def replay(self) -> Iterator[Row]:
        def whatif(load: Path) -> Usage:
            change = ("--ranks", SLOW_RANK, "--speedup", SLOWDOWN, "-w", self.warehouse(load))
            command = [sys.executable, "-m", "rankhouse", "whatif", load.name, *change]
            return median_of(self.repeats, lambda: measure(command))

        deep = self.loads.scaled(8, 200)
        ingest = self.first_ingest(deep)
        yield ratio("`whatif` / ingest, deep", whatif(deep), ingest)
        loads = self.loads.large(1024), self.loads.large(128)
        large, small = (self.first_ingest(load, repeats=1) for load in loads)
        yield ratio("Ingest of 5,000 kernels a rank, 1,024 ranks / 128", large, small)
        yield "Its largest process, 1,024 ranks, `--memory 2GB`", f"{large.largest_mb:.0f} MB", ""
        with closing(rankhouse.connect(self.warehouse(loads[0]))) as db:
            found = db.sql("SELECT ranks, priced_by FROM findings WHERE rule = 'straggler'")
            if found.fetchall() != [([SLOW_RANK], "replay")]:
                sys.exit("the replay did not price the slow rank of the large job")
        yield ratio("`whatif` on it, 1,024 ranks / 128", *map(whatif, loads))

    def footprint(self) -> Iterator[Row]:
        long = self.first_ingest(self.loads.scaled(1, 2000), "--memory", "1GB", repeats=1)
        name = "Largest process, one rank of 2,000 steps, `--memory 1GB`"
        yield name, f"{long.largest_mb / 1000:.2f} GB", f"{long.seconds:.1f} s"
        for name, load in (
            ("578 MB of unused strings", self.loads.long_strings(are_used=False)),
            ("578 MB of shapes", self.loads.long_strings(are_used=True)),
            ("a `communication.json` of 400 MB", self.loads.long_communication()),
        ):
            usage = self.first_ingest(load, "--memory", "512MB", repeats=1)
            largest, time_taken = f"{usage.largest_mb:.0f} MB", f"{usage.seconds:.1f} s"
            yield f"Largest process, {name}, `--memory 512MB`", largest, time_taken
        deep = self.loads.scaled(8, 200)
        self.first_ingest(deep)
        ours, source = megabytes(self.warehouse(deep)), megabytes(deep)
        sizes = f"{ours:.0f} MB / {source:.0f} MB"
        yield "Warehouse / source, deep", f"{ours / source:.3f}", sizes

    def query(self) -> Iterator[Row]:
        loads = [self.loads.jobs(100), self.loads.jobs(1)]
        for load in loads:
            self.first_ingest(load, repeats=1)
        for table, select in SUMMARY_QUERIES.items():
            sql = f"{select} WHERE job = 'job0' GROUP BY ALL"
            many, alone = (query_seconds(self.warehouse(load), sql) for load in loads)
            name = f"One job's query on `{table}`, 100 jobs loaded / 1"
            yield (name, f"{many / alone:.2f}", f"{many * 1e3:.1f} ms / {alone * 1e3:.1f} ms")

    def history(self) -> Iterator[Row]:
        one = self._history_costs(1)
        for jobs in (1000, 10_000):
            count, costs = f"{jobs:,}", self._history_costs(jobs)
            for name, seconds in costs.cpu_seconds.items():
                base = one.cpu_seconds[name]
                detail = f"{seconds:.3g} s / {base:.3g} s"
                yield f"{name}, {count} jobs held / 1", f"{seconds / base:.2f}", detail
            yield f"Files, {count} jobs held", f"{costs.files:,}", ""
            largest = f"{costs.largest_mb:.0f} MB"
            yield f"Largest process while adding a job, {count} jobs held", largest, ""

    def _history_costs(self, count: int) -> HistoryCosts:
        root = self.work / "warehouses" / f"history-{count}"
        measure(
            [
                sys.executable,
                Path(__file__).with_name("history.py"),
                root,
                self.loads.jobs(1, 2, 1),
                count,
            ]
        )
        files = sum(len(names) for *_, names in os.walk(root))

        def command(*arguments: object) -> Usage:
            words = [sys.executable, "-m", "rankhouse", *arguments, "-w", root]
            return measure(words, os.environ | {"PREFECT_API_URL": ""})

        costs = {}
        for table, select in SUMMARY_QUERIES.items():
            sql = f"{select} WHERE job = 'job{count // 2}' GROUP BY ALL"
            costs[f"One job's query on `{table}`"] = query_seconds(root, sql, time.process_time)
        report = ("report", f"job{count // 2}", "-o", self.work / "report.html")
        costs["One job's report"] = median_of(self.repeats, lambda: command(*report)).cpu_seconds
        costs["`status`"] = median_of(self.repeats, lambda: command("status")).cpu_seconds
        # Packing comes with one addition in 16. The warehouse of one job gets too few for that.
        jobs = sorted(self.loads.jobs(16, 2, 1).iterdir())[: 16 if count > 1 else 8]
        added = [command("ingest", job, "--job", f"new-{job.name}") for job in jobs]
        costs["Add a small job"] = statistics.mean(each.cpu_seconds for each in added)
        return HistoryCosts(costs, files, max(each.largest_mb for each in added))

    def other(self) -> Iterator[Row]:
        deep = self.loads.scaled(8, 200)
        ours, floor = self.first_ingest(deep).cpu_seconds, sqlite_scan_seconds(deep)
        detail = f"{ours:.1f} s / {floor:.1f} s"
        yield "Our CPU time / SQLite's own scan, deep", f"{ours / floor:.1f}", detail
        with local_server(listen("127.0.0.1", 0), self.work / "prefect", lambda: False) as server:
            flow = self.first_ingest(deep, "--prefect", **server.client_environment)
        yield ratio("As a Prefect flow / without, deep", flow, self.first_ingest(deep))

    def forms(self) -> Iterator[Row]:
        for name, load in (
            ("Text form with traces, 8 ranks", self.loads.text()),
            ("msprof `sqlite/`, a million tasks", self.loads.msprof()),
        ):
            usage = self.first_ingest(load, repeats=1)
            detail = f"{megabytes(load):.0f} MB in; largest process {usage.largest_mb:.0f} MB"
            yield name, f"{usage.seconds:.1f} s", detail
        many = self.first_ingest(self.loads.jobs(100, 2, 1), repeats=1)
        yield (
            "CPU time a job, 100 small jobs",
            f"{many.cpu_seconds / 100:.2f} s",
            f"{many.seconds:.1f} s in all",
        )

    def dask(self) -> Iterator[Row]:
        with dask_cluster(4, self.work / "dask") as address:
            for name, size in (("deep", (8, 200)), ("wide", (256, 5))):
                load = self.loads.scaled(*size)
                on_dask = self.first_ingest(load, "--dask", address)
                local = self.first_ingest(load, "--workers", "4")
                yield ratio(f"Four Dask workers / four local ones, {name}", on_dask, local)


def ratio(name: str, one: Usage, other: Usage) -> Row:
    value = one.seconds / other.seconds
    return name, f"{value:.3g}", f"{one.seconds:.3g} s / {other.seconds:.3g} s"


def query_seconds(
    warehouse: Path, sql: str, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Time the first query of a new connection, when DuckDB has nothing cached."""
    times = []
    for _ in range(21):
        with closing(rankhouse.connect(warehouse)) as db:
            began = clock()
            if not db.execute(sql).fetchall():
                sys.exit(f"no rows from: {sql}")
            times.append(clock() - began)
    return statistics.median(times)


def sqlite_scan_seconds(load: Path) -> float:
    """Have SQLite decode every cell of the tables that we read, and return none of them."""
    began = time.process_time()
    for path in load.rglob("*.db"):
        with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                if table not in UNREAD_TABLES:
                    columns = db.execute(f"PRAGMA table_info({table})").fetchall()
                    counts = ", ".join(f'count("{column[1]}")' for column in columns)
                    db.execute(f"SELECT {counts} FROM {table}").fetchall()
    return time.process_time() - began


def main() -> None:
    sections = (
        "peer",
        "gpu",
        "incremental",
        "scaling",
        "ranks",
        "replay",
        "footprint",
        "query",
        "history",
        "other",
        "forms",
        "dask",
    )
    parser = argparse.ArgumentParser(description="Measure rankhouse against its peers.")
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(sections)}")
    parser.add_argument("--work", type=Path, default=Path(__file__).parent / "work")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")

    bench = Bench(options.work.resolve(), options.repeats)
    print("| Measure | Result | From |\n|---|---|---|")
    for section in options.sections or sections:
        for row in getattr(bench, section)():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
