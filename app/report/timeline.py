"""The data of the report's timeline: a few steps of the ranks that tell the most."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from rankhouse.formatting import duration
from rankhouse.lookup import records
from rankhouse.report.facts import Row
from rankhouse.timeline.choice import Rank, Step, query, read_ranks, read_steps, typical_and_worst

MOST_RANKS = 8
_MOST_VIEWS = 5
# These two keep the timeline under about 3.5 MB.
_MOST_SLICES = 80_000
_MOST_LABELS = 4000
_LONGEST_LABEL = 160
_KINDS = ("computing", "communication", "idle")
_PATH_LANE = -1

_SLICES = """
    WITH slices AS (
        SELECT
            list_position($ranks, rank) - 1 AS lane,
            if(kind IN ('communication', 'idle'), kind, 'computing') AS kind,
            start_ns - $offsets[lane + 1] AS from_ns,
            end_ns - start_ns AS length_ns,
            CASE kind
                WHEN 'idle' THEN concat_ws(': ', replace(name, '_', ' '), event)
                WHEN 'communication' THEN name
                ELSE concat_ws(' ', coalesce(op_type, name), '[' || shapes || ']', 'in ' || module)
            END AS label,
            NULL::INTEGER AS on_lane
        FROM ({device_slices})
        WHERE kind != 'schedule'
        UNION ALL
        SELECT
            -1, kind, start_ns, duration_ns,
            concat_ws(' on ', coalesce(name, 'idle'), 'rank ' || rank),
            list_position($ranks, rank) - 1
        FROM of_run('critical_path')
    )
    SELECT *, count(*) OVER (PARTITION BY view) AS in_view
    FROM slices
    JOIN (
        SELECT
            unnest($starts) AS start_ns, unnest($ends) AS end_ns,
            unnest(range(len($starts))) AS view
    ) ON from_ns < end_ns AND from_ns + length_ns > start_ns
    QUALIFY row_number() OVER (PARTITION BY view ORDER BY length_ns DESC, lane, from_ns, label)
        <= $most
    ORDER BY view, lane, from_ns, length_ns, label
"""


def read_timeline(db: DuckDBPyConnection, findings: Sequence[Row]) -> dict[str, Any] | None:
    """Return the timeline, and give each row of evidence that it shows a `spot`."""
    steps, all_ranks = read_steps(db), read_ranks(db)
    if not (main_steps := typical_and_worst(steps)):
        return None
    worst_rows = [each["rows"][0] for each in findings if each["rows"] and each["cost_ns"]]
    shown = list(main_steps)
    for row in worst_rows:
        if not any(_holds(step, row) for step in shown) and len(shown) < _MOST_VIEWS:
            shown += [step for step in steps if _holds(step, row)][:1]
    blamed = list(dict.fromkeys(row["rank"] for row in worst_rows))[: MOST_RANKS // 2]
    ranks = sorted(sorted(all_ranks, key=lambda rank: rank.rank not in blamed)[:MOST_RANKS])

    slices = _read_slices(db, ranks, shown)
    labels = _commonest_labels(slices)
    for row in (row for finding in findings for row in finding["rows"]):
        row["spot"] = _spot(row, ranks, shown)
    return {
        "ranks": [rank.rank for rank in ranks],
        "all_ranks": len(all_ranks),
        "untied": [rank.rank for rank in ranks if rank.offset_ns is None and ranks[1:]],
        "kinds": _KINDS,
        "labels": list(labels),
        "views": [
            _view(step, _title(step, main_steps), [s for s in slices if s["view"] == view], labels)
            for view, step in enumerate(shown)
        ],
    }


def _read_slices(db: DuckDBPyConnection, ranks: Sequence[Rank], steps: Sequence[Step]) -> list[Row]:
    parameters = {
        "ranks": [rank.rank for rank in ranks],
        "offsets": [rank.offset_ns or 0 for rank in ranks],
        "starts": [step.start_ns for step in steps],
        "ends": [step.end_ns for step in steps],
        "most": _MOST_SLICES // len(steps),
    }
    slices = records(db, _SLICES.format(device_slices=query("device_slices")), parameters)
    for own in slices:
        own["label"] = (own["label"] or own["kind"])[:_LONGEST_LABEL]
    return slices


def _commonest_labels(slices: Sequence[Row]) -> dict[str, int]:
    """Number the labels that cover the most time. The other slices are labelled with their kind."""
    covered: Counter[str] = Counter()
    for own in slices:
        covered[own["label"]] += own["length_ns"]
    kept = dict.fromkeys([*_KINDS, *(label for label, _ in covered.most_common(_MOST_LABELS))])
    return {label: number for number, label in enumerate(kept)}


def _holds(step: Step, row: Row) -> bool:
    if row["common_start_ns"] is None or row["source"] == "get_next_waits":
        return False  # a fetch is on another clock
    middle_ns: int = row["common_start_ns"] + (row["duration_ns"] or 0) // 2
    return step.start_ns <= middle_ns < step.end_ns


def _spot(row: Row, ranks: Sequence[Rank], steps: Sequence[Step]) -> list[int] | None:
    """Return the view, the lane, the start and the length."""
    lanes = [lane for lane, rank in enumerate(ranks) if rank.rank == row["rank"]]
    for view, step in enumerate(steps):
        if lanes and _holds(step, row):
            return [view, lanes[0], row["common_start_ns"] - step.start_ns, row["duration_ns"] or 0]
    return None


def _title(step: Step, main_steps: Sequence[Step]) -> str:
    name = "The capture" if step.step == -1 else f"Step {step.step}"
    roles = dict(zip(main_steps, ("typical", "worst"), strict=False)) if main_steps[1:] else {}
    facts = filter(None, (roles.get(step), step.phase, duration(step.length_ns)))
    return f"{name} ({', '.join(facts)})"


def _view(step: Step, title: str, slices: Sequence[Row], labels: dict[str, int]) -> dict[str, Any]:
    return {
        "title": title,
        "length": step.end_ns - step.start_ns,
        "left_out": slices[0]["in_view"] - len(slices) if slices else 0,
        "lane": [own["lane"] for own in slices],
        "kind": [_KINDS.index(own["kind"]) for own in slices],
        "start": [own["from_ns"] - step.start_ns for own in slices],
        "duration": [own["length_ns"] for own in slices],
        "label": [labels.get(own["label"], labels[own["kind"]]) for own in slices],
        "on_lane": [own["on_lane"] for own in slices if own["lane"] == _PATH_LANE],
    }
