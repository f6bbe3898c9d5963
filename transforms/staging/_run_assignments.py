"""_run_assignments: one row per capture, with the run that it was taken in.

No file says which captures were taken together. A capture joins a run if their times overlap, its
steps do not contradict that, and the run does not have its rank yet. The clocks of two hosts may
differ by more than a capture lasts, so a gap in time is forgiven when other evidence agrees: the
same step numbers, a shared group where there are no steps, or a group name that is new at every
launch. Two jobs that ran at one time are told apart by their groups.

A published run keeps its number. New runs take the next numbers, in order of time.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, count
from typing import Any

import duckdb
import pyarrow as pa

from rankhouse.transforms.engine.session import Session
from rankhouse.transforms.engine.sharing import RUN_BITS

_SKEW_OF_UNKNOWN_HOSTS_NS = 60 * 10**9
_SKEW_OF_OTHER_HOSTS_NS = 900 * 10**9
_SKEW_WORTH_A_WARNING_NS = 5 * 10**9
Row = dict[str, Any]


@dataclass
class _Run:
    first: Row
    by_rank: dict[int, Row] = field(default_factory=dict)
    by_host: dict[str, tuple[int, int]] = field(default_factory=dict)
    launch_names: set[str] = field(default_factory=set)
    families: set[str] = field(default_factory=set)
    span: tuple[int, int] | None = None
    steps: tuple[int, int] | None = None

    def add(self, row: Row) -> None:
        self.by_rank[row["rank"]] = row
        self.launch_names.update(row["launch_names"] or ())
        self.families.update(filter(None, [row["family"]]))
        if row["status"] == "failed":
            return
        if span := _span(row):
            self.span = _widened(self.span, span)
            if row["host"]:
                self.by_host[row["host"]] = _widened(self.by_host.get(row["host"]), span)
        if steps := _steps(row):
            self.steps = _widened(self.steps, steps)

    def distance(self, row: Row) -> float | None:
        """Return how many ns the capture lies from this run, or None if it cannot belong to it."""
        if row["collection"] and row["collection"] == self.first["collection"]:
            return 0
        if len({row["framework"], self.first["framework"]} - {None}) > 1:
            return None
        span, steps = _span(row), _steps(row)
        if steps and self.steps and _gap(steps, self.steps) > 0:
            return None
        if span is None or self.span is None:
            alike = span is None and self.span is None
            return math.inf if alike or steps or row["status"] == "failed" else None
        gap = _gap(span, self.by_host.get(row["host"], self.span))
        if row["status"] == "failed":
            # Only the start and end of its profiling session are known.
            return gap if gap <= _SKEW_OF_UNKNOWN_HOSTS_NS else None
        is_related = bool(steps and self.steps) or row["family"] in self.families
        return gap if gap == 0 or (is_related and gap <= self._possible_skew(row)) else None

    def preference(self, row: Row, gap: float) -> tuple[bool, float, bool]:
        """Order the runs that the capture could join, the likeliest first."""
        return not self._was_with(row), gap, row["host"] not in self.by_host

    def _was_with(self, row: Row) -> bool:
        """Whether the capture was published in one run with the first capture of this one."""
        return (
            row["published_run"] is not None and row["published_run"] == self.first["published_run"]
        )

    def is_another_window(self, row: Row, rows: list[Row]) -> bool:
        """Whether the capture was taken along with a second capture of one of this run's ranks."""
        return any(
            self.by_rank.get(other["rank"], other) is not other
            and _steps(other) == _steps(row)
            and _overlap(other, row)
            for other in rows
        )

    def shares_launch(self, row: Row) -> bool:
        return not self.launch_names.isdisjoint(row["launch_names"] or ())

    def _possible_skew(self, row: Row) -> float:
        if self.shares_launch(row):
            return math.inf
        if row["host"] in self.by_host:
            return 0
        return (
            _SKEW_OF_OTHER_HOSTS_NS if row["host"] and self.by_host else _SKEW_OF_UNKNOWN_HOSTS_NS
        )


def compute(session: Session, _run_evidence: duckdb.DuckDBPyRelation) -> Iterator[pa.Table]:
    by_job = defaultdict(list)
    for row in _run_evidence.to_arrow_table().to_pylist():
        by_job[row["job"]].append(row)
    yield pa.Table.from_pylist(
        [
            row | {"run": row["run"] + (position << RUN_BITS)}
            for position, job in enumerate(session.jobs)
            for row in _assignments(by_job[job])
        ]
    )


