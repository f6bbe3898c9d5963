"""The pipeline: plan, load, summarise, publish.

It does not know where its work is done: in local processes, as Prefect tasks or on Dask.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rankhouse.flows.executors.protocol import Executor, R, Work, run_all
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.batching import into_batches
from rankhouse.flows.pipeline.draft import Draft
from rankhouse.flows.pipeline.plan import Plan, search_folders
from rankhouse.flows.pipeline.reloads import keep_last_good
from rankhouse.flows.pipeline.work import LoadBatch, Loaded, RefreshBatch, SummariseJob
from rankhouse.flows.result import CaptureResult, IngestResult, Outcome, Progress, no_progress
from rankhouse.sources.capture import Capture
from rankhouse.sources.io.errors import is_transient
from rankhouse.transforms.engine.definitions import version_with
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.garbage import DEFAULT_GRACE_SECONDS
from rankhouse.warehouse.writer import Writer, open_writer


def run_ingest(
    options: IngestOptions, executor: Executor, progress: Progress = no_progress
) -> IngestResult:
    found = search_folders(options)
    wait = options.mode.lock_wait_seconds
    with open_writer(options.root, "ingest", create=True, wait_seconds=wait) as writer:
        pipeline = Pipeline(writer, options, executor, progress)
        plan = Plan(options, writer, found)
        attempted = pipeline.load(plan)
        pipeline.summarise()
        result = pipeline.publish(attempted, plan.skipped)
        writer.collect_garbage(DEFAULT_GRACE_SECONDS)
    return result


class Pipeline:
    """The phases after the plan. Each changes only `draft`, until `publish` makes that visible."""

    def __init__(
        self, writer: Writer, options: IngestOptions, executor: Executor, progress: Progress
    ) -> None:
        self.draft = Draft(writer.jobs, writer.state.problems)
        self._writer = writer
        self._options = options
        self._settings = options.applied_to(writer.state.settings)
        self._executor = executor
        self._progress = progress
        self._retried: list[str] = []

    def load(self, plan: Plan) -> list[CaptureResult]:
        """Read the planned captures in batches.

        A batch that fails is tried again one capture at a time, so that only the culprit fails.
        """
        self.draft.problems |= plan.problems
        if 0 < len(plan.sources) < self._executor.slots:
            self._writer.draft_catalog()  # a core is free for it
        batches = into_batches(plan, self._options.memory_bytes, self._executor.slots)
        results: list[CaptureResult] = []
        while batches:
            self._progress("loading captures", len(results), len(plan.sources))
            items = [self._load_item(plan, job, captures) for job, captures in batches]
            batches = []
            for position, loaded in run_all(self._executor, items, self._retried):
                item = items[position]
                if isinstance(loaded, Exception) and len(item.captures) > 1:
                    batches += [(item.job, [capture]) for capture in item.captures]
                    continue
                if isinstance(loaded, Exception):
                    loaded = _failed_load(item, loaded)
                results += self._enter(item.job, plan.names.folders[item.job], loaded)
                self._progress("loading captures", len(results), len(plan.sources))
        return results

    def summarise(self) -> None:
        """Bring every derived table up to date: those of each batch, then those of each job."""
        draft, version = self.draft, version_with(self._settings)
        refreshes = [
            RefreshBatch(
                *self._context(), job.name, [job.captures[c] for c in batch.captures], batch
            )
            for job in draft.jobs.values()
            for batch in job.batches
            if not batch.is_current(version)
        ]
        for position, batch in self._run_phase("refreshing details", refreshes):
            draft.replace_batch(refreshes[position].job, refreshes[position].batch, batch)

        jobs = [
            job
            for job in draft.jobs.values()
            if not job.summary.is_current(version) and job.name not in draft.failed_jobs
        ]
        threads = max(1, min(self._executor.most_threads, self._executor.slots // (len(jobs) or 1)))
        summaries = [
            SummariseJob(
                *self._context(),
                job.name,
                [*job.captures.values()],
                job.batches,
                job.summary,
                threads,
            )
            for job in jobs
        ]
        if jobs:
            self._writer.draft_catalog()
        for position, summary in self._run_phase("summarising jobs", summaries):
            draft.replace_summary(jobs[position].name, summary)

    def publish(
        self,
        attempted: Sequence[CaptureResult] = (),
        skipped: Sequence[CaptureResult] = (),
        *,
        always: bool = False,
    ) -> IngestResult:
        """Make the draft the content of the warehouse, if it differs, and say what happened."""
        draft, writer, before = self.draft, self._writer, self._writer.state
        draft.finish()
        changed = draft.changed_jobs()
        is_same = (self._settings, draft.problems) == (before.settings, before.problems)
        if always or changed or not is_same or not writer.catalog_is_current():
            self._progress("publishing", 0, 1)
            writer.publish(draft.jobs, self._settings, draft.problems)
            self._progress("publishing", 1, 1)
        captures = [
            replace(each, outcome="failed", problems=(draft.failed_jobs[each.job],))
            if each.job in draft.failed_jobs
            else each
            for each in attempted
        ]
        captures = sorted([*captures, *skipped], key=lambda c: (c.job, c.rank or 0, c.path))
        return IngestResult(tuple(captures), changed, draft.new_problems(), tuple(self._retried))

    def _context(self) -> tuple[Path, Path, Settings, int]:
        """Return the first fields of every work item."""
        return self._writer.root, self._writer.scratch(), self._settings, self._options.memory_bytes

    def _load_item(self, plan: Plan, job: str, captures: Sequence[Capture]) -> LoadBatch:
        sources = {each.id: plan.sources[each.id] for each in captures}
        previous = {key: plan.stored[key] for key in sources if key in plan.stored}
        return LoadBatch(*self._context(), job, captures, sources, previous)

    def _enter(self, job: str, folder: str | None, loaded: Loaded) -> Iterator[CaptureResult]:
        """Put a loaded batch into the draft, and yield what became of each of its captures."""
        waiting = () if self._options.mode.fails_changing_captures else loaded.changed_while_read
        self.draft.add(
            job, folder, [c for c in loaded.captures if c.id not in waiting], loaded.files
        )
        for capture in loaded.captures:
            losses = loaded.losses.get(capture.id, ())
            outcome: Outcome = (
                "partial" if losses or capture.facts.status == "partial" else "loaded"
            )
            if capture.errors:
                outcome = "waiting" if capture.id in waiting else "failed"
            problems = capture.reload_problems or (*capture.problems, *losses)
            facts = capture.facts
            status = "partial" if losses else facts.status
            yield CaptureResult(job, facts.rank, facts.path, outcome, problems, status)

    def _run_phase(
        self, phase: str, items: Sequence[Work[R]]
    ) -> Iterator[tuple[int, R | Exception]]:
        if items:
            self._progress(phase, 0, len(items))
        for done, ended in enumerate(run_all(self._executor, items, self._retried), start=1):
            self._progress(phase, done, len(items))
            yield ended


def _failed_load(item: LoadBatch, error: Exception) -> Loaded:
    (capture,) = item.captures
    cause = item.sources[capture.id].shown(f"could not be loaded: {error}")
    failed = capture.failed(cause, retry="always" if is_transient(error) else "on_request")
    return Loaded([keep_last_good(failed, item.previous.get(capture.id))])
