"""Bring the derived tables of the open jobs up to date: those of each batch, then of each job."""

from collections.abc import Mapping
from dataclasses import replace

from rankhouse.flows.pipeline.batching import into_groups
from rankhouse.flows.pipeline.compacting import merge_small_batches
from rankhouse.flows.pipeline.draft import Draft
from rankhouse.flows.pipeline.phases import Phases
from rankhouse.flows.pipeline.work import RefreshBatch, SummariseJob
from rankhouse.warehouse.manifest import FileSet, Job

_SOURCE_BYTES_A_STORED_BYTE = 10


def open_outdated(draft: Draft, memory_bytes: int) -> None:
    """Open the jobs whose tables were made with other definitions, or with too little memory."""

    def lacked_memory(then: int | None) -> bool:
        return then is not None and then < memory_bytes

    for name, entry in list(draft.entries.items()):
        if entry.version != draft.version or entry.hidden:
            draft.open(name)
        if lacked_memory(entry.too_little_memory) and (job := draft.open(name)):
            batches = (b.unmade() if lacked_memory(b.too_little_memory) else b for b in job.batches)
            draft.change(replace(job, batches=tuple(batches), summary=FileSet()))


def summarise(draft: Draft, phases: Phases) -> None:
    _refresh_batches(draft, phases)
    merge_small_batches(draft, phases)
    _summarise_jobs(draft, phases, may_lend_steps=True)
    # Only a job's summary can tell the steps of a rank without marks. Its tables then change.
    _refresh_batches(draft, phases)
    _summarise_jobs(draft, phases, may_lend_steps=False)
    draft.undo_failed_jobs()
    draft.note_success(draft.changed_jobs)


def _summarise_jobs(draft: Draft, phases: Phases, *, may_lend_steps: bool) -> None:
    jobs = [job for job in draft.sound_jobs() if not job.summary.is_current(draft.version)]
    if not jobs:
        return
    phases.writer.draft_catalog()
    items = [_summary_item(job, phases) for job in jobs]
    # A pass computes the same tables for all its jobs, so one that keeps some stays alone.
    groups = [[item] for item in items if item.summary.fingerprints]
    groups += into_groups(
        [item for item in items if not item.summary.fingerprints],
        lambda item: _SOURCE_BYTES_A_STORED_BYTE * sum(batch.size for batch in item.batches),
        phases.executor.slots,
    )
    phases.progress("summarising jobs", 0, len(jobs))
    for done, (item, result) in enumerate(phases.run_in_groups(groups), start=1):
        phases.progress("summarising jobs", done, len(jobs))
        job = draft.jobs[item.job]
        if isinstance(result, Exception):
            draft.fail(job.name, result)
        else:
            runs, last_run = job.runs | result.runs, max(job.last_run, *result.runs.values())
            job = replace(job, summary=result.summary, runs=runs, last_run=last_run)
            draft.change(_borrowing(job, result.lent_steps) if may_lend_steps else job)


def _borrowing(job: Job, lent_steps: Mapping[str, list[dict[str, int | None]]]) -> Job:
    """Return the job with these borrowed steps, and with what depends on them due again."""
    changed = {
        key: replace(job.captures[key], borrowed_steps=lent_steps.get(key, []))
        for batch in job.whole_batches
        for key in batch.captures
        if job.captures[key].borrowed_steps != lent_steps.get(key, [])
    }
    if not changed:
        return job
    batches = (b if changed.keys().isdisjoint(b.captures) else b.unmade() for b in job.batches)
    return replace(job, batches=tuple(batches)).including(changed.values())


def _refresh_batches(draft: Draft, phases: Phases) -> None:
    items = [
        RefreshBatch(*phases.context(), job.name, [job.captures[c] for c in batch.captures], batch)
        for job in draft.sound_jobs()
        for batch in job.whole_batches
        if not batch.is_current(draft.version)
    ]
    items = [item.with_threads(phases.threads_for_each(len(items))) for item in items]
    for position, result in phases.run("refreshing details", items):
        job, old = draft.jobs[items[position].job], items[position].batch
        if isinstance(result, Exception):
            draft.fail(job.name, result)
        else:
            batches = tuple(result if each is old else each for each in job.batches)
            draft.change(replace(job, batches=batches))


def _summary_item(job: Job, phases: Phases) -> SummariseJob:
    set_aside = job.set_aside_captures()
    published = [
        {
            "capture": key,
            "run": job.runs.get(key),
            "is_set_aside": key in set_aside,
            "last_run": job.last_run,
        }
        for key in job.captures
    ]
    captures = list((job.captures | set_aside).values())
    return SummariseJob(
        *phases.context(), job.name, captures, job.whole_batches, job.summary, published
    )
