"""replays, critical_path and the savings of fixes: one pass over a job's steps makes them all."""

from collections import defaultdict
from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.transforms.engine.arrays import Rows, as_rows, dense_ids, starts_of_runs, taken
from rankhouse.transforms.engine.session import Session
from rankhouse.transforms.replay.critical_path import CriticalPath, Part
from rankhouse.transforms.replay.fixes import Findings, fixes_for
from rankhouse.transforms.replay.model import Model
from rankhouse.transforms.replay.pricing import Prices
from rankhouse.transforms.replay.steps import REPLAY_SCHEMA, Replay, Steps

MAKES = ("replays", "critical_path", "_savings", "_step_savings", "_joint_savings")

IN_ORDER = ("critical_path",)
_MORE_COLUMNS = ("is_expert", "is_own_part")
_KINDS = pa.array(["idle", "computing", "communication", "communication"])  # by Part
_UNSEEN_WAIT = "wait for a rank without kernels"


def compute(
    session: Session,
    runs: duckdb.DuckDBPyRelation,
    _rank_loads: duckdb.DuckDBPyRelation,
    _priced_nodes: duckdb.DuckDBPyRelation,
    _node_names: duckdb.DuckDBPyRelation,
    _suspects: duckdb.DuckDBPyRelation,
    _late_absentees: duckdb.DuckDBPyRelation,
    _fix_spans: duckdb.DuckDBPyRelation,
) -> Iterator[tuple[str, pa.Table]]:
    steps = Steps(_rank_loads, runs, _late_absentees, session.memory_bytes)
    session.lacked_memory |= steps.lacks_memory
    names = _node_names.to_arrow_table()
    suspects = _by_fix(_suspects, "cause", "timeline, excess_ns")
    spans = _by_fix(_fix_spans, "shortens", "timeline, start_ns, end_ns, share, is_job_wide")

    prices: dict[int, Prices] = defaultdict(Prices)
    outcomes = list(steps.refused)
    for replay in steps.replayed(_priced_nodes, {name: name for name in _MORE_COLUMNS}):
        outcomes += replay.outcomes
        yield "critical_path", _path_rows(replay.model, replay.path, names)
        if replay.is_trusted.any():
            findings = Findings(_within(suspects, replay), _within(spans, replay))
            fixes = fixes_for(replay.model, findings)
            prices[replay.run].add(replay.model, replay.path, fixes, replay.is_trusted)
            del fixes
        del replay  # before the next batch is read
    yield "replays", pa.Table.from_pylist([each._asdict() for each in outcomes], REPLAY_SCHEMA)

    # A few steps that happen to be trusted do not price a run.
    for run, own in prices.items():
        if 2 * own.steps > steps.attempted[run]:
            for table, rows in (
                ("_savings", own.rows()),
                ("_step_savings", own.by_step),
                ("_joint_savings", own.joint.rows(own.steps)),
            ):
                if with_run := [{"run": run} | row for row in rows]:
                    yield table, pa.Table.from_pylist(with_run)


def _by_fix(table: duckdb.DuckDBPyRelation, kind: str, columns: str) -> dict[tuple[str, str], Rows]:
    """Return the columns for each fix and kind, sorted by timeline."""
    rows = table.select(f"fix, {kind}, {columns}").to_arrow_table()
    numbers, groups = as_rows(rows.drop_columns(["fix", kind])), {}
    fixes, kinds = (rows[name].combine_chunks().dictionary_encode() for name in ("fix", kind))
    keys = dense_ids(fixes.indices.to_numpy(), kinds.indices.to_numpy())
    order = np.lexsort((numbers["timeline"], keys))
    for own in np.split(order, np.flatnonzero(starts_of_runs(keys[order])))[1:]:
        groups[fixes[own[0]].as_py(), kinds[own[0]].as_py()] = numbers.take(own)
    return dict(sorted(groups.items()))


def _within(groups: dict[tuple[str, str], Rows], replay: Replay) -> dict[tuple[str, str], Rows]:
    timelines = replay.model.nodes.timelines["timeline"]
    own = {key: rows.compress(np.isin(rows["timeline"], timelines)) for key, rows in groups.items()}
    return {key: rows for key, rows in own.items() if len(rows)}


def _path_rows(model: Model, path: CriticalPath, names: pa.Table) -> pa.Table:
    nodes = model.nodes
    timeline = nodes["timeline"][path.node]
    run, step, rank, zero_ns = (
        nodes.timelines[name][timeline] for name in ("run", "step", "rank", "common_zero_ns")
    )
    places = np.arange(len(path.step))
    first = np.maximum.accumulate(np.where(starts_of_runs(path.step), places, 0))
    before = np.cumsum(path.duration) - path.duration

    is_wait = path.part == Part.UNSEEN_WAIT
    rank[is_wait] = model.awaited_rank[path.collective[is_wait]]
    labels = pa.array(nodes["label"][path.node], mask=path.part == Part.LAG).dictionary_encode()
    labelled = names["name"].take(pc.index_in(labels.dictionary, names["label"]))
    own_names = pa.concat_arrays([*labelled.chunks, pa.array([_UNSEEN_WAIT])])
    return pa.table(
        {
            "run": run,
            "step": step,
            "seq": places - first,
            "rank": pa.array(rank, mask=rank < 0),
            "kind": taken(_KINDS, path.part),
            "name": taken(own_names, pc.if_else(is_wait, len(own_names) - 1, labels.indices)),
            "start_ns": zero_ns[first] + before - before[first],
            "duration_ns": path.duration,
        }
    )
