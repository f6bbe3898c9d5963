"""Export a run for Perfetto. Of a big one, choose the ranks and steps that tell the most."""

import gzip
from collections.abc import Callable, Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from rankhouse.exports.destination import refuse_source_folder
from rankhouse.files import replacing
from rankhouse.flows.wording import key_of, name_ranks
from rankhouse.lookup import choose_run
from rankhouse.schemas.errors import RankhouseError, unknown
from rankhouse.timeline.choice import Rank, query, read_ranks, read_steps, typical_and_worst
from rankhouse.timeline.perfetto import write_trace

MOST_EVENTS = 500_000  # Perfetto opens this many in a few seconds
_MOST_CHOSEN_RANKS = 32


def export_timeline(
    db: DuckDBPyConnection,
    job: str,
    run: int,
    folder: Path,
    *,
    say: Callable[[str], None],
    ranks: Sequence[int] = (),
    steps: Sequence[int] = (),
    whole: bool = False,
) -> Path:
    choose_run(db, job, run)
    name = f"run {run} of job {job!r}"
    all_ranks, all_steps = read_ranks(db), read_steps(db)
    ((events,),) = db.execute(query("sizes")).fetchall()
    if not events:
        raise RankhouseError(f"{name} has no kernels, ops or host calls to put on a timeline")
    _require("rank", ranks, [rank.rank for rank in all_ranks], name)
    _require("step", steps, [step.step for step in all_steps], name)
    refuse_source_folder(db, [folder])
    if folder.is_file():
        raise RankhouseError(f"{folder} is a file; -o takes the folder to write into")

    chosen = [rank for rank in all_ranks if rank.rank in ranks or not ranks]
    events_a_rank = events / len(all_ranks)
    if not (whole or steps) and events_a_rank * len(chosen) > MOST_EVENTS and all_steps[2:]:
        steps = sorted(step.step for step in typical_and_worst(all_steps))
    events_a_rank *= len(steps) / len(all_steps) if steps else 1
    if not (whole or ranks) and events_a_rank * len(chosen) > MOST_EVENTS:
        chosen = chosen[: min(_MOST_CHOSEN_RANKS, max(2, int(MOST_EVENTS // events_a_rank)))]
    holds = _describe(chosen, len(all_ranks), steps)

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{key_of('timeline', job)}-run-{run}.json.gz"
    with replacing(path) as unfinished, gzip.open(unfinished, "wt", 3, "utf-8") as file:
        about = {"job": job, "run": str(run), "holds": holds}
        count = write_trace(db, file, chosen, steps or None, about)
    is_part = steps or len(chosen) < len(all_ranks)
    say(f"{count:,} events: {holds}" + ". --rank, --step and --all choose others" * bool(is_part))
    if len(chosen) > 1 and (untied := [r.rank for r in chosen if r.offset_ns is None]):
        say(f"warning: nothing ties the clock of {name_ranks(untied)} to the others'")
    return path


def _require(noun: str, wanted: Sequence[int], existing: list[int], run_name: str) -> None:
    for number in sorted(set(wanted).difference(existing)):
        raise unknown(f"{noun} {number} of {run_name}", sorted(existing))


def _describe(ranks: Sequence[Rank], of_ranks: int, steps: Sequence[int]) -> str:
    listed = name_ranks((rank.rank for rank in ranks), most_ranges=_MOST_CHOSEN_RANKS)
    some_ranks = "all ranks" if len(ranks) == of_ranks else f"{listed} of the {of_ranks:,} loaded"
    return f"{some_ranks}, in {name_ranks(steps, 'step') if steps else 'all steps'}"
