"""_matches: one row per communication op in a group of several, with the collective it is in."""

from collections import Counter
from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa

from rankhouse.transforms.engine.arrays import groups_of
from rankhouse.transforms.matching.groups import match


def compute(
    _clocks: duckdb.DuckDBPyRelation, _ops_to_match: duckdb.DuckDBPyRelation
) -> Iterator[pa.Table]:
    on_one_clock = _ops_to_match.join(_clocks.select("run, rank, offset_ns"), "run, rank").select(
        "* REPLACE (start_ns - offset_ns AS start_ns, end_ns - offset_ns AS end_ns)"
    )
    given: Counter[int] = Counter()  # by run
    for ops in groups_of(on_one_clock, ["run", "group_key"], ["rank", "start_ns", "op_id"]):
        leaders, is_refused = match(ops)
        in_time = np.unique(leaders)
        in_time = in_time[np.argsort(ops["end_ns"][in_time], kind="stable")]
        run, ids = int(ops["run"][0]), np.zeros(len(ops), np.int64)
        ids[in_time] = given[run] + 1 + np.arange(len(in_time))
        given[run] += len(in_time)
        own = {name: ops[name] for name in ("run", "rank", "op_id")}
        yield pa.table(own | {"collective_id": ids[leaders], "is_refused": is_refused})
