"""The one pipeline: plan, load captures, summarise jobs, publish.

It does not know who runs its steps: local processes, Prefect tasks or a Dask cluster.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from rankhouse.flows.naming import split_job_warnings
from rankhouse.flows.planning import Plan, batches, search_folders
from rankhouse.flows.records import record_of, result_of
from rankhouse.flows.request import Request, Resources
from rankhouse.flows.result import CaptureResult, IngestResult
from rankhouse.flows.steps import (
    LoadCaptures,
    Loaded,
    Pending,
    RefreshDetails,
    Runner,
    RunnerError,
    Step,
    SummariseJob,
    Workplace,
)
from rankhouse.schemas.errors import DISK_FULL, Problem
from rankhouse.schemas.model import Stage
from rankhouse.sources.errors import is_passing
from rankhouse.sources.outcome import refusal
from rankhouse.transforms.recipes import fingerprints
from rankhouse.transforms.settings import Settings
from rankhouse.warehouse.garbage import DEFAULT_GRACE_SECONDS
from rankhouse.warehouse.manifest import CaptureRecord, Job, Part, Retry
from rankhouse.warehouse.writer import Writer, open_writer

# Called with what is being done, how many of it are done, and how many there are.
Progress: TypeAlias = Callable[[str, int, int], None]
S = TypeVar("S", bound=Step)

_SCHEDULED_LOCK_WAIT_SECONDS = 3600.0
_SPLIT_JOBS = "split jobs"


def no_progress(phase: str, done: int, total: int) -> None:
    """The progress callback of a caller that shows none."""


def run_ingest(request: Request, runner: Runner, progress: Progress = no_progress) -> IngestResult:
    found = search_folders(request)
    patience = {"wait_seconds": _SCHEDULED_LOCK_WAIT_SECONDS} if request.is_scheduled else {}
    with open_writer(request.warehouse, "ingest", create=True, **patience) as writer:
        settings = request.changes.applied_to(writer.state.settings)
        plan = Plan(request, writer)
        for path, within in found.items():
            plan.add(path, within)
        update = Update(writer, settings, request.resources, runner, progress)
        update.problems |= plan.problems
        results = update.load(plan)
        result = update.finish()
        writer.collect_garbage(DEFAULT_GRACE_SECONDS)

    captures = [update.as_published(each) for each in results] + plan.settled
    captures.sort(key=lambda each: (each.job, each.rank or 0, each.path))
    return replace(result, captures=tuple(captures))


class Update:
    """The next state of a warehouse, while it is being made."""

    def __init__(
        self,
        writer: Writer,
        settings: Settings,
        resources: Resources,
        runner: Runner,
        progress: Progress = no_progress,
    ) -> None:
        self.jobs = dict(writer.jobs)
        self.problems = dict(writer.state.problems)
        self._writer = writer
        self._settings = settings
        self._resources = resources
        self._runner = runner
        self._progress = progress
        self._moves: set[tuple[str, str]] = set()
        self._set_back: dict[str, Problem] = {}

    def load(self, plan: Plan) -> list[CaptureResult]:
        by_id = {pending.capture.id: pending for pending in plan.pending}
        results = []
        for loaded in self._load_all(plan.pending):
            new_rows = set(loaded.part.captures if loaded.part else ())
            for record in loaded.records:
                pending = by_id[record.id]
                result = result_of(pending.job, record)
                if record.id in loaded.changed_while_read and plan.request.is_scheduled:
                    result = replace(result, outcome="waiting")
                else:
                    self._enter(pending, record, plan.names.folders[pending.job])
                results.append(result)
            if loaded.part:
                name = by_id[next(iter(new_rows))].job
                self.jobs[name] = replace(
                    self.jobs[name], parts=(*self.jobs[name].parts, loaded.part)
                )
        return results

    def finish(self, *, redo_everything: bool = False) -> IngestResult:
        """Bring the derived tables up to date, and publish if anything differs."""
        writer = self._writer
        self.jobs = {name: job for name, job in self.jobs.items() if job.captures}
        self._refresh_details(redo_everything)
        self._summarise(redo_everything)
        self._undo_failed_jobs()
        self.problems[_SPLIT_JOBS] = tuple(split_job_warnings(self.jobs))
        problems = {source: each for source, each in self.problems.items() if each}

        names = sorted(self.jobs.keys() | writer.jobs.keys())
        changed = tuple(name for name in names if self.jobs.get(name) is not writer.jobs.get(name))
        known = {problem for each in writer.state.problems.values() for problem in each}
        news = [problem for each in problems.values() for problem in each if problem not in known]
        same_state = (self._settings, problems) == (writer.state.settings, writer.state.problems)
        if changed or not same_state or redo_everything or not writer.catalog_is_current():
            self._progress("publishing", 0, 1)
            writer.publish(self.jobs, self._settings, problems)
            self._progress("publishing", 1, 1)
        return IngestResult((), changed, tuple(dict.fromkeys([*news, *self._set_back.values()])))

    def as_published(self, result: CaptureResult) -> CaptureResult:
        if problem := self._set_back.get(result.job):
            return replace(result, outcome="failed", problems=(problem,))
        return result

    def _place(self) -> Workplace:
        memory = self._resources.memory_bytes
        return Workplace(self._writer.root, self._writer.scratch(), self._settings, memory)

    def _run(self, steps: Sequence[S]) -> Iterator[tuple[S, Any]]:
        """Yield each step with its result or its error. A full disk or lost runner ends all."""
        outcomes: Iterable[tuple[Any, Any]] = self._runner(steps) if steps else ()
        for step, result in outcomes:
            is_disk_full = isinstance(result, OSError) and result.errno in DISK_FULL
            if is_disk_full or isinstance(result, RunnerError):
                raise result
            yield step, result

    def _load_all(self, pending: list[Pending]) -> Iterator[Loaded]:
        """A batch that fails runs again one capture at a time, so only the culprit fails."""
        groups, done = batches(pending, self._resources), 0
        while groups:
            self._progress("loading captures", done, len(pending))
            steps = [LoadCaptures(self._place(), group[0].job, group) for group in groups]
            groups = []
            for step, result in self._run(steps):
                if isinstance(result, Exception) and len(step.pending) > 1:
                    groups += [(each,) for each in step.pending]
                    continue
                done += len(step.pending)
                self._progress("loading captures", done, len(pending))
                yield _failure(step.pending[0], result) if isinstance(result, Exception) else result

    def _enter(self, pending: Pending, record: CaptureRecord, job_folder: str | None) -> None:
        old_job = pending.previous_job
        name = old_job if old_job and record.reload_problems else pending.job
        if old_job and not record.reload_problems:
            self.jobs[old_job] = _without(self.jobs[old_job], record.id)
            self._moves.add((old_job, name))
        job = self.jobs.get(name) or Job(name, job_folder)
        self.jobs[name] = replace(job, captures=job.captures | {record.id: record}, summary=None)

    def _stale(self, part: Part | None, wanted: dict[str, str], redo: bool) -> frozenset[str]:
        made = part.recipes if part and not redo else {}
        return frozenset(name for name in wanted if made.get(name) != wanted[name])

    def _refresh_details(self, redo: bool) -> None:
        wanted = fingerprints(self._settings, Stage.CAPTURE)
        steps = [
            RefreshDetails(
                self._place(), job.name, part, tuple(job.captures[c] for c in part.captures), stale
            )
            for job in self.jobs.values()
            for part in job.parts
            if (stale := self._stale(part, wanted, redo))
        ]
        for done, (step, result) in enumerate(self._run(steps), start=1):
            self._progress("refreshing details", done, len(steps))
            if isinstance(result, Exception):
                self._give_up(step.job, result)
                continue
            job = self.jobs[step.job]
            parts = tuple(result if part == step.part else part for part in job.parts)
            self.jobs[step.job] = replace(job, parts=parts)

    def _summarise(self, redo: bool) -> None:
        wanted = fingerprints(self._settings, Stage.JOB)
        stale = {
            name: tables
            for name, job in self.jobs.items()
            if name not in self._set_back and (tables := self._stale(job.summary, wanted, redo))
        }
        threads = max(1, self._resources.worker_count // max(1, len(stale)))
        steps = [
            SummariseJob(self._place(), _in_order(self.jobs[name]), tables, threads)
            for name, tables in stale.items()
        ]
        if steps:
            self._progress("summarising jobs", 0, len(steps))
        for done, (step, result) in enumerate(self._run(steps), start=1):
            self._progress("summarising jobs", done, len(steps))
            if isinstance(result, Exception):
                self._give_up(step.job.name, result)
            else:
                self.jobs[step.job.name] = replace(step.job, summary=result)
                self.problems.pop(job_problem_key(step.job.name), None)

    def _give_up(self, name: str, error: Exception) -> None:
        path = self.jobs[name].folder or name
        message = f"job {name} is left as it was, since its tables cannot be computed: {error}"
        self._set_back[name] = Problem(path, "error", message)
        self.problems[job_problem_key(name)] = (self._set_back[name],)

    def _undo_failed_jobs(self) -> None:
        """Jobs that exchanged captures go back together, or those would be lost or doubled."""
        while linked := [
            m for m in self._moves if len(self._set_back.keys() & set(m)) == 1 < len(set(m))
        ]:
            failed, other = sorted(linked[0], key=lambda name: name not in self._set_back)
            self._set_back[other] = self._set_back[failed]
        for name in self._set_back:
            self.jobs.pop(name, None)
            if name in self._writer.jobs:
                self.jobs[name] = self._writer.jobs[name]


def job_problem_key(job: str) -> str:
    return f"job {job}"


def _failure(pending: Pending, error: Exception) -> Loaded:
    retry: Retry = "always" if is_passing(error) else "on_request"
    reading = refusal(pending.capture, f"could not be loaded: {error}")
    return Loaded(None, (record_of(pending, reading, retry),))


def _without(job: Job, capture: str) -> Job:
    parts = (part.without({capture}) if capture in part.captures else part for part in job.parts)
    captures = {key: record for key, record in job.captures.items() if key != capture}
    return Job(job.name, job.folder, captures, tuple(part for part in parts if part.captures))


def _in_order(job: Job) -> Job:
    """Steps end in any order, but the catalog should list a job's ranks in theirs."""

    def first_rank(part: Part) -> tuple[int, Path]:
        facts = job.captures[part.captures[0]].facts
        return facts["rank"], Path(facts["path"])

    return replace(job, parts=tuple(sorted(job.parts, key=first_rank)))
