"""Find the two runs of a comparison, and what was chosen of each."""

from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from rankhouse.lookup import (
    find_run,
    newest_run,
    previous_run,
    records,
    split_run,
    stored_query,
    unread_input,
)
from rankhouse.schemas.errors import RankhouseError, unknown

Run = dict[str, Any]  # the row of run.sql, and what `_describe` adds


class Selection(NamedTuple):
    """Empty means all."""

    ranks: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()


def query(db: DuckDBPyConnection, name: str, run: Run, **more: Any) -> list[dict[str, Any]]:
    own = {key: run[key] for key in ("job", "run", "ranks")}
    return records(db, stored_query(__package__, name), own | more)


def describe_runs(
    db: DuckDBPyConnection, base: tuple[str, Selection], new: tuple[str, Selection]
) -> tuple[Run, Run]:
    """As BASE, `JOB@prev` is the run before NEW, if that is of the same job."""
    if base[0].endswith("@prev") and base[0] != new[0]:
        job, run = find_run(db, new[0])
        if base[0] == f"{job}@prev":
            base = f"{job}@{previous_run(db, job, run)}", base[1]
    return _describe(db, *base), _describe(db, *new)


def _describe(db: DuckDBPyConnection, name: str, chosen: Selection) -> Run:
    job, number = find_run(db, name)
    own: Run = {"job": job, "run": number, "ranks": list(chosen.ranks) or None}
    (run,) = query(db, "run", own)
    if not run["step_ns"]:
        raise RankhouseError(
            f"run {number} of job {job!r} has no steps to compare: its captures hold no complete "
            "step. `rankhouse status JOB` shows what they lack"
        )
    (whole,) = query(db, "run", own | {"ranks": None}) if chosen.ranks else [run]
    for noun, wanted, existing in (
        ("rank", chosen.ranks, whole["whole_ranks"]),
        ("step", chosen.steps, run["whole_steps"]),
    ):
        for missing in sorted(set(wanted).difference(existing)):
            raise unknown(f"whole {noun} {missing} in run {number} of job {job!r}", existing)
    is_latest = split_run(db, name)[1] is None
    return (
        run
        | own
        | {
            "chosen_steps": list(chosen.steps) or None,
            "compared": (job, number, run["whole_ranks"], list(chosen.steps) or run["whole_steps"]),
            "newest": newest_run(db, job) if is_latest else number,
            "unread": unread_input(db, job, number) if is_latest else None,
        }
    )
