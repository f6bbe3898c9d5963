"""The changes to a warehouse other than an ingest: rebuild, repair, drop and gc."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from rankhouse.flows.executors.choice import open_executor
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.draft import Draft, job_problem_key
from rankhouse.flows.pipeline.ingest import Pipeline
from rankhouse.flows.pipeline.plan import Plan
from rankhouse.flows.result import IngestResult, Progress, no_progress
from rankhouse.schemas.errors import RankhouseError, unknown
from rankhouse.sources.discovery import Found, find_in_folder
from rankhouse.sources.io.archives import is_archive
from rankhouse.sources.io.folders import from_printable
from rankhouse.warehouse.garbage import Freed
from rankhouse.warehouse.manifest import FileSet
from rankhouse.warehouse.writer import Writer, open_writer


@contextmanager
def _pipeline(writer: Writer, progress: Progress = no_progress) -> Iterator[Pipeline]:
    """Open a pipeline with the default options and the warehouse's own settings."""
    options = IngestOptions((), writer.root)
    with closing(open_executor(options)) as executor:
        yield Pipeline(writer, options, writer.state.settings, executor, progress)


def rebuild(options: IngestOptions, progress: Progress = no_progress) -> IngestResult:
    """Compute every derived table and the catalog again, from the base Parquet files."""
    with (
        open_writer(options.root, "rebuild") as writer,
        closing(open_executor(options)) as executor,
    ):
        settings = options.applied_to(writer.state.settings)
        pipeline = Pipeline(writer, options, settings, executor, progress)
        for job in filter(None, map(pipeline.draft.open, writer.state.jobs)):
            unmade = tuple(batch.unmade() for batch in job.batches)
            pipeline.draft.change(replace(job, batches=unmade, summary=FileSet()))
        pipeline.summarise()
        pipeline.pack()
        return pipeline.publish()


def repair(root: Path, jobs: Iterable[str], progress: Progress = no_progress) -> IngestResult:
    """Make the damaged files of these jobs again, and the damaged files that all jobs share."""
    with open_writer(root, "verify") as writer, _pipeline(writer, progress) as pipeline:
        draft = pipeline.draft
        draft.discard_damaged_packs(draft.packs, read=True)
        lost: dict[str, str] = {}
        for name in jobs:
            draft.open(name)
            lost |= _lost_captures(draft, name)
        found = _search_again(lost.values())
        attempted = pipeline.load(Plan(IngestOptions(found, root), writer, draft, found, only=lost))
        pipeline.summarise()
        pipeline.pack()
        return pipeline.publish(attempted)


def _lost_captures(draft: Draft, name: str) -> dict[str, str]:
    """Return the folder or archive of each capture of the job whose rows cannot be used."""
    job, entry = draft.jobs.get(name), draft.entries.get(name)
    places = {each.id: each.place for each in entry.captures} if entry else {}
    if not job:
        return places
    lost = job.remains.missing_from(job.captures) if job.remains else {}
    missing = {key: capture.place for key, capture in lost.items()}
    return missing | {key: places[key] for key in job.set_aside_captures()}


def _search_again(places: Iterable[str]) -> dict[Path, Found | None]:
    # An msprof device may have no folder of its own, and is then found from the one above.
    paths = {path if path.exists() else path.parent for path in map(from_printable, places)}
    existing = sorted(path for path in paths if path.exists())
    return {path: None if is_archive(path) else find_in_folder(path) for path in existing}


def drop(root: Path, name: str) -> tuple[int, IngestResult]:
    """Forget `JOB` or `JOB@RUN`, and count its captures. Its files go after the grace period."""
    with open_writer(root, "drop") as writer:
        job, captures = _select(writer, name)
        with _pipeline(writer) as pipeline:
            if job == name:
                pipeline.draft.drop(job)
            else:
                pipeline.draft.drop_captures(job, captures)
            pipeline.summarise()
            return len(captures), pipeline.publish()


def _select(writer: Writer, name: str) -> tuple[str, list[str]]:
    """Return the job that is named, and the ids of its captures that are meant."""
    entries = writer.state.jobs
    if name in entries or job_problem_key(name) in writer.state.problems:
        return name, [each.id for each in entries[name].captures] if name in entries else []
    job, _, number = name.rpartition("@")
    if not (job in entries and number.isdecimal()):
        raise unknown(f"job {job if job and number.isdecimal() else name!r}", entries)
    if captures := [each.id for each in entries[job].captures if each.run == int(number)]:
        return job, captures
    if problem := entries[job].problem:
        raise RankhouseError(problem.message)
    runs = sorted({each.run for each in entries[job].captures if each.run})
    raise unknown(f"run {number} of job {job!r}", runs)


def collect_garbage(root: Path, grace_seconds: float) -> tuple[Freed, int, IngestResult]:
    """Return what was freed, how many files are still within the grace period, and any problems."""
    with open_writer(root, "gc") as writer:
        freed = writer.collect_garbage(grace_seconds)  # first, since the disk may be full
        with _pipeline(writer) as pipeline:
            pipeline.summarise()
            pipeline.pack(for_any_hidden_rows=True)
            result = pipeline.publish()
        return freed + writer.collect_garbage(grace_seconds), len(writer.state.retired), result
