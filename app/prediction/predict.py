"""Replay one run of a warehouse with a change."""

import sys
from collections.abc import Iterator
from statistics import fmean

import numpy as np
from duckdb import DuckDBPyConnection

from rankhouse.flows.wording import name_ranks
from rankhouse.lookup import find_run, records
from rankhouse.prediction.change import Change, Prediction
from rankhouse.prediction.selection import of_chosen_kind, on_chosen_ranks
from rankhouse.schemas import TABLES
from rankhouse.schemas.errors import RankhouseError
from rankhouse.transforms.engine.arrays import Rows
from rankhouse.transforms.engine.definitions import creation_order, definitions
from rankhouse.transforms.engine.sql_text import literal
from rankhouse.transforms.replay.model import Model
from rankhouse.transforms.replay.scenario import Cut, Scenario
from rankhouse.transforms.replay.steps import Outcome, Steps

_LATE_ABSENTEES = """
    SELECT run, rank FROM stragglers WHERE cause IS NOT NULL AND NOT profiled
    UNION SELECT run, -1 FROM runs
"""
_EVEN_NS = """if(
    is_op,
    median(transit_ns) OVER (PARTITION BY is_op, name, role, size_bytes, input_shapes),
    avg(end_ns - start_ns) OVER (PARTITION BY is_op, name, role, size_bytes, input_shapes)
)"""


def predict(db: DuckDBPyConnection, name: str, change: Change) -> Prediction:
    job, run = find_run(db, name)
    _show_only(db, job, run)
    steps = Steps(
        db.sql("SELECT * EXCLUDE (capture) FROM _rank_steps"),
        db.sql("FROM runs"),
        db.sql(_LATE_ABSENTEES),
        memory_bytes=sys.maxsize,
    )
    on_ranks, of_kind = on_chosen_ranks(db, change), of_chosen_kind(db, change)
    columns = {
        "is_chosen": f"coalesce({on_ranks} AND {of_kind or 'true'}, false)",
        "even_ns": _EVEN_NS if change.even else "false",
    }
    outcomes, savings, is_any_chosen = list(steps.refused), [], False
    for replay in steps.replayed(db.sql("FROM _replay_nodes"), columns):
        outcomes += replay.outcomes
        is_any_chosen |= bool(replay.model.nodes["is_chosen"].any())
        scenario = _scenario(replay.model, change, speeds_up_ops=of_kind is not None)
        savings += replay.model.savings([scenario])[0][replay.is_trusted].tolist()

    trusted = [outcome for outcome in outcomes if outcome.trusted]
    if not outcomes:
        raise RankhouseError(f"{job}@{run} has no complete step to replay")
    if 2 * len(trusted) <= steps.attempted[run]:
        raise RankhouseError(f"the replay of {job}@{run} cannot be trusted. {_doubt(outcomes)}")
    if not is_any_chosen:
        raise RankhouseError("no kernel or op of a complete step fits all that is selected")
    replayed_ns = round(fmean(outcome.replayed_ns or 0 for outcome in trusted))
    saving_ns = round(fmean(savings))
    return Prediction(
        job=job,
        run=run,
        steps=len(trusted),
        observed_ns=round(fmean(outcome.observed_ns for outcome in trusted)),
        replayed_ns=replayed_ns,
        predicted_ns=replayed_ns - saving_ns,
        saving_ns=saving_ns,
        notes=tuple(_notes(db, change, outcomes)),
    )


def _show_only(db: DuckDBPyConnection, job: str, run: int) -> None:
    """Make the tables look as they do to an ingest of this run alone, with the replay's helpers."""
    created: set[str] = set()
    for name in creation_order(["_replay_nodes", "module_time", "runs", "stragglers"], created):
        created.add(name)
        if table := TABLES.get(name):
            db.execute(
                f"CREATE TEMP VIEW {name} AS SELECT * {'EXCLUDE (run)' if table.gains_run else ''} "
                f"FROM warehouse.{name} WHERE job = {literal(job)} AND run = {run}"
            )
        else:
            db.execute(definitions()[name].text.replace("\nCREATE ", "\nCREATE TEMP ", 1))


def _scenario(model: Model, change: Change, *, speeds_up_ops: bool) -> Scenario:
    nodes, collectives = model.nodes, model.collectives
    ops = nodes.ops["node"]

    def cut(before: Rows, even_ns: Rows, is_chosen: Rows, speedup: float | None) -> Cut:
        return Cut.of((before - (even_ns if change.even else before) / (speedup or 1)) * is_chosen)

    has_chosen_op = np.zeros(len(collectives.transit), bool)
    has_chosen_op[collectives.of_op[nodes["is_chosen"][ops]]] = True
    usual_transit = nodes["even_ns"][ops[collectives.last_op]]
    if len(paired := collectives.of_op[collectives.exchanges[0]]):  # the tables lack their transit
        usual_transit[paired] = np.median(collectives.transit[paired])
    op_speedup = change.speedup if speeds_up_ops else None
    is_on_time = np.isin(nodes.timelines["rank"], change.ranks) | (not change.ranks)
    is_on_time &= nodes.timelines["has_kernels"] & change.no_host_delay
    return Scenario(
        work=(
            cut(model.work, nodes["even_ns"], nodes["is_chosen"] & nodes.is_kernel, change.speedup),
        ),
        lag=(Cut.of(model.lag * is_on_time[nodes["timeline"]]),),
        transit=(cut(collectives.transit, usual_transit, has_chosen_op, op_speedup),),
        holds_unseen=bool(change.ranks),
    )


def _doubt(outcomes: list[Outcome]) -> str:
    first = min((each for each in outcomes if not each.trusted), key=lambda each: each.step)
    return f"In step {first.step}, {first.reason}."


def _notes(db: DuckDBPyConnection, change: Change, outcomes: list[Outcome]) -> Iterator[str]:
    if untrusted := sum(not outcome.trusted for outcome in outcomes):
        yield f"{untrusted} of {len(outcomes)} steps are left out. {_doubt(outcomes)}"
    (run,) = records(db, "SELECT ranks_expected, may_have_more_ranks FROM runs")
    ranks = max(outcome.ranks for outcome in outcomes)
    if ranks < run["ranks_expected"] or run["may_have_more_ranks"]:
        more = " or more" if run["may_have_more_ranks"] else ""
        yield (
            f"The replay has the kernels of {ranks:,} of {run['ranks_expected']:,}{more} ranks, so "
            "the saving is an upper bound. "
            + (
                "The others are taken to keep their pace, where the ops show it."
                if change.ranks
                else "The others are taken to gain as much."
            )
        )
    lacking = "SELECT rank FROM kernel_details GROUP BY rank HAVING count(launch_ns) = 0"
    if change.speedup and not change.no_host_delay and (rows := db.execute(lacking).fetchall()):
        yield (
            f"No launches were recorded on {name_ranks(rank for (rank,) in rows)}, so the replay "
            "cannot tell when the host becomes the limit."
        )
