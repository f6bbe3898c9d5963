"""_suspects: one row per step in which a rank took longer than its peers, by its own fault."""

from collections.abc import Iterator

import duckdb
import pyarrow as pa

from rankhouse.transforms.engine.arrays import groups_of
from rankhouse.transforms.replay.suspects import find_stragglers


def compute(_rank_loads: duckdb.DuckDBPyRelation) -> Iterator[pa.Table]:
    for loads in groups_of(_rank_loads, ["run"], ["timeline"]):
        for number, straggler in enumerate(find_stragglers(loads), start=1):
            own = {name: straggler.rows[name] for name in ("run", "rank", "step", "timeline")}
            shared = {
                "fix": f"straggler {number}",
                "cause": straggler.cause,
                "pattern": straggler.pattern,
            }
            repeated = {name: [value] * len(straggler.rows) for name, value in shared.items()}
            yield pa.table(own | repeated | {"excess_ns": straggler.excess_ns})