def _assignments(rows: list[Row]) -> list[Row]:
    runs: list[_Run] = []
    _find_families(rows)
    rivals = _rival_families(rows)
    # A capture whose stored files are damaged has lost its evidence, and stays where it was.
    staying = [row for row in rows if row["is_set_aside"] and row["published_run"]]
    for row in (row for row in rows if not (row["is_set_aside"] and row["published_run"])):
        near = [(gap, run) for run in reversed(runs) if (gap := run.distance(row)) is not None]
        free = [
            (gap, run)
            for gap, run in near
            if row["rank"] not in run.by_rank
            and run.families.isdisjoint(rivals[row["family"]])
            and not (0 < gap < math.inf and run.is_another_window(row, rows))
        ]
        for _, run in near:
            twin = run.by_rank.get(row["rank"])
            if twin and twin["path"] == row["path"]:
                row["doubt"] = (
                    f"has several devices or traces under rank {row['rank']}, so each is in a run "
                    "of its own, and they are not compared"
                )
            elif twin and _overlap(twin, row):
                row["doubt"] = (
                    f"claims rank {row['rank']} at the same time as {twin['path']}. Both are kept, "
                    "in different runs. If they are different jobs, ingest each with its own --job"
                )
        if free:
            gap, run = min(free, key=lambda choice: choice[1].preference(row, choice[0]))
            if (
                _SKEW_WORTH_A_WARNING_NS < gap < math.inf
                and row["status"] != "failed"
                and not run.shares_launch(row)
            ):
                row["doubt"] = (
                    f"lies {gap / 1e9:,.1f} s from the other ranks of its run, and is taken to "
                    "have a skewed clock since it shares their steps or groups. If it is from "
                    "another launch, ingest it with its own --job"
                )
            run.add(row)
        else:
            runs.append(_Run(row))
            runs[-1].add(row)

    runs.sort(key=lambda run: run.first["start_ns"] or math.inf)
    numbers = _numbers(runs, max((row["last_run"] or 0 for row in rows), default=0))
    return [
        {"capture": row["capture"], "run": number, "doubt": row.get("doubt")}
        for number, run in zip(numbers, runs, strict=True)
        for row in run.by_rank.values()
    ] + [{"capture": row["capture"], "run": row["published_run"], "doubt": None} for row in staying]


def _find_families(rows: list[Row]) -> None:
    """Give one `family` to the captures that are linked by communication groups."""
    linked_to: dict[str, str] = {}

    def family_of(group: str) -> str:
        while linked_to.setdefault(group, group) != group:
            linked_to[group] = linked_to[linked_to[group]]  # shortens the next search
            group = linked_to[group]
        return group

    for row in rows:
        for group in row["group_hashes"] or ():
            linked_to[family_of(group)] = family_of(row["group_hashes"][0])
    for row in rows:
        row["family"] = family_of(row["group_hashes"][0]) if row["group_hashes"] else None


def _rival_families(rows: list[Row]) -> dict[str, set[str]]:
    """Find the families that have one rank at one time, and so are different jobs."""
    by_rank, rivals = defaultdict(list), defaultdict(set)
    for row in filter(lambda row: row["family"], rows):
        by_rank[row["rank"]].append(row)
    for same_rank in by_rank.values():
        for one, other in combinations(same_rank, 2):
            if one["family"] != other["family"] and _overlap(one, other):
                rivals[one["family"]].add(other["family"])
                rivals[other["family"]].add(one["family"])
    return rivals


def _numbers(runs: list[_Run], last_run: int) -> list[int]:
    """Give each published number to the run that has most of its captures. Others get new ones."""
    claims = Counter(
        (position, row["published_run"])
        for position, run in enumerate(runs)
        for row in run.by_rank.values()
        if row["published_run"]
    )
    kept: dict[int, int] = {}
    for (position, number), _ in sorted(claims.items(), key=lambda claim: (-claim[1], claim[0])):
        if position not in kept and number not in kept.values():
            kept[position] = number
    unused = count(last_run + 1)
    return [kept.get(position) or next(unused) for position in range(len(runs))]


def _span(row: Row) -> tuple[int, int] | None:
    if row["start_ns"] is None:
        return None
    return row["start_ns"], max(row["start_ns"], row["end_ns"] or 0)


def _steps(row: Row) -> tuple[int, int] | None:
    return None if row["first_step"] is None else (row["first_step"], row["last_step"])


def _widened(old: tuple[int, int] | None, new: tuple[int, int]) -> tuple[int, int]:
    return new if old is None else (min(old[0], new[0]), max(old[1], new[1]))


def _gap(one: tuple[int, int], other: tuple[int, int]) -> int:
    return max(0, one[0] - other[1], other[0] - one[1])


def _overlap(one: Row, other: Row) -> bool:
    spans = [span for span in (_span(one), _span(other)) if span]
    return len(spans) == 2 and _gap(*spans) == 0
