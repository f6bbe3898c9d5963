"""_clocks: one row per rank with data: the offset of its clock from a lower rank's.

Pairs of ranks are tied by the ops that they end together. The best ties are followed first.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import duckdb
import pyarrow as pa

from rankhouse.transforms.engine.arrays import groups_of
from rankhouse.transforms.matching.ends import Tie
from rankhouse.transforms.matching.groups import ties_in

# One host has one clock. Only several ops whose ends agree closely can outweigh that.
_SAME_HOST = Tie(0, 0, 8)
Ties = dict[int, list[tuple[int, Tie]]]  # by rank: other ranks, and how far those are ahead


def compute(
    captures: duckdb.DuckDBPyRelation, _ops_to_match: duckdb.DuckDBPyRelation
) -> Iterator[pa.Table]:
    runs: dict[int, Ties] = defaultdict(dict)

    def add(run: int, one: int, other: int, tie: Tie) -> None:
        runs[run][one].append((other, tie))
        runs[run][other].append((one, tie._replace(offset_ns=-tie.offset_ns)))

    first_on_host: dict[tuple[int, str], int] = {}
    loaded = captures.filter("status != 'failed'").select("run, rank, host_id").order("run, rank")
    for run, rank, host in loaded.fetchall():
        runs[run][rank] = []
        if host:
            add(run, first_on_host.setdefault((run, host), rank), rank, _SAME_HOST)
    for ops in groups_of(_ops_to_match, ["run", "group_key"], ["rank", "start_ns", "op_id"]):
        for one, other, tie in ties_in(ops):
            add(int(ops["run"][0]), one, other, tie)
    if rows := [{"run": run} | row for run, ties in runs.items() for row in _chained(ties)]:
        yield pa.Table.from_pylist(rows)


def _chained(ties: Ties) -> Iterator[dict[str, int]]:
    reached = set()
    for base_rank in sorted(ties):
        frontier = [(0.0, 0, base_rank, 0)]
        while frontier:
            _, error_ns, rank, offset_ns = heapq.heappop(frontier)
            if rank in reached:
                continue
            reached.add(rank)
            yield {
                "rank": rank,
                "base_rank": base_rank,
                "offset_ns": offset_ns,
                "error_ns": error_ns,
            }
            for other, tie in ties[rank]:
                further = (-tie.weight, error_ns + tie.error_ns, other, offset_ns + tie.offset_ns)
                heapq.heappush(frontier, further)
