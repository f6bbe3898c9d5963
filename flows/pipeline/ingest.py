"""The pipeline: plan, load, summarise, publish.

It does not know where its work is done: in local processes, as Prefect tasks or on Dask.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rankhouse.flows.executors.protocol import Executor
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline import compacting
from rankhouse.flows.pipeline.batching import into_batches, into_groups
from rankhouse.flows.pipeline.draft import Draft
from rankhouse.flows.pipeline.phases import Phases
from rankhouse.flows.pipeline.plan import Plan, search_folders
from rankhouse.flows.pipeline.reloads import keep_last_good
from rankhouse.flows.pipeline.summarising import open_outdated, summarise
from rankhouse.flows.pipeline.work import LoadBatch, Loaded
from rankhouse.flows.result import CaptureResult, IngestResult, Outcome, Progress, no_progress
from rankhouse.sources.capture import Capture
from rankhouse.sources.io.errors import is_transient
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.files import sync
from rankhouse.warehouse.garbage import DEFAULT_GRACE_SECONDS
from rankhouse.warehouse.writer import Writer, open_writer


def run_ingest(
    options: IngestOptions, executor: Executor, progress: Progress = no_progress
) -> IngestResult:
    found = search_folders(options)
    wait = options.mode.lock_wait_seconds
    with open_writer(options.root, "ingest", create=True, wait_seconds=wait) as writer:
        settings = options.applied_to(writer.state.settings)
        pipeline = Pipeline(writer, options, settings, executor, progress)
        open_outdated(pipeline.draft, options.memory_bytes)
        plan = Plan(options, writer, pipeline.draft, found)
        pipeline.draft.problems |= plan.problems
        attempted = pipeline.load(plan)
        pipeline.summarise()
        pipeline.pack()
        result = pipeline.publish(attempted, plan.skipped)
        writer.collect_garbage(DEFAULT_GRACE_SECONDS)
    return result


class Pipeline:
    """The phases of a change. Each alters only `draft`, until `publish` makes that visible.

    Every change begins with the damaged jobs, whose files would otherwise break queries.
    """

    def __init__(
        self,
        writer: Writer,
        options: IngestOptions,
        settings: Settings,
        executor: Executor,
        progress: Progress = no_progress,
    ) -> None:
        self.draft = Draft(writer, settings)
        self._options = options
        self._phases = Phases(writer, settings, options.memory_bytes, executor, progress)
        self.draft.open_damaged()

    def load(self, plan: Plan) -> list[CaptureResult]:
        """Read the planned captures in batches.

        A batch that fails is tried again one capture at a time, so that only the culprit fails.
        """
        executor, progress = self._phases.executor, self._phases.progress
        self.draft.relocate(plan.moved, plan.names.folders)
        if 0 < len(plan.sources) < executor.slots:
            self._phases.writer.draft_catalog()  # a core is free for it
        batches = into_batches(plan, self._options.memory_bytes, executor.slots)
        results: list[CaptureResult] = []
        while batches:
            progress("loading captures", len(results), len(plan.sources))
            items = [self._load_item(plan, job, captures) for job, captures in batches]
            groups = into_groups(
                items, lambda item: sum(plan.sizes[c.id] for c in item.captures), executor.slots
            )
            batches = []
            for item, loaded in self._phases.run_in_groups(groups):
                if isinstance(loaded, Exception) and len(item.captures) > 1:
                    batches += [(item.job, [capture]) for capture in item.captures]
                    continue
                if isinstance(loaded, Exception):
                    loaded = _failed_load(item, loaded)
                results += self._enter(item.job, plan.names.folders[item.job], loaded)
                progress("loading captures", len(results), len(plan.sources))
        return results

    def summarise(self) -> None:
        """Bring every derived table of the open jobs up to date."""
        summarise(self.draft, self._phases)

    def pack(self, *, for_any_hidden_rows: bool = False) -> None:
        """Put the small tables of the jobs into shared files, once enough jobs have changed."""
        if compacting.is_time_to_pack(self.draft, for_any_hidden_rows=for_any_hidden_rows):
            compacting.check_what_packing_copies(self.draft)
            self.summarise()  # does nothing, unless that check has found damage
            compacting.pack_open_jobs(self.draft, self._phases)

    def publish(
        self, attempted: Sequence[CaptureResult] = (), skipped: Sequence[CaptureResult] = ()
    ) -> IngestResult:
        """Make the draft the content of the warehouse, if it differs, and say what happened."""
        draft, writer, progress = self.draft, self._phases.writer, self._phases.progress
        draft.note_success(each.job for each in skipped if each.outcome == "unchanged")
        state, jobs = draft.finish(), draft.rewritten_jobs()
        if jobs or state != writer.state or not writer.catalog_is_current():
            progress("publishing", 0, 1)
            for name in self._phases.unsynced_jobs & jobs.keys():
                paths = [writer.root / path for path in jobs[name].unbundled_files()]
                for path in (*paths, *{path.parent for path in paths}):
                    sync(path)
            writer.publish(state, jobs)
            progress("publishing", 1, 1)
        captures = [
            replace(each, outcome="failed", problems=(draft.failed_jobs[each.job],))
            if each.job in draft.failed_jobs
            else each
            for each in attempted
        ]
        captures = sorted([*captures, *skipped], key=lambda c: (c.job, c.rank or 0, c.path))
        changed = tuple(sorted(draft.changed_jobs))
        return IngestResult(tuple(captures), changed, draft.news(), tuple(self._phases.retried))

    def _load_item(self, plan: Plan, job: str, captures: Sequence[Capture]) -> LoadBatch:
        sources = {each.id: plan.sources[each.id] for each in captures}
        previous = {key: plan.stored[key] for key in sources if key in plan.stored}
        return LoadBatch(*self._phases.context(), job, captures, sources, previous)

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
            yield CaptureResult(
                job,
                facts.rank,
                facts.path,
                outcome,
                problems,
                status,
                kept_earlier_rows=bool(capture.reload_problems),
            )


def _failed_load(item: LoadBatch, error: Exception) -> Loaded:
    (capture,) = item.captures
    cause = item.sources[capture.id].shown(f"could not be loaded: {error}")
    failed = capture.failed(cause, retry="always" if is_transient(error) else "on_request")
    return Loaded([keep_last_good(failed, item.previous.get(capture.id))])
